"""Results as people read them."""

from gaic_lab.cli.output import say, table
from gaic_lab.display import WITHOUT_RECIPE, duration, marks, number, setting, spread
from gaic_lab.spec.params import show_value, varied_settings
from gaic_lab.store.queries import Leaderboard
from gaic_lab.store.tables import Submission, Trial
from gaic_lab.tasks.metrics import AUC


def show_leaderboard(board: Leaderboard, top: int) -> None:
    metric, others = board.metric, [trial for trial in board.trials if trial.state != "reference"]
    shown = others[:top] + board.trials[len(others) :]
    recipes = [trial.params for trial in shown if trial.has_recipe]
    varied = varied_settings(recipes)
    several_seeds = len({tuple(trial.seeds) for trial in shown if trial.has_recipe}) > 1

    def row(rank: int, trial: Trial) -> list[object]:
        folds = trial.fold_scores(metric)
        state = f"pruned after {len(folds)}" if trial.state == "pruned" else trial.state
        words = [*marks(trial.params), *(setting(key, trial.params[key]) for key in varied if key in trial.params)]
        words += [setting("seeds", trial.seeds)] if several_seeds and trial.has_recipe else []
        words += [] if trial.has_recipe else [WITHOUT_RECIPE[trial.origin]]
        words += [f"({text})" for text in (trial.failure, trial.note) if text]
        scores = [number(trial.score(metric), 5), spread(folds), *([] if metric == AUC else [number(trial.score(AUC))])]
        place = rank if trial.state == "complete" else ""
        return [place, board.name_of(trial), *scores, state, duration(trial.seconds), " ".join(words) or "no tricks"]

    columns = ["#>", "trial>", f"{metric.label}>", "folds", *([] if metric == AUC else ["AUC>"]), "state", "time>"]
    styles = ["bold" if t is shown[0] else "" if t.is_whole else "dim" for t in shown]
    table([*columns, "recipe~"], (row(rank, trial) for rank, trial in enumerate(shown, 1)), styles)
    if len(others) > top:
        say(f"{len(others) - top:,} more trial(s); --top shows more.", "dim")
    if board.earlier:
        say(f"{board.earlier:,} trial(s) ran on earlier data or folds, and are not ranked here.", "dim")


def show_trial(trial: Trial) -> None:
    metric = trial.study.metric
    score = f"{metric.label} {number(trial.score(metric), 5)} {spread(trial.fold_scores(metric))}".strip()
    say(f"Trial {trial.name} of {trial.study.name}: {trial.state}, {score}, {duration(trial.seconds)}", "bold")
    facts = {"note": trial.note, "failure": trial.failure, "origin": trial.origin, "precision": trial.precision}
    facts["versions"] = ", ".join(f"{name} {version}" for name, version in trial.versions.items())
    table(["", "~"], [(name, text) for name, text in facts.items() if text])
    if trial.has_recipe:
        say()
        table(["setting", "value~"], [(key, show_value(value)) for key, value in trial.params.items()])
    if trial.fold_results:
        say()
        rows = [
            (
                c.fold,
                c.seed,
                number(c.auc, 5),
                duration(c.seconds),
                ", ".join(f"{k} {v:g}" for k, v in c.report.items()),
            )
            for c in trial.fold_results
        ]
        table(["fold>", "seed>", "AUC>", "time>", "what the tricks did~"], rows)
    say(f"\n{trial.log}".rstrip())


def submitted(submission: Submission) -> str:
    from gaic_lab.analysis.submission_log import made_of

    threshold = "" if submission.threshold is None else f", as 0/1 at a threshold of {submission.threshold:.4f}"
    return f"Wrote {submission.file}: {submission.rows:,} rows from {made_of(submission)}{threshold}."
