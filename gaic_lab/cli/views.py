"""Results as people read them."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from gaic_lab.cli.output import say, table
from gaic_lab.display import duration, interval, marks, number, short_names, slice_cells, spread
from gaic_lab.lab.browse import Leaderboard
from gaic_lab.lab.recipe_words import ORIGINS, RecipeWords, version_label
from gaic_lab.spec.params import follows_its_switch, show_value
from gaic_lab.store.live import running_studies, state_of
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace

if TYPE_CHECKING:
    from gaic_lab.lab.check import Checked
    from gaic_lab.lab.judge import Comparison, Effects


def show_leaderboard(workspace: Workspace, board: Leaderboard, top: int) -> None:
    """Print the `top` trials and the references."""
    metric, others = board.metric, [trial for trial in board.trials if trial.state != "reference"]
    shown = others[:top] + board.trials[len(others) :]
    recipe_words, beside = RecipeWords(shown), board.metrics[1:]
    running = running_studies(workspace, {trial.study for trial in shown if trial.state == "running"})

    def row(rank: int, trial: Trial) -> list[object]:
        folds = trial.fold_scores(metric)
        state = f"pruned after {len(folds)}" if trial.state == "pruned" else state_of(trial, running)
        words = [*marks(trial.params), *recipe_words(trial), *(f"({x})" for x in (trial.failure, trial.note) if x)]
        scores = [number(trial.score(metric), 5), spread(folds), *(number(trial.score(one)) for one in beside)]
        place = rank if trial.state == "complete" else ""
        return [place, board.name_of(trial), *scores, state, duration(trial.seconds), " ".join(words) or "no tricks"]

    columns = ["#>", "trial>", f"{metric.label}>", "folds", *(f"{one.label}>" for one in beside), "state", "time>"]
    styles = ["bold" if t is shown[0] else "" if t.is_whole else "dim" for t in shown]
    table([*columns, "recipe~"], (row(rank, trial) for rank, trial in enumerate(shown, 1)), styles)
    if len(others) > top:
        say(f"{len(others) - top:,} more trial(s); --top shows more.", "dim")
    if any(trial.state in ("pruned", "running") and trial.folds for trial in shown):
        say("A trial that is not complete is scored on its first folds only, so it is not ranked.", "dim")
    if recipe_words.legend:
        say(recipe_words.legend, "dim")
    if short := short_names(trial.params for trial in shown if trial.has_recipe):
        say(f"Tricks: {'; '.join(f'{mark} is {name}' for mark, name in short.items())}.", "dim")
    if board.note:
        say(board.note, "dim")
    if board.earlier:
        say(f"{board.earlier:,} trial(s) ran on earlier data or folds, and are not ranked here.", "dim")


def show_trial(workspace: Workspace, trial: Trial, folds: list[dict[str, Any]]) -> None:
    """Print a trial, with its `folds` as `describe_trial` gives them."""
    metric = trial.study.metric
    score = f"{metric.label} {number(trial.score(metric), 5)} {spread(trial.fold_scores(metric))}".strip()
    state = state_of(trial, running_studies(workspace, [trial.study]))
    say(f"Trial {trial.name} of {trial.study.name}: {state}, {score}, {duration(trial.seconds)}", "bold")
    facts = {
        "note": trial.note,
        "failure": trial.failure,
        "origin": ORIGINS[trial.origin],
        "precision": trial.precision,
    }
    facts["version"] = " ".join(version_label(*entry) for entry in trial.version.items())
    facts["software"] = ", ".join(f"{name} {release}" for name, release in trial.software.items())
    table(["", "~"], [(name, text) for name, text in facts.items() if text])
    if trial.params:
        say()
        table(["setting", "value~"], [(key, show_value(value)) for key, value in trial.params.items()])
    if folds:
        say()
        done = [", ".join(f"{name} {value:g}" for name, value in one["report"].items()) for one in folds]
        rows = [(one["fold"], one["seed"], number(one["score"], 5), duration(one["seconds"])) for one in folds]
        columns = ["fold>", "seed>", f"{metric.label}>", "time>", "what the tricks did~"]
        table(columns, [(*row, words) for row, words in zip(rows, done, strict=True)])
    say(f"\n{trial.log}".rstrip())


def show_comparison(result: "Comparison") -> None:
    """Print the verdict, the figures behind it, and where the recipes differ."""
    gap, (a, b) = result.difference, result.names
    say(result.verdict, "bold")
    facts = [
        (f"{result.metric.label}, {a} − {b}", number(gap.delta, signed=True)),
        ("95 % interval", interval(gap.low, gap.high)),
        ("by fold", "  ".join(number(delta, signed=True) for delta in gap.fold_deltas)),
        ("correlation", number(result.correlation, 3)),
    ]
    table(["", "~"], facts)
    if result.recipes:
        say()
        table(["setting", f"{a}~", f"{b}~"], _recipe_rows(result.recipes))
    show_cautions(result.cautions)


def _recipe_rows(differences: dict[str, list[Any]]) -> Iterator[list[str]]:
    """A row for each setting. A trick that only one recipe has takes one row, with its settings."""
    folded = {key: values for key, values in differences.items() if follows_its_switch(key, values)}

    def cell(key: str, side: int) -> str:
        trick = key.removesuffix("enabled")
        own = {name.removeprefix(trick): both[side] for name, both in folded.items() if name.startswith(trick)}
        settings = " ".join(f"{name}={show_value(value)}" for name, value in own.items() if value is not None)
        return show_value(differences[key][side]) + (f" ({settings})" if settings else "")

    return ([key, cell(key, 0), cell(key, 1)] for key in differences if key not in folded)


def show_effects(found: "Effects") -> None:
    """Print a row for each trick."""
    if not found.tricks:
        return say("No trial of this study has a trick yet.")
    rows = [
        (
            *(one.trick, number(one.delta, signed=True), interval(one.low, one.high), one.verdict(found.metric)),
            *(duration(one.seconds), one.trials_on, one.trials_off),
        )
        for one in found.tricks
    ]
    table(["trick", f"{found.metric.label}>", "95 % interval", "verdict", "time a trial>", "on>", "off>"], rows)
    return show_cautions(found.cautions)


def show_check(checked: "Checked") -> None:
    """Print how the test rows differ, and the scores by slice."""
    if checked.drift:
        table(["", "validation>", "test>"], checked.drift.table())
        say("\n".join(["", *checked.drift.findings(), ""]))
    else:
        say("The study has no test file to check; --test names one.\n", "dim")
    if checked.trial:
        columns = [f"trial {checked.trial.name}, by", "~", "of validation>", "of the test>"]
        table([*columns, f"{checked.study.metric.label}>", "95 %"], map(slice_cells, checked.slices))
    else:
        say("No trial has finished, so there are no scores by slice.", "dim")


def show_cautions(cautions: Iterable[str]) -> None:
    for caution in dict.fromkeys(cautions):
        say(f"\n{caution}", "dim")
