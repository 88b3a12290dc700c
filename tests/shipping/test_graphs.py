"""Every kind of model as ONNX, against torch."""

from dataclasses import replace

import numpy as np
import pytest

from gaic_lab.inference.scoring import PLAIN, score_pairs
from gaic_lab.model.device import Device
from gaic_lab.runtime.network import Network
from gaic_lab.runtime.reader import rectangles
from gaic_lab.shipping.forward import as_graph
from gaic_lab.shipping.int8 import to_int8
from gaic_lab.tasks.binary import BINARY
from gaic_lab.tasks.multiclass import Multiclass
from gaic_lab.tasks.regression import Regression
from tests.checkpoints import ADAPTED, KIN, scramble, write_bert, write_nezha, write_other
from tests.model.support import IDS, TEXT, make

TASKS = [BINARY, Multiclass(words=("a", "b", "c")), Regression(low=0, high=5, centre=2.5, scale=1.5)]


def outputs(graph, path, corpus, pairs):
    graph.save(path)
    network, batches = Network(path, 1), rectangles(corpus, pairs)
    return np.concatenate(list(map(network, batches)))[np.argsort(np.concatenate([own.rows for own in batches]))]


def assert_same(folder, model, corpus):
    """fp32 agrees closely, and int8 roughly."""
    pairs = np.stack(np.meshgrid(*[np.arange(len(corpus.lengths))] * 2), axis=-1).reshape(-1, 2)
    expected, graph = score_pairs(model, Device(), corpus, pairs, [PLAIN]), as_graph(model, corpus.vocabulary)
    assert outputs(graph, folder / "fp32.onnx", corpus, pairs) == pytest.approx(expected, abs=1e-4)
    to_int8(graph, rectangles(corpus, pairs), folder)
    assert "MatMulIntegerToFloat" in {node.op_type for node in graph.nodes}
    rounded = outputs(graph, folder / "int8.onnx", corpus, pairs)
    assert np.abs(rounded - expected).mean() < 0.15 * expected.std(axis=0).mean()
    return pairs, rounded


@pytest.mark.parametrize("architecture", ["bert", "nezha"])
@pytest.mark.parametrize(
    ("objective", "pooling", "task"),
    [("joint", "cls", BINARY), *zip(["classify"] * 3, ("difference", "cls", "mean"), TASKS, strict=True)],
)
def test_from_scratch(tmp_path, architecture, objective, pooling, task):
    model, _, corpus = make(None, IDS, objective, pooling, task, architecture=architecture, shared_mark=True)
    assert_same(tmp_path, scramble(model), corpus)


def test_nezha_clips_its_distances_and_bert_its_positions(tmp_path):
    model, _, corpus = make(write_nezha(tmp_path / "base"))
    assert_same(tmp_path / "base", scramble(model), corpus)
    model, _, corpus = make(None, IDS)
    longer = replace(corpus, tokens=corpus.tokens.repeat(9), lengths=9 * corpus.lengths, max_length=512)
    assert_same(tmp_path, scramble(model), longer)


@pytest.mark.parametrize("kind", [*KIN, *ADAPTED])
def test_each_family_with_each_folds_own_weights(tmp_path, kind):
    model, _, corpus = make(write_other(tmp_path / "base", kind), TEXT, shared_mark=True)
    for fold in range(2 if kind in ADAPTED else 1):
        (folder := tmp_path / str(fold)).mkdir()
        assert_same(folder, scramble(model, fold), corpus)
        assert b"site-packages" not in (folder / "fp32.onnx").read_bytes()


def test_in_int8_a_pairs_answer_does_not_depend_on_its_batch(tmp_path):
    model, _, corpus = make(write_bert(tmp_path / "base", vocab_size=2000), TEXT, pooling="mean")
    pairs, together = assert_same(tmp_path, scramble(model), corpus)
    network = Network(tmp_path / "int8.onnx", 1)
    alone = [network(rectangles(corpus, pair[None])[0])[0] for pair in pairs]
    assert alone == pytest.approx(together, abs=1e-5)
    assert (tmp_path / "int8.weights").stat().st_size < 0.4 * (tmp_path / "fp32.weights").stat().st_size
