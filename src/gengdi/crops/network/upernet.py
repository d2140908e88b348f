"""UPerNet (Xiao et al. 2018): a backbone, two pyramids, and a logit per class and pixel."""

import torch
from torch import Tensor, nn

from gengdi.crops.network.architecture import Architecture
from gengdi.crops.network.layers import conv_block
from gengdi.crops.network.pyramids import FeaturePyramid, PyramidPooling
from gengdi.crops.network.resnet import ResNet


def dense_upsampling(inputs: int, classes: int, factor: int) -> nn.Module:
    """Dense upsampling convolution (Wang et al. 2018): each feature scores each of its pixels."""
    layer = nn.Conv2d(inputs, classes * factor**2, 3, padding=1)
    # A feature's pixels start equal (Aitken et al. 2017), which avoids checkerboard artefacts.
    with torch.no_grad():
        for values in layer.parameters():
            values.copy_(values[:: factor**2].repeat_interleave(factor**2, 0))
    return nn.Sequential(layer, nn.PixelShuffle(factor))


def bilinear_upsampling(inputs: int, classes: int, factor: int) -> nn.Module:
    """The head of the plain UPerNet."""
    upsample = nn.Upsample(scale_factor=factor, mode="bilinear")
    return nn.Sequential(nn.Conv2d(inputs, classes, 1), upsample)


class UPerNet(nn.Module):
    """Takes images whose sides are multiples of the architecture's `step`."""

    def __init__(self, channels: int, classes: int, architecture: Architecture) -> None:
        super().__init__()
        self.backbone = ResNet(channels, architecture)
        *finer, coarsest = self.backbone.widths
        width = architecture.pyramid_width
        self.top: nn.Module = conv_block(coarsest, width, 3, architecture)
        if architecture.pyramid_pooling:
            self.top = PyramidPooling(coarsest, architecture)
        self.pyramid = FeaturePyramid(finer, architecture) if architecture.feature_pyramid else None
        upsampling = dense_upsampling if architecture.duc else bilinear_upsampling
        self.head = upsampling(width, classes, architecture.stride * (1 if self.pyramid else 8))

    def forward(self, x: Tensor) -> Tensor:
        *finer, coarsest = self.backbone(x)
        top = self.top(coarsest)
        return self.head(self.pyramid(finer, top) if self.pyramid else top)
