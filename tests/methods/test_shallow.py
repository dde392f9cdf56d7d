from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from rdkit import Chem
from rdkit.Chem.rdMolDescriptors import GetMorganFingerprintAsBitVect
from scipy.spatial.distance import pdist
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch.testing import assert_close

from gclbench import UserError
from gclbench.data.graphs import MOLECULES
from gclbench.methods import graph2vec
from gclbench.methods.ecfp import ECFP
from gclbench.methods.graph2vec import Graph2Vec, descend
from gclbench.methods.histogram import Histogram
from gclbench.methods.wl import WL
from tests.drawn import cycles, dataset_of, random_adjacency

PATH = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], bool)


def gram(features):
    return (features @ features.T).toarray()


def test_wl_candidates_give_the_normalised_kernel_of_each_depth():
    # A path and a triangle share nothing after round 0, where their degrees give 1 × 3.
    candidates = WL().features(dataset_of([PATH, cycles(3)]))
    assert len(candidates) == 5
    for h, features in enumerate(candidates, 1):
        cosine = 3 / np.sqrt(5 * (h + 1) * 9 * (h + 1))
        assert_close(gram(features), np.array([[1, cosine], [cosine, 1]]))


def test_histogram_counts_labels_and_ignores_edges():
    (features,) = Histogram().features(dataset_of([PATH, cycles(3)], [[0, 4, 4], [4, 0, 4]]))
    assert sorted(features.toarray().T.tolist()) == [[1, 1], [2, 2]]


def test_histogram_counts_degrees_where_nodes_have_no_labels():
    (features,) = Histogram().features(dataset_of([PATH, cycles(3)]))
    assert sorted(features.toarray().T.tolist()) == [[1, 3], [2, 0]]


def test_graph2vec_has_a_word_for_each_node_and_round_until_rare_ones_are_dropped():
    dataset = dataset_of([PATH, cycles(6), cycles(3, 3)])
    documents = Graph2Vec(rounds=2, min_count=1).documents(dataset).toarray()
    assert documents.sum(1).tolist() == [9, 18, 18]
    assert (documents[1] == documents[2]).all()
    assert Graph2Vec(rounds=2, min_count=3).documents(dataset).sum(1).tolist() == [1, 18, 18]


def test_graph2vec_explains_an_empty_vocabulary():
    with pytest.raises(UserError, match="min_count=1"):
        Graph2Vec().features(dataset_of([PATH]))


def test_a_graph2vec_step_descends_the_negative_sampling_loss():
    torch.manual_seed(0)
    vectors = [torch.randn(rows, 8).double().requires_grad_() for rows in (3, 5)]
    graphs, words = torch.randint(3, (12,)), torch.randint(5, (12, 4))
    loss = sum(
        -(g @ vectors[1][true]).sigmoid().log()
        - sum((-g @ vectors[1][n]).sigmoid().log() for n in noise if n != true)
        for g, (true, *noise) in zip(vectors[0][graphs], words, strict=True)
    )
    loss.backward()
    stepped = [rows.detach().clone() for rows in vectors]
    descend(*stepped, graphs, words, lr=0.1)
    assert_close(stepped, [rows - 0.1 * rows.grad for rows in vectors])


def test_graph2vec_places_graphs_as_gensim_does():
    """gensim has no build for Python 3.14, so its vectors are stored. They are version 4.4.0's
    Doc2Vec(dm=0, vector_size=32, min_count=2, sample=1e-2, epochs=30, workers=1), on each graph's
    shuffled words from `method.documents`.
    """
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    dataset = dataset_of([random_adjacency(rng, size) for size in rng.integers(4, 40, 100)])
    method = Graph2Vec(rounds=1, dim=32, min_count=2, frequent_share=1e-2, epochs=30)
    expected = pdist(np.load(Path(__file__).with_name("gensim_vectors.npy")))
    actual = pdist(method.features(dataset)[0])
    assert np.corrcoef(actual, expected)[0, 1] > 0.95
    assert actual.mean() == pytest.approx(expected.mean(), rel=0.1)


def test_graph2vec_draws_noise_by_frequency_to_the_power_three_quarters(monkeypatch):
    torch.manual_seed(0)
    batches = []
    monkeypatch.setattr(graph2vec, "descend", lambda *step: batches.append(step[3]))
    dataset = dataset_of([PATH, cycles(40)])
    method = Graph2Vec(rounds=1, min_count=1, frequent_share=1, epochs=100)
    method.features(dataset)
    drawn = torch.cat(batches)[:, 1:].flatten().bincount().numpy()
    weights = method.documents(dataset).sum(0) ** 0.75
    assert drawn / drawn.sum() == pytest.approx(weights / weights.sum(), abs=0.01)


@pytest.mark.parametrize("lr", [0.025, 0.5])
def test_graph2vec_stays_bounded_on_few_words_and_at_a_high_rate(lr):
    torch.manual_seed(0)
    dataset = dataset_of([PATH, cycles(60), cycles(30, 30)] * 4)
    (vectors,) = Graph2Vec(dim=8, frequent_share=1, epochs=5, lr=lr).features(dataset)
    assert np.abs(vectors).max() < 10


def test_graph2vec_vectors_do_not_reveal_a_graphs_place_in_the_file():
    torch.manual_seed(0)
    dataset = dataset_of([random_adjacency(np.random.default_rng(0), 12)] * 200)
    (vectors,) = Graph2Vec(dim=16, frequent_share=1, epochs=2).features(dataset)
    probe = make_pipeline(StandardScaler(), LogisticRegression())
    assert cross_val_score(probe, vectors, np.arange(200) < 100).mean() < 0.65


def test_graph2vec_puts_graphs_with_the_same_words_together_and_follows_its_seed():
    rng = np.random.default_rng(0)
    dataset = dataset_of([random_adjacency(rng, 12) for _ in range(8)] * 5)

    def vectors(seed):
        torch.manual_seed(seed)
        return torch.from_numpy(Graph2Vec(dim=16).features(dataset)[0])

    first = vectors(0)
    nearest = torch.cdist(first, first).fill_diagonal_(torch.inf).argmin(1)
    assert torch.equal(nearest % 8, torch.arange(40) % 8)
    assert torch.equal(first, vectors(0))
    assert not torch.equal(first, vectors(1))


def fingerprints(*smiles, **fields):
    return ECFP(**fields).features(replace(dataset_of([PATH]), smiles=smiles))[0].toarray()


@pytest.mark.parametrize(("radius", "bits"), [(2, 2048), (1, 64)])
def test_ecfp_matches_rdkit_however_the_smiles_is_written(radius, bits):
    aspirin = "CC(=O)Oc1ccccc1C(=O)O"
    expected = list(GetMorganFingerprintAsBitVect(Chem.MolFromSmiles(aspirin), radius, bits))
    actual = fingerprints(aspirin, "OC(=O)C1=CC=CC=C1OC(C)=O", radius=radius, bits=bits)
    assert actual.tolist() == [expected, expected]


def test_ecfp_reads_single_atoms_and_molecules_that_fail_the_valence_check():
    assert fingerprints("[Na+]", "CN(C)(C)(C)C").any(axis=1).all()


def test_ecfp_objects_to_graphs_that_are_not_molecules():
    assert ECFP().objection(MOLECULES, None) is None
    assert "method=wl" in ECFP().objection(dataset_of([PATH]).graphs.schema, None)
