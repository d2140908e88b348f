"""SAFE: a TabTransformer with a CNN and a GNN over each unit's window."""
