"""Dense upsampling convolution (Wang et al. 2018): each feature scores each of its pixels."""

import torch
from torch import nn


def dense_upsampling(inputs: int, classes: int, factor: int) -> nn.Module:
    layer = nn.Conv2d(inputs, classes * factor**2, 3, padding=1)
    # A feature's pixels start alike (Aitken et al. 2017), which spares the map a chequered look.
    with torch.no_grad():
        for values in layer.parameters():
            values.copy_(values[:: factor**2].repeat_interleave(factor**2, 0))
    return nn.Sequential(layer, nn.PixelShuffle(factor))


def bilinear_upsampling(inputs: int, classes: int, factor: int) -> nn.Module:
    """What plain UPerNet has in its place."""
    return nn.Sequential(
        nn.Conv2d(inputs, classes, 1), nn.Upsample(scale_factor=factor, mode="bilinear")
    )
