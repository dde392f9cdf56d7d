"""Narayanan et al., "graph2vec: Learning Distributed Representations of Graphs", MLG 2017."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding, normalize

from gclbench import Count, Dataset, Positive, ShallowMethod, UserError
from gclbench.contrast import subtrees

# A batch acts like word-by-word SGD only while it draws the commonest noise word this few times.
MAX_REPEATS, MAX_BATCH = 16, 512
GENSIM_LR = 0.025  # the rate that those bounds are for; a higher one shrinks them
MIN_EPOCHS, MIN_UPDATES = 10, 2_000


@dataclass(eq=False)
class Graph2Vec(ShallowMethod):
    """Learn a vector for each graph that predicts its WL subtrees, as doc2vec predicts words."""

    title = "graph2vec"

    rounds: Count = 3
    dim: Count = 128
    noise_words: Count = 5  # the negative samples for each word
    min_count: Count = 5  # rarer words are dropped
    frequent_share: Positive = 1e-4  # words above this share of all are down-sampled
    epochs: Count | None = None  # by default, see `enough_epochs`
    lr: Positive = GENSIM_LR  # falls linearly to zero

    def features(self, dataset: Dataset) -> list[Any]:
        documents = self.documents(dataset)
        graph, word = (torch.from_numpy(index).long() for index in documents.coords)
        count = torch.from_numpy(documents.data).float()
        frequency = torch.bincount(word, count)
        kept_share = self.kept_share(frequency)[word]
        noise = normalize(frequency.double() ** 0.75, p=1, dim=0)
        bounds = noise.cumsum(0)[:-1].float()
        batch = min(MAX_BATCH, math.ceil(MAX_REPEATS / (self.noise_words * noise.max())))
        batch = math.ceil(batch * min(1, GENSIM_LR / self.lr))

        graph_vectors = (2 * torch.rand(documents.shape[0], self.dim) - 1) / self.dim
        word_vectors = torch.zeros(documents.shape[1], self.dim)
        epochs = self.epochs or enough_epochs(float(count @ kept_share) / len(graph_vectors))
        for epoch in range(epochs):
            pairs = torch.repeat_interleave(torch.binomial(count, kept_share).long())
            # In file order, a vector would reveal its place, and TU files are sorted by class.
            pairs = pairs[torch.randperm(len(pairs))]
            for start in range(0, len(pairs), batch):
                chosen = pairs[start : start + batch]
                drawn = torch.searchsorted(bounds, torch.rand(len(chosen), self.noise_words))
                words = torch.column_stack([word[chosen], drawn])
                lr = self.lr * (1 - (epoch + start / len(pairs)) / epochs)
                descend(graph_vectors, word_vectors, graph[chosen], words, lr)
        return [graph_vectors.numpy()]

    def kept_share(self, frequency: Tensor) -> Tensor:
        """[words]: word2vec's chance that an epoch keeps an occurrence."""
        ratio = self.frequent_share * frequency.sum() / frequency
        return (ratio.sqrt() + ratio).clamp(max=1)

    def documents(self, dataset: Dataset) -> Any:
        """[graphs, words], sparse: how often each graph holds each WL label, of any round."""
        from scipy.sparse import hstack

        counts = hstack(subtrees.counts(dataset.graphs, self.rounds), "csr")
        common = counts.sum(0) >= self.min_count
        if not common.any():
            raise UserError(
                f"graph2vec found no subtree that occurs {self.min_count} times in these graphs. "
                "Try method.min_count=1."
            )
        return counts[:, common].tocoo()


def enough_epochs(words_per_graph: float) -> int:
    """Vectors start near zero, and ten passes over a small graph's few words leave them there."""
    return max(MIN_EPOCHS, math.ceil(MIN_UPDATES / words_per_graph))


def descend(
    graph_vectors: Tensor, word_vectors: Tensor, graphs: Tensor, words: Tensor, lr: float
) -> None:
    """One step of plain SGD on the pairs' summed −log σ(g·w) − Σ log σ(−g·n), which is PV-DBOW.

    `graphs` is [pairs]. `words` is [pairs, 1 + noise]: the true word w, then the noise.
    Adam would not do: it moves every graph equally far, however many words it has.
    """
    g, w = embedding(graphs, graph_vectors), embedding(words, word_vectors)
    slopes = (w * g[:, None]).sum(2).sigmoid()
    slopes[:, 1:] *= words[:, 1:] != words[:, :1]  # the true word is no noise
    slopes[:, 0] -= 1
    steps = -lr * slopes[:, :, None]
    graph_vectors.index_add_(0, graphs, (steps.mT @ w).squeeze(1))
    word_vectors.index_add_(0, words.flatten(), (steps * g[:, None]).flatten(0, 1))
