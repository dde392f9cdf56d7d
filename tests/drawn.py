"""Data sets from adjacency matrices, for tests that need graphs of a known shape."""

import numpy as np
from scipy.sparse import block_diag, coo_array

from gclbench.data.plain import pack_graphs


def cycles(*lengths):
    """The adjacency matrix of disjoint cycles."""
    starts = np.cumsum([0, *lengths])
    following = [
        np.roll(np.arange(n) + start, 1) for n, start in zip(lengths, starts, strict=False)
    ]
    one_way = np.eye(starts[-1], dtype=bool)[np.concatenate(following)]
    return one_way | one_way.T


def random_adjacency(rng, nodes, density=0.3):
    upper = np.triu(rng.random((nodes, nodes)) < density, 1)
    return upper | upper.T


def dataset_of(adjacencies, node_labels=None):
    """Without `node_labels`, every node's feature is a constant."""
    graph = np.repeat(np.arange(len(adjacencies)), [len(a) for a in adjacencies])
    joined = block_diag(list(map(coo_array, adjacencies)))
    arcs, classes = np.stack(joined.nonzero()), np.zeros(len(adjacencies))
    if node_labels is None:
        return pack_graphs(graph, arcs, classes)
    codes = np.concatenate(node_labels)[:, None]
    return pack_graphs(graph, arcs, classes, codes, int(codes.max()) + 1)
