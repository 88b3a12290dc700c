"""The few words that tell a trial from the others on a leaderboard."""

from collections import Counter
from collections.abc import Sequence

from gaic_lab.jobs.versions import describe_parts, differing_parts, version_label
from gaic_lab.spec.params import show_value, varied_settings
from gaic_lab.store.tables import REFERENCES, Trial
from gaic_lab.tricks import TRICKS

__all__ = ["ORIGINS", "TRICKS", "RecipeWords", "differing_parts", "version_label"]

ORIGINS = {
    "start": "the starting recipe",
    "baseline": "the baseline, with the fewest tricks",
    "block": "one of the trials that switch each trick on and off equally",
    "search": "proposed by the search",
    "try": "tried by hand",
    "ablate": "run to see what one trick adds",
    "confirm": "rerun on fresh seeds",
    "distil": "a blend's student",
    "import": "imported",
    "track": "trained by its own script",
    "merge": "merged from another workspace",
    **dict.fromkeys(REFERENCES, "a reference"),
}
"""Where a trial came from, in words."""
_WITHOUT_RECIPE = {
    "lexical": "linear model of 1-2-grams",
    "trees": "trees over features of the pair",
    "constant": "one answer for every pair",
    "import": "imported",
}
LEADERS = 200
"""How many of the trials decide which tricks and settings are worth showing."""


class RecipeWords:
    """Words for the versions, settings and seeds that vary among some trials, which are given best first."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        leaders = [trial for trial in trials[:LEADERS] if trial.has_recipe]
        self.varied = varied_settings([trial.params for trial in leaders])
        counts = Counter(word for trial in leaders for word in self._settings(trial))
        self._usual = [word for word, count in counts.items() if count > max(len(leaders) / 2, 2)]
        self._parts = differing_parts(trial.full_version for trial in trials)
        self._seeds_vary = len({tuple(trial.seeds) for trial in leaders}) > 1

    @property
    def legend(self) -> str:
        """What the words leave out, and what the marks of versions mean."""
        parts, usual = describe_parts(self._parts), " ".join(self._usual)
        sentences = (
            usual and f"Unless a trial says otherwise: {usual}.",
            parts and f"The trials ran different versions of {parts}; `@` says which.",
        )
        return " ".join(filter(None, sentences))

    def _settings(self, trial: Trial) -> list[str]:
        return [_word(key, trial.params[key]) for key in self.varied if key in trial.params]

    def __call__(self, trial: Trial, *, in_full: bool = False) -> list[str]:
        """The trial's words. Unless `in_full`, a value that most of the trials have is left to the legend."""
        if trial.origin == "track":
            return [f"{key}={show_value(value)}" for key, value in trial.params.items()] or ["your own script"]
        if not trial.has_recipe:
            return [_WITHOUT_RECIPE[trial.origin]]
        words = [version_label(part, trial.full_version[part]) for part in self._parts if part in trial.full_version]
        words += [word for word in self._settings(trial) if in_full or word not in self._usual]
        words += [_word("seeds", trial.seeds)] if self._seeds_vary else []
        words += [f"{len(trial.seeds)} seeds"] if len(trial.seeds) > 1 and not self._seeds_vary else []
        return words + (["pinned"] if trial.pinned else [])


def _word(key: str, value: object) -> str:
    return f"{key.removeprefix('tricks.').removeprefix('finetune.')}={show_value(value)}"
