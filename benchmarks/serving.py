"""A shipped folder against its peers, side by side: `python -m benchmarks.serving WORKSPACE STUDY LABELLED`.

The study's best trial must be a BERT that `study export --model` takes, with one fold. LABELLED holds
`a⇥b⇥label` rows that it has not seen. It needs sentence-transformers.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from sklearn.metrics import roc_auc_score
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from gaic_lab.api import Lab, Predictor


def cross_encoder(folder):
    from sentence_transformers import CrossEncoder

    model = CrossEncoder(str(folder), device="cpu")
    return lambda pairs: model.predict(pairs, batch_size=64, show_progress_bar=False)


def plain_int8(folder):
    """What a user would write: torch's export, ONNX Runtime's dynamic int8, and batches of 64 sorted by length."""
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForSequenceClassification.from_pretrained(folder)
    example = dict(tokenizer(["a b c"] * 2, ["d e"] * 2, return_tensors="pt"))
    axes = {name: dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC) for name in example}
    program = torch.onnx.export(model.eval(), kwargs=example, dynamic_shapes=axes, verbose=False)
    exported = program.model_proto
    del exported.graph.value_info[:]  # The quantiser's shape inference trips over them.
    # Seven bits, as ONNX Runtime advises for a processor without VNNI. It is no slower.
    quantize_dynamic(exported, folder / "int8.onnx", weight_type=QuantType.QInt8, per_channel=True, reduce_range=True)
    session = onnxruntime.InferenceSession(folder / "int8.onnx", providers=["CPUExecutionProvider"])

    def predict(pairs):
        order, logits = np.argsort([len(a) + len(b) for a, b in pairs], kind="stable"), np.empty(len(pairs))
        for rows in np.split(order, range(64, len(order), 64)):
            a, b = map(list, zip(*(pairs[row] for row in rows), strict=True))
            inputs = tokenizer(a, b, padding=True, truncation=True, return_tensors="np")
            logits[rows] = session.run(None, dict(inputs))[0][:, 0]
        return logits

    return predict


def seconds(predict, pairs):
    began = time.perf_counter()
    return predict(pairs), time.perf_counter() - began


def race(runners, pairs, labels, singles, rounds):
    """Runners take turns, in short stretches, so that a busy spell of the machine falls on all alike."""
    times, bulk, scores = ({name: [] for name in runners} for _ in range(3))
    for some in np.array_split(np.arange(singles), 10):
        for name, predict in runners.items():
            time.sleep(0.2)  # Another runner's threads stop spinning.
            predict(pairs[-1:])
            times[name] += [seconds(predict, [pairs[row]])[1] for row in some]
    for _ in range(rounds):
        for name, predict in runners.items():
            if "int8" in name or not bulk[name]:
                scores[name], took = seconds(predict, pairs)
                bulk[name].append(round(len(pairs) / took, 1))
    for name in runners:
        median, p99 = np.round(1000 * np.quantile(times[name], [0.5, 0.99]), 1)
        found = {"median_ms": median, "p99_ms": p99, "pairs_a_second": bulk[name]}
        print(json.dumps({"runner": name, **found, "auc": round(roc_auc_score(labels, scores[name]), 5)}), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("workspace", "study", "labelled"):
        parser.add_argument(name)
    parser.add_argument("--singles", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    rows = [line.split("\t") for line in Path(given.labelled).read_text(encoding="utf-8").splitlines()]
    pairs, labels, lab = [(a, b) for a, b, _ in rows], [int(row[2]) for row in rows], Lab(given.workspace)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lab.export(given.study, model=folder / "exported")
        runners = {"CrossEncoder": cross_encoder(folder / "exported"), "plain int8": plain_int8(folder / "exported")}
        for kind in ("fp32", "int8"):
            shipped = lab.ship(given.study, out=folder / kind, int8=kind == "int8")
            print(json.dumps({"shipped": kind} | {key: shipped[key] for key in ("score", "int8_loss", "bytes")}))
            runners[f"shipped {kind}"] = Predictor(folder / kind).predict
        race(runners, pairs, labels, given.singles, given.rounds)


if __name__ == "__main__":
    main()
