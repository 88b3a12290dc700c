"""The peer of `benchmarks.models`: a plain script that fine-tunes a checkpoint under the Trainer, and scores it.

python -m benchmarks.plain_finetune FOLDER MODEL RATE PRECISION [grouped]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import pearsonr
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments

BATCH = 32


def main(folder: Path, name: str, rate: float, precision: str, grouped: bool) -> None:
    """It has dynamic padding and fused AdamW, and learns standardised grades, as we do."""
    train, valid = (pd.read_parquet(folder / f"{part}.parquet") for part in ("train", "valid"))
    tokenizer = AutoTokenizer.from_pretrained(name)

    def examples(table: pd.DataFrame) -> list[dict[str, object]]:
        encoded = tokenizer(table.a.tolist(), table.b.tolist(), truncation=True)
        labels = ((table.label - train.label.mean()) / train.label.std()).tolist()
        return [{key: encoded[key][n] for key in encoded} | {"labels": label} for n, label in enumerate(labels)]

    settings = TrainingArguments(
        folder / "trainer",
        num_train_epochs=1,
        learning_rate=rate,
        warmup_steps=0.1,
        weight_decay=0.01,
        per_device_train_batch_size=BATCH,
        per_device_eval_batch_size=BATCH,
        train_sampling_strategy="group_by_length" if grouped else "random",
        optim="adamw_torch_fused",
        use_cpu=True,
        bf16=precision == "bf16",
        report_to=[],
        save_strategy="no",
        logging_strategy="no",
        disable_tqdm=True,
    )
    model = AutoModelForSequenceClassification.from_pretrained(name, num_labels=1)
    trainer = Trainer(model, settings, train_dataset=examples(train), processing_class=tokenizer)
    trainer.train()
    found = trainer.predict(examples(valid))
    trainer.save_model()
    print(pearsonr(np.ravel(found.predictions), found.label_ids).statistic)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], float(sys.argv[3]), sys.argv[4], sys.argv[5:] == ["grouped"])
