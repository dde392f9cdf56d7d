"""Small layers that backbones and heads share."""

from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from gclbench.data.graphs import CHIRALITIES, ELEMENTS, Graphs, Schema
from gclbench.data.segments import segment_max, segment_mean, segment_sum
from gclbench.encoders.linear import Linear

Readout = Literal["mean", "sum", "max"]


def mlp(*widths: int) -> nn.Sequential:
    """Linear layers through these widths, with a ReLU between each two."""
    layers = [(Linear(*ends), nn.ReLU(inplace=True)) for ends in pairwise(widths)]
    return nn.Sequential(*[layer for pair in layers for layer in pair][:-1])


def table(rows: int, width: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(rows, width)))


def glorot(module: nn.Module) -> None:
    """Draw the weights of its linear layers anew by Glorot's rule, and zero their biases."""
    for layer in module.modules():
        if isinstance(layer, nn.Linear):
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)


def full_precision(values: Tensor) -> Tensor:
    """Long sums and softmaxes lose too much in bf16."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def without_autocast(like: Tensor) -> torch.autocast:
    """A block in which products on this tensor's device keep their inputs' precision."""
    return torch.autocast("cuda" if like.is_cuda else "cpu", enabled=False)


def pool(nodes: Tensor, graphs: Graphs, readout: Readout) -> Tensor:
    """[graphs, dim], from node vectors scaled by the batch's `node_weight`."""
    nodes = full_precision(nodes)
    if graphs.node_weight is not None:
        nodes = nodes * graphs.node_weight[:, None]
    reduce = {"mean": segment_mean, "sum": segment_sum, "max": segment_max}[readout]
    return reduce(nodes, graphs.batch, graphs.num_graphs)


def dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """As PyTorch's. On a CPU that spends most of its time drawing, so use 16 bits for an entry."""
    if not training or rate == 0:
        return values
    if values.device.type != "cpu":
        return functional.dropout(values, rate)
    words = values.new_empty(values.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
    draws = words.view(torch.int16)[: values.numel()].view(values.shape)
    threshold = min(round(rate * 2**16), 2**16 - 1) - 2**15
    kept = draws.ge_(threshold).to(values.dtype)
    return values * kept.div_(1 - rate)


class BatchNorm(nn.BatchNorm1d):
    """A lone row has no variance, so it is normalised by the running statistics."""

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    def forward(self, rows: Tensor, is_real: Tensor | None = None) -> Tensor:
        """The rows that are not real stay out of the statistics, and come out as zeros."""
        if is_real is not None:
            return self._of_real(rows, is_real[:, None])
        if len(rows) > 1:
            return super().forward(rows)
        statistics = self.running_mean, self.running_var
        return functional.batch_norm(rows, *statistics, self.weight, self.bias, eps=self.eps)

    def _of_real(self, rows: Tensor, is_real: Tensor) -> Tensor:
        if not self.training:
            return super().forward(rows) * is_real
        values, count = full_precision(rows), is_real.sum()
        mean = torch.where(count > 1, (values * is_real).sum(0) / count, self.running_mean)
        centred = (values - mean) * is_real
        variance = torch.where(count > 1, centred.square().sum(0) / count, self.running_var)
        with torch.no_grad():
            unbiased = variance * count / (count - 1).clamp(min=1)
            for running, latest in ((self.running_mean, mean), (self.running_var, unbiased)):
                running.add_(latest - running, alpha=self.momentum)
            self.num_batches_tracked += count > 1
        scale = self.weight * (variance + self.eps).rsqrt()
        return (torch.addcmul(self.bias, centred, scale) * is_real).to(rows.dtype)


def atom_codes(x: Tensor) -> Tensor:
    """[atoms], each atom's element and chirality as one number."""
    return x[:, 0] * CHIRALITIES + x[:, 1]


class AtomEmbedding(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.element, self.chirality = table(ELEMENTS, width), table(CHIRALITIES, width)

    def forward(self, x: Tensor) -> Tensor:
        atoms = (self.element[:, None] + self.chirality).flatten(0, 1)
        return atoms.index_select(0, atom_codes(x))


def input_layer(schema: Schema, width: int) -> nn.Module:
    """Maps a batch's `x` to [nodes, width]."""
    return AtomEmbedding(width) if schema.molecular else Linear(schema.num_features, width)
