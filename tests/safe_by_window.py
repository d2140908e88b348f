"""SAFE as published: each unit's window is cut out and worked through by itself."""

import torch

from gengdi.reserve.models.safe.architecture import HALO, NEIGHBOURS, PATCH, WINDOW
from gengdi.reserve.models.safe.network import CENTRE_NODE, CHANNELS


def graph_logits(network, nodes):
    nodes = nodes + network.positions.view(-1, CHANNELS)
    for layer in network.graph:
        distances = torch.cdist(nodes, nodes) + torch.diag(torch.full([nodes.shape[1]], torch.inf))
        nearest = distances.topk(NEIGHBOURS, largest=False).indices
        others = nodes[torch.arange(len(nodes))[:, None, None], nearest]
        relative = (others - nodes[:, :, None]).amax(2)
        nodes = (nodes + layer.update(torch.cat([nodes, relative], 2))).relu()
    return network.graph_head(torch.cat([nodes[:, CENTRE_NODE], nodes.mean(1)], 1))[:, 0]


@torch.inference_mode()
def by_window(network, grid, positions):
    """The logits of the units at these periods, rows and columns."""

    def planes(centres):
        return grid.crops(
            grid.units(centres - [[0], [HALO], [HALO]], WINDOW, 0), torch.device("cpu")
        )

    windows = planes(positions)
    joined, hidden = (
        [network.backbone(windows[:, HALO, HALO])],
        network.embed(windows).permute(0, 3, 1, 2),
    )
    for convolution in network.convolutions if network.architecture.cnn else ():
        hidden = convolution(hidden).relu()
        joined.append(hidden[:, :, hidden.shape[2] // 2, hidden.shape[3] // 2])
    logits = network.head(torch.cat(joined, 1))[:, 0]
    if network.architecture.gnn:
        snapped = planes(positions - positions % [[1], [PATCH], [PATCH]])
        nodes = network.to_nodes(network.embed(snapped).permute(0, 3, 1, 2))
        logits += graph_logits(network, nodes.flatten(2).transpose(1, 2))
    return logits.numpy()
