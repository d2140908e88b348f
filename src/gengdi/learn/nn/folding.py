"""A trained network in the form that predicts fastest."""

import copy
from itertools import pairwise

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


def fold_batch_norm(network: nn.Module) -> nn.Module:
    """A copy in which each batch normalisation is part of the convolution before it."""
    network = copy.deepcopy(network).eval()
    for parent in list(network.modules()):
        for (name, first), (other, second) in pairwise(list(parent.named_children())):
            if isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d):
                setattr(parent, name, fuse_conv_bn_eval(first, second))
                setattr(parent, other, nn.Identity())
    return channels_last(network.requires_grad_(False))


def channels_last(network: nn.Module) -> nn.Module:
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
