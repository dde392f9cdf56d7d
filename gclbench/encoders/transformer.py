"""Backbones T and BigBird: a GIN makes the tokens of a transformer (SR-GCL, §2.1 and §2.4)."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gclbench.component import Count, Rate, Share
from gclbench.data.graphs import Graphs
from gclbench.data.store import GraphStore
from gclbench.encoders.attention import Pattern, SparseAttention, attend_from_cls, full_attention
from gclbench.encoders.base import Attention, AttentiveEncoder, Encoding, evaluating
from gclbench.encoders.gin import GINLayer, GINStack
from gclbench.encoders.layers import BatchNorm, dropout, full_precision, input_layer
from gclbench.encoders.linear import Linear, linear
from gclbench.encoders.messages import Aggregation
from gclbench.encoders.pairs import Pairs
from gclbench.errors import UserError

# Dense attention is refused where a typical batch has more pairs of tokens than this.
MAX_DENSE_PAIRS = 16_000_000


class TransformerLayer(nn.Module):
    """`nn.TransformerEncoderLayer` (post-norm, ReLU) on unpadded tokens."""

    def __init__(self, width: int, heads: int, feedforward: int) -> None:
        super().__init__()
        self.width, self.heads = width, heads
        self.qkv, self.out = Linear(width, 3 * width), Linear(width, width)
        self.expand, self.shrink = Linear(width, feedforward), Linear(feedforward, width)
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        nn.init.xavier_uniform_(self.qkv.weight)
        nn.init.zeros_(self.qkv.bias)
        nn.init.zeros_(self.out.bias)

    def project(self, tokens: Tensor, parts: slice = slice(3)) -> Tensor:
        """[tokens, parts, heads, width] of queries (scaled), keys and values."""
        scale = self.qkv.weight.new_ones(3, 1)
        scale[0].fill_((self.width // self.heads) ** -0.5)
        weight = (self.qkv.weight.view(3, -1) * scale)[parts].view(-1, self.width)
        bias = (self.qkv.bias.view(3, -1) * scale)[parts].flatten()
        return linear(tokens, weight, bias).unflatten(1, (-1, self.heads, self.width // self.heads))

    def forward(self, tokens: Tensor, pattern: Pattern, rate: float) -> Tensor:
        return self._update(tokens, pattern(self.project(tokens), rate), rate)

    def cls_only(self, tokens: Tensor, graphs: Graphs, rate: float) -> Tensor:
        cls = tokens[graphs.num_nodes :]
        queries, keys_values = self.project(cls, slice(1))[:, 0], self.project(tokens, slice(1, 3))
        return self._update(cls, attend_from_cls(queries, keys_values, graphs, rate), rate)

    def _update(self, tokens: Tensor, mixed: Tensor, rate: float) -> Tensor:
        tokens = self.norm1(tokens + dropout(self.out(mixed.flatten(1)), rate, True))
        hidden = dropout(self.expand(tokens).relu_(), rate, True)
        return self.norm2(tokens + dropout(self.shrink(hidden), rate, True))


@dataclass(eq=False)
class GraphTransformer(AttentiveEncoder):
    """A GIN, then a transformer whose CLS token is the graph's vector."""

    name = "T"
    presets = {
        "transfer|unsupervised": {"pretrain.lr": 1e-4},
        "transfer": {"finetune.lr": 1e-4},
        "frozen=true": {"finetune.lr": 1e-3},
        "unsupervised": {
            "backbone.gin_layers": 3,
            "backbone.gin_width": 32,
            "backbone.layers": 2,
            "backbone.width": 32,
            "backbone.heads": 2,
            "backbone.feedforward": 64,
            "backbone.dropout": 0.1,
        },
    }

    gin_layers: Count = 5
    gin_width: Count = 300
    layers: Count = 4
    width: Count = 128
    heads: Count = 4
    feedforward: Count = 512
    dropout: Rate = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self.heads:
            raise UserError(f"backbone.heads={self.heads} must divide backbone.width={self.width}.")

    def is_static(self) -> bool:
        return True

    def build(self) -> None:
        self.dim = self.width
        self.inputs = input_layer(self.schema, self.gin_width)
        self.stack = GINStack(self._gin_layer() for _ in range(self.gin_layers))
        self.bridge = Linear(2 * self.gin_width, self.width)
        self.cls = nn.Parameter(torch.randn(1, self.width))
        self.norm_in, self.norm_out = nn.LayerNorm(self.width), nn.LayerNorm(self.width)
        # As in `nn.TransformerEncoder`, the layers start as copies of one.
        block = TransformerLayer(self.width, self.heads, self.feedforward)
        self.blocks: Any = nn.ModuleList(deepcopy(block) for _ in range(self.layers))

    def encode(self, graphs: Graphs) -> Encoding:
        tokens = self.norm_out(self._through(list(self.blocks), graphs))
        return Encoding(*tokens.split([graphs.num_nodes, graphs.num_graphs]))

    def forward(self, graphs: Graphs) -> Tensor:
        *blocks, last = self.blocks
        return self.norm_out(last.cls_only(self._through(blocks, graphs), graphs, self._rate))

    @torch.no_grad()
    def attention(self, graphs: Graphs) -> Attention:
        """First-layer logits, averaged over heads. An edge has the sum of its two directions."""
        with evaluating(self):
            projected = self.blocks[0].project(self._tokens(graphs), slice(2))
        q, k = full_precision(projected).flatten(2).unbind(1)
        cls_query, q, k = q[-1], q[: graphs.num_nodes], k[: graphs.num_nodes]
        arcs = Pairs.of(graphs).dot(torch.cat([q, k], 1), torch.cat([k, q], 1))
        edges = arcs.index_select(0, graphs.forward_arcs)
        return Attention((k * cls_query).sum(1) / self.heads, edges / self.heads)

    @torch.no_grad()
    def attention_map(self, graph: Graphs) -> Tensor:
        """[nodes + 1, nodes + 1]: those logits for every query and key of one graph, CLS last."""
        with evaluating(self):
            q, k = self.blocks[0].project(self._tokens(graph), slice(2)).flatten(2).unbind(1)
        return q @ k.T / self.heads

    def objection(self, graphs: GraphStore, batch_size: int) -> str | None:
        pairs = np.square(graphs.node_counts + 1)
        typical = pairs.mean() * min(batch_size, len(graphs))
        if max(typical, pairs.max()) <= MAX_DENSE_PAIRS:
            return None
        return (
            f"Backbone T attends over all pairs of nodes, and these graphs have up to "
            f"{graphs.node_counts.max():,}: {max(typical, pairs.max()) / 1e6:.0f} million pairs in "
            f"a batch, against a limit of {MAX_DENSE_PAIRS / 1e6:.0f}. Use backbone=BigBird."
        )

    @property
    def _rate(self) -> float:
        return self.dropout if self.training else 0.0

    def _pattern(self, graphs: Graphs) -> Pattern:
        return full_attention(graphs)

    def _gin_layer(self) -> GINLayer:
        """OGB's layer, which the authors' transformer uses in place of G's."""
        width, bonds = self.gin_width, self.schema.molecular
        update = nn.Sequential(
            Linear(width, 2 * width),
            BatchNorm(2 * width),
            nn.ReLU(inplace=True),
            Linear(2 * width, width),
        )
        return GINLayer(
            Aggregation(width, bonds=bonds, relu=True, learn_epsilon=True), update, width
        )

    def _tokens(self, graphs: Graphs) -> Tensor:
        inputs = self.inputs(graphs.x)
        nodes = self.bridge(torch.cat([inputs, self.stack(inputs, graphs, self.dropout)], 1))
        tokens = self.norm_in(torch.cat([nodes, self.cls.expand(graphs.num_graphs, -1)]))
        if graphs.node_weight is None:
            return tokens
        # After the LayerNorm, which would cancel the factor.
        weights = torch.cat([graphs.node_weight, graphs.node_weight.new_ones(graphs.num_graphs)])
        return tokens * weights[:, None]

    def _through(self, blocks: list[nn.Module], graphs: Graphs) -> Tensor:
        tokens, pattern = self._tokens(graphs), self._pattern(graphs)
        for block in blocks:
            tokens = block(tokens, pattern, self._rate)
        return tokens


@dataclass(eq=False)
class GraphBigBird(GraphTransformer):
    """T with random, adjacency and CLS attention only, for graphs of thousands of nodes."""

    name = "BigBird"

    random_share: Share = 0.01  # the paper's r

    def objection(self, graphs: GraphStore, batch_size: int) -> str | None:
        return None

    def _pattern(self, graphs: Graphs) -> Pattern:
        salt = torch.randint(2**62, (), device=graphs.device) if self.training else 0
        return SparseAttention(graphs, self.random_share, salt)
