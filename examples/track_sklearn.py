"""A scikit-learn model as a trial of a study with classes: `python track_sklearn.py STUDY`."""

import sys

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from gaic_lab.api import Lab

TOKEN = r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+"  # A Chinese character, or a word.
study, lab = sys.argv[1], Lab()
train, test = lab.data(study)


def features(words, rows):
    """The words that only one of the two texts has."""
    return abs(words.transform(rows.a) - words.transform(rows.b))


for bigrams in (False, True):  # A setting that is true or false gets a row in `gaic-lab effects`.
    words = TfidfVectorizer(token_pattern=TOKEN, ngram_range=(1, 1 + bigrams)).fit([*train.a, *train.b])
    with lab.track(study, params={"kind": "logistic", "bigrams": bigrams}) as trial:
        for fold, train_rows, valid_rows in trial.splits():
            known, unseen = train.iloc[train_rows], train.iloc[valid_rows]
            model = LogisticRegression().fit(features(words, known), known.label)
            chances = model.predict_proba(features(words, test)) if len(test) else None
            trial.predict(fold, valid=model.predict_proba(features(words, unseen)), test=chances)
    print(f"Trial {trial.number} scores {trial.score:.4f}.")
