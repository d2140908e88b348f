"""ASPP-CRAUnet: a U-Net that sees the land as a picture."""
