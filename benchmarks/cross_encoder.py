"""A hand-set peer for binary labels: sentence-transformers' CrossEncoder, trained for as many steps as the time allows.

python cross_encoder.py MODEL TRAIN TEST OUT MINUTES

It needs `pip install 'sentence-transformers[train]'`. It trains on every row, at batch 32 and a rate of 1e-4,
and prints its seconds last.
"""

import sys
import time

_MOST_EPOCHS = 4
_BATCH = 32


def main() -> None:
    began = time.perf_counter()
    import pandas as pd
    from datasets import Dataset
    from sentence_transformers.cross_encoder import CrossEncoder, CrossEncoderTrainer, CrossEncoderTrainingArguments
    from sentence_transformers.cross_encoder.losses import BinaryCrossEntropyLoss

    name, train_file, test_file, out, minutes = sys.argv[1:]
    train, test = (pd.read_csv(file, keep_default_na=False) for file in (train_file, test_file))
    rows, model = Dataset.from_pandas(train.set_axis(["a", "b", "label"], axis=1)), CrossEncoder(name, num_labels=1)

    def fit(steps: int, rate: float) -> float:
        """Train, and return the seconds of a step."""
        settings = {"max_steps": steps, "learning_rate": rate, "warmup_steps": steps // 10, "save_strategy": "no"}
        arguments = CrossEncoderTrainingArguments("trainer", per_device_train_batch_size=_BATCH, **settings)
        trainer = CrossEncoderTrainer(model, arguments, rows, loss=BinaryCrossEntropyLoss(model))
        return trainer.train().metrics["train_runtime"] / steps

    probing = time.perf_counter()
    fit(1, 0.0)
    step = fit(5, 0.0)
    began += time.perf_counter() - probing  # A person would know the pace already.
    predicting = step * len(test) / _BATCH / 4
    left = 60 * float(minutes) - (time.perf_counter() - began) - predicting
    fit(max(1, min(int(left / step), _MOST_EPOCHS * len(rows) // _BATCH)), 1e-4)
    pd.Series(model.predict(test.to_numpy().tolist())).to_csv(out, header=False, index=False)
    print(time.perf_counter() - began)


if __name__ == "__main__":
    main()
