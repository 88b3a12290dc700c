"""A transformers Trainer as a trial of a study with classes: `python track_trainer.py STUDY MODEL`."""

import sys
from tempfile import TemporaryDirectory

from scipy.special import softmax
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainerCallback, TrainingArguments

from gaic_lab.api import Lab


class LogToTrial(TrainerCallback):
    """Sends the Trainer's loss to one fold's curve."""

    def __init__(self, trial, fold):
        self.trial, self.fold = trial, fold

    def on_log(self, args, state, control, logs, **others):
        if "loss" in logs:
            self.trial.log(self.fold, step=state.global_step, loss=logs["loss"])


study, base, lab = sys.argv[1], sys.argv[2], Lab()
train, test = lab.data(study)
tokenizer, settings = AutoTokenizer.from_pretrained(base), {"learning_rate": 5e-5, "num_train_epochs": 1}


def encoded(rows):
    return [dict(tokenizer(a, b, truncation=True, max_length=64)) for a, b in zip(rows.a, rows.b, strict=True)]


with lab.track(study, params={"kind": "trainer", "base": base, **settings}) as trial, TemporaryDirectory() as scratch:
    for fold, train_rows, valid_rows in trial.splits():
        known = train.iloc[train_rows]
        labelled = zip(encoded(known), map(trial.classes.index, known.label), strict=True)
        trainer = Trainer(
            AutoModelForSequenceClassification.from_pretrained(
                base, num_labels=len(trial.classes), ignore_mismatched_sizes=True
            ),
            TrainingArguments(scratch, save_strategy="no", logging_steps=5, **settings),
            train_dataset=[row | {"label": label} for row, label in labelled],
            processing_class=tokenizer,
            callbacks=[LogToTrial(trial, fold)],
        )
        trainer.train()
        valid, chances = (
            softmax(trainer.predict(encoded(rows)).predictions, axis=1) if len(rows) else None
            for rows in (train.iloc[valid_rows], test)
        )
        trial.predict(fold, valid=valid, test=chances)
print(f"Trial {trial.number} scores {trial.score:.4f}.")
