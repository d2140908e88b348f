"""The data that the reserve model learns from: units, their indicators and their inflow."""
