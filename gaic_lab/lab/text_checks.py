"""Saying how much of a study's text its models would not see, and stopping where that is most of it."""

from collections.abc import Iterable

from gaic_lab.data.text_loss import MOST, TextLoss
from gaic_lab.errors import InputError
from gaic_lab.execution.options import Reporter
from gaic_lab.execution.planner import Planner
from gaic_lab.spec.recipe import Recipe
from gaic_lab.training.trick import Trick


def check_text(planner: Planner, recipes: Iterable[Recipe[Trick]], reporter: Reporter, *, stop: bool = True) -> None:
    """Check each way in which the recipes read the train and test pairs.

    A `data.max_length` that the user has set accepts whatever it cuts. Without `stop`, no loss is refused.
    """
    readings = {planner.corpus_key(recipe.tokenising, planner.base(recipe.model)): recipe for recipe in recipes}
    for key, recipe in readings.items():
        corpus = planner.corpora[key]
        for name, pairs in (("train", corpus.pairs[: corpus.train_rows]), ("test", corpus.test)):
            if not len(pairs) or not (words := (loss := TextLoss.of(corpus, pairs)).describe()):
                continue
            place = f"in the {name} file" + ("" if corpus.vocabulary.words else f", as {recipe.model.base} reads it")
            if (loss.unknown if recipe.tokenising.max_length else loss.lost) <= MOST:
                reporter.warn(f"Some text is lost: {place}, {words}.")
                continue
            if loss.tokens_cut > loss.unknown and not recipe.tokenising.max_length:
                advice = f"shorten the texts, or accept the cut with data.max_length = {loss.max_length}"
            else:
                advice = (
                    "set data.min_count = 1" if corpus.vocabulary.words else "choose a model.base for this language"
                )
            message = f"most of the text would be lost: {place}, {words}; {advice}"
            if stop:
                raise InputError(message)
            reporter.warn(f"The study will not run as it is, since {message}.")
