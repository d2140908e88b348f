"""ASPP-CRAUnet: a U-Net that takes the land maps and drivers as the channels of an image."""
