"""Who attends to whom. A batch's tokens are its nodes, followed by one CLS token for each graph.

A pattern takes [tokens, 3, heads, width] queries (already scaled), keys and values, and a dropout
rate, and returns [tokens, heads, width]. Only dense attention pads, and only within a bucket.
"""

from collections.abc import Callable
from itertools import groupby
from math import log

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from gclbench.data.graphs import Graphs
from gclbench.data.padded import PaddedGraphs
from gclbench.data.segments import (
    boundaries,
    ranges,
    scramble,
    segment_softmax,
    segment_sum,
)
from gclbench.encoders.layers import dropout, full_precision, without_autocast
from gclbench.encoders.pairs import Pairs

Pattern = Callable[[Tensor, float], Tensor]

# Graphs whose sizes are within this factor share a bucket.
BUCKET_RATIO = 1.4


def token_batch(graphs: Graphs) -> Tensor:
    """[tokens], each token's graph."""
    return torch.cat([graphs.batch, torch.arange(graphs.num_graphs, device=graphs.device)])


def attend_from_cls(queries: Tensor, keys_values: Tensor, graphs: Graphs, rate: float) -> Tensor:
    """[graphs, heads, width], the CLS rows alone: all that a last layer owes a graph vector."""
    owner, count = token_batch(graphs), graphs.num_graphs
    keys, values = full_precision(keys_values).unbind(1)
    logits = (full_precision(queries).index_select(0, owner) * keys).sum(-1)
    weights = dropout(segment_softmax(logits, owner, count), rate, True)
    return segment_sum(weights[..., None] * values, owner, count)


class DenseAttention:
    """Every token attends to every token of its graph."""

    def __init__(self, graphs: Graphs) -> None:
        self.is_padded = isinstance(graphs, PaddedGraphs)
        self.shapes, first_slot = _buckets(graphs)
        self.slots = [count * length for count, length in self.shapes]
        total = sum(self.slots)

        # A graph's slots hold its CLS token, its nodes, and then padding, which reads any token.
        nodes = torch.arange(graphs.num_nodes, device=graphs.device)
        node_slots = nodes + (first_slot + 1 - graphs.ptr[:-1]).index_select(0, graphs.batch)
        # A filler may have more nodes than slots.
        self.slot_of_token = torch.cat([node_slots.clamp(max=total - 1), first_slot])
        tokens = torch.arange(len(self.slot_of_token), device=graphs.device)
        spread = torch.arange(total, device=graphs.device) % len(tokens)  # a GPU adds them faster
        self.token_of_slot = spread.scatter(0, self.slot_of_token, tokens)
        padding = torch.full((total,), -torch.inf, device=graphs.device)
        self.key_bias = padding.scatter(0, self.slot_of_token, 0).split(self.slots)

    def __call__(self, qkv: Tensor, rate: float) -> Tensor:
        buckets = qkv.flatten(1).index_select(0, self.token_of_slot).split(self.slots)
        outputs = []
        for bucket, bias, (count, length) in zip(buckets, self.key_bias, self.shapes, strict=True):
            q, k, v = bucket.view(count, length, *qkv.shape[1:]).permute(2, 0, 3, 1, 4)
            # A copy, because CUDA's fused kernel needs it aligned in memory.
            bias = bias.view(count, 1, 1, length).to(qkv.dtype, copy=True)
            if self.is_padded or (rate and qkv.device.type == "cpu"):
                mixed = _unfused(q, k, v, bias, rate)
            else:
                mixed = scaled_dot_product_attention(q, k, v, bias, rate, scale=1.0)
            outputs.append(mixed.transpose(1, 2).reshape(count * length, -1))
        return torch.cat(outputs).index_select(0, self.slot_of_token).unflatten(1, qkv.shape[2:])


class MaskedAttention:
    """The same, as one matrix over all of a batch's tokens."""

    def __init__(self, graphs: Graphs) -> None:
        owner = token_batch(graphs)
        self.bias = torch.where(owner[:, None] == owner, 0, -torch.inf)

    def __call__(self, qkv: Tensor, rate: float) -> Tensor:
        q, k, v = qkv.permute(1, 2, 0, 3)
        return _unfused(q, k, v, self.bias, rate).transpose(0, 1)


