"""UPerNet (Xiao et al. 2018): a backbone, two pyramids, and a score per class and pixel."""

from torch import Tensor, nn

from gengdi.crops.network.design import BACKBONES, Design
from gengdi.crops.network.duc import bilinear_upsampling, dense_upsampling
from gengdi.crops.network.layers import unit
from gengdi.crops.network.pyramids import FeaturePyramid, PyramidPooling
from gengdi.crops.network.resnet import ResNet


class UPerNet(nn.Module):
    """Takes images whose sides are multiples of the design's `step`."""

    def __init__(self, channels: int, classes: int, design: Design) -> None:
        super().__init__()
        self.backbone = ResNet(channels, design)
        *finer, coarsest = self.backbone.widths
        width = BACKBONES[design.backbone].pyramid_width
        self.top: nn.Module = unit(coarsest, width, 3, design)
        if design.pyramid_pooling:
            self.top = PyramidPooling(coarsest, design)
        self.pyramid = FeaturePyramid(finer, design) if design.feature_pyramid else None
        upsampling = dense_upsampling if design.duc else bilinear_upsampling
        self.head = upsampling(width, classes, design.stride * (1 if self.pyramid else 8))

    def forward(self, x: Tensor) -> Tensor:
        *finer, coarsest = self.backbone(x)
        top = self.top(coarsest)
        return self.head(self.pyramid(finer, top) if self.pyramid else top)
