"""Small networks that give each node or arc a logit, for methods that learn their views."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from gclbench.data.graphs import Graphs, Schema
from gclbench.encoders.base import Encoder
from gclbench.encoders.gin import GINLayer, GINStack
from gclbench.encoders.layers import AtomEmbedding, BatchNorm, full_precision, mlp, without_autocast
from gclbench.encoders.linear import Linear, linear
from gclbench.encoders.messages import Aggregation, Neighbourhoods


class ArcScorer(nn.Module):
    """[arcs], an MLP on [h_source, h_target], where h is from an encoder of its own."""

    def __init__(self, encoder: Encoder, hidden: int = 64) -> None:
        super().__init__()
        self.encoder = encoder
        self.hidden, self.out = nn.Linear(2 * encoder.dim, hidden), nn.Linear(hidden, 1)

    def forward(self, graphs: Graphs) -> Tensor:
        nodes = self.encoder.encode(graphs).nodes
        # The first layer is linear, so it runs once for each node, not for each arc.
        of_source, of_target = self.hidden.weight.chunk(2, 1)
        ends = linear(nodes, of_source, self.hidden.bias), linear(nodes, of_target)
        logits = _ArcLayer.apply(graphs.edge_index, *map(full_precision, ends), self.out.weight[0])
        return logits + self.out.bias


class _ArcLayer(torch.autograd.Function):
    """[arcs], ReLU(left[source] + right[target]) · weight. No [arcs, width] tensor is kept."""

    @staticmethod
    def forward(ctx: Any, arcs: Tensor, left: Tensor, right: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(arcs, left, right, weight)
        with without_autocast(arcs):
            return torch.cat([sums.relu_() @ weight for sums in _tiles(arcs, left, right)])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor, Tensor]:
        arcs, left, right, weight = ctx.saved_tensors
        by_source, by_target = torch.zeros_like(left), torch.zeros_like(right)
        parts = (values.split(_tile_size(arcs)) for values in (*arcs, grad[:, None]))
        for sums, source, target, part in zip(_tiles(arcs, left, right), *parts, strict=True):
            slopes = sums.gt_(0).mul_(part)
            by_source.index_add_(0, source, slopes)
            by_target.index_add_(0, target, slopes)
        for_weight = (by_source * left + by_target * right).sum(0)
        return None, by_source * weight, by_target * weight, for_weight


def _tile_size(arcs: Tensor) -> int:
    """A CPU wants a tile that stays in its cache; a GPU wants few launches."""
    return 2**12 if arcs.device.type == "cpu" else 2**20


def _tiles(arcs: Tensor, left: Tensor, right: Tensor) -> Iterator[Tensor]:
    """left[source] + right[target], as a bag of two rows for each arc."""
    rows, size = torch.cat([left, right]).detach(), 2 * _tile_size(arcs)
    ends = torch.stack([arcs[0], arcs[1] + len(left)], 1).flatten()
    starts = torch.arange(0, min(size, len(ends)), 2, device=arcs.device)
    for tile in ends.split(size):
        yield embedding_bag(tile, rows, starts[: len(tile) // 2], mode="sum")


class GCNLayer(nn.Module):
    """Σ_u (W h_u + b_uv) / √(d_u d_v) over neighbours and a self-loop, then BatchNorm."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.linear, self.norm = Linear(inputs, width), BatchNorm(width)
        self.aggregation = Aggregation(width, bonds=True, self_loop=True)

    def forward(self, h: Tensor, around: Neighbourhoods, degree: Tensor) -> Tensor:
        return self.norm(self.aggregation(self.linear(h), around) / degree[:, None])


class AtomScorer(nn.Module):
    """[atoms], logits for a softmax within each molecule, from a narrowing GCN."""

    def __init__(self, widths: tuple[int, ...] = (300, 128, 64, 32)) -> None:
        super().__init__()
        self.atoms = AtomEmbedding(widths[0])
        layers = [GCNLayer(*ends) for ends in pairwise(widths)]
        # A softmax ignores a shift, so the last biases could never learn.
        layers[-1].norm.register_parameter("bias", None)
        self.layers, self.out = nn.ModuleList(layers), Linear(widths[-1], 1, bias=False)

    def forward(self, graphs: Graphs) -> Tensor:
        degree = graphs.arc_ptr.diff() + 1
        source, target = (degree.index_select(0, ends) for ends in graphs.edge_index)
        # A self-loop always has weight 1, so the factor 1 / d_v is left for the layer to apply.
        around = Neighbourhoods(graphs.replace(edge_weight=(target / source).sqrt()))
        h = self.atoms(graphs.x)
        for depth, layer in enumerate(self.layers):
            h = layer(h.relu_() if depth else h, around, degree)
        return full_precision(self.out(h).squeeze(1))


class NodeScorer(nn.Module):
    """[nodes], logits for a softmax within each graph, from a GIN whose last layer has width 1."""

    def __init__(self, schema: Schema, width: int = 32, temperature: float = 5.0) -> None:
        super().__init__()
        layers = [
            GINLayer(Aggregation(inputs, bonds=False), mlp(inputs, width, outputs), outputs)
            for inputs, outputs in pairwise([schema.num_features, width, width, 1])
        ]
        # BatchNorm and the softmax ignore a shift, so these biases could never learn.
        for module in [*(layer.mlp[-1] for layer in layers), layers[-1].norm]:
            module.register_parameter("bias", None)
        self.stack, self.temperature = GINStack(layers), temperature

    def forward(self, graphs: Graphs) -> Tensor:
        return full_precision(self.stack(graphs.x, graphs, 0.0).squeeze(1)) / self.temperature