def full_attention(graphs: Graphs) -> Pattern:
    """A padded batch has one bucket, which a single peptide can make larger than the whole."""
    if isinstance(graphs, PaddedGraphs):
        tokens, slots = graphs.num_nodes + graphs.num_graphs, graphs.longest + 1
        if tokens**2 < graphs.num_graphs * slots**2:
            return MaskedAttention(graphs)
    return DenseAttention(graphs)


def _unfused(q: Tensor, k: Tensor, v: Tensor, bias: Tensor, rate: float) -> Tensor:
    """The fused kernels are not sure to stack, and the CPU's has no dropout."""
    if q.is_cpu and q.dtype == torch.bfloat16:  # It would compile a kernel for every bucket.
        with without_autocast(q):
            return _unfused(q.float(), k.float(), v.float(), bias, rate).bfloat16()
    return dropout((q @ k.mT).add_(bias).softmax(-1), rate, True) @ v


def _buckets(graphs: Graphs) -> tuple[list[tuple[int, int]], Tensor]:
    """Each bucket's number of graphs and of slots for each; and each graph's first slot."""
    if isinstance(graphs, PaddedGraphs):
        count, length = graphs.num_graphs, graphs.longest + 1
        return [(count, length)], torch.arange(0, count * length, length, device=graphs.device)
    lengths, order = (graphs.sizes + 1).sort(stable=True)
    by_size = groupby(lengths.tolist(), lambda length: int(log(length, BUCKET_RATIO)))
    buckets = [list(bucket) for _, bucket in by_size]
    padded = lengths.new_tensor([bucket[-1] for bucket in buckets for _ in bucket])
    first_slot = torch.empty_like(order).scatter_(0, order, boundaries(padded)[:-1])
    return [(len(bucket), bucket[-1]) for bucket in buckets], first_slot


class SparseAttention:
    """GraphBigBird: a node attends to itself, its neighbours, CLS and ⌈r·n⌉ random nodes.

    CLS attends to its whole graph. With equal `salt`, a graph gets equal pairs in any batch.
    """

    def __init__(self, graphs: Graphs, random_share: float, salt: Tensor | int) -> None:
        size = graphs.num_nodes + graphs.num_graphs
        tokens = torch.arange(size, device=graphs.device)
        nodes, cls = tokens[: graphs.num_nodes], graphs.num_nodes + graphs.batch
        parts = [
            (graphs.edge_index[0], graphs.edge_index[1]),
            (tokens, tokens),
            (nodes, cls),
            (cls, nodes),
            _random_pairs(graphs, random_share, salt),
        ]
        distinct = torch.cat([query << 32 | key for query, key in parts]).sort()[0]
        distinct = distinct.unique_consecutive()
        self.pairs = Pairs.from_sorted(distinct >> 32, distinct & 0xFFFFFFFF, size)

    def __call__(self, qkv: Tensor, rate: float) -> Tensor:
        heads = []
        for q, k, v in full_precision(qkv).permute(2, 1, 0, 3).contiguous():
            weights = segment_softmax(self.pairs.dot(q, k), self.pairs.rows, len(qkv))
            heads.append(self.pairs.sum(v, dropout(weights, rate, True)))
        return torch.stack(heads, 1)


def _random_pairs(graphs: Graphs, share: float, salt: Tensor | int) -> tuple[Tensor, Tensor]:
    """Each node draws one key from each of ⌈r·n⌉ equal stretches of its graph's nodes.

    So no key repeats, and r = 1 gives them all. The stretches start at a random node.
    """
    draws = (graphs.sizes.double() * share - 1e-9).ceil().long()
    stretch, query = ranges(torch.zeros_like(graphs.batch), draws.index_select(0, graphs.batch))
    graph = graphs.batch.index_select(0, query)
    first, n, k = (values.index_select(0, graph) for values in (graphs.ptr, graphs.sizes, draws))
    seed = scramble((n << 32) + query - first + salt)
    low, high = stretch * n // k, (stretch + 1) * n // k
    return query, first + (seed % n + low + scramble(seed + stretch) % (high - low)) % n
