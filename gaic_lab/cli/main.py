"""The `gaic-lab` command: its subcommands, and how a failure becomes one message and an exit status."""

import atexit
import gc
import signal
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from gaic_lab.cli import judging, machine, shipping, studies, submitting, trials
from gaic_lab.errors import InputError, RunError


class Commands(TyperGroup):
    """The group of commands, which turns an explained failure into one message and an exit status."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            status, message = 1, "interrupted; finished work is kept, and the same command goes on from here"
        except (InputError, RunError) as error:
            status, message = 2 if isinstance(error, InputError) else 1, str(error)
        except BrokenPipeError:
            raise
        except OSError as error:
            status, message = 1, f"{error.filename}: {error.strerror}" if error.filename else str(error)
        from gaic_lab.display import printable

        print(f"gaic-lab: {printable(message)}", file=sys.stderr)
        raise typer.Exit(status)


_PLAIN: dict[str, Any] = {"no_args_is_help": True, "rich_markup_mode": None, "pretty_exceptions_enable": False}

app = typer.Typer(
    cls=Commands,
    help="Find which tricks help in a text-pair matching competition, and write the submission.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    **_PLAIN,
)
study = typer.Typer(help="Make, run and look after studies.", **_PLAIN)
data = typer.Typer(help="Look at data files.", **_PLAIN)
app.add_typer(study, name="study")
app.add_typer(data, name="data")

data.command("inspect")(studies.inspect_data)
study.command("init")(studies.init)
study.command("run")(studies.run)
study.command("list")(studies.list_studies)
study.command("show")(judging.show)
study.command("try")(trials.try_recipe)
study.command("ablate")(trials.ablate)
study.command("confirm")(trials.confirm)
study.command("distil")(trials.distil)
study.command("note")(trials.note)
study.command("pin")(trials.pin)
study.command("unpin")(trials.unpin)
study.command("export")(trials.export)
study.command("import")(trials.import_predictions)
study.command("merge")(studies.merge)
study.command("stop")(studies.stop)
study.command("drop")(studies.drop)
study.command("delete")(studies.delete)
app.command("leaderboard")(judging.leaderboard)
app.command("compare")(judging.compare)
app.command("effects")(judging.effects)
app.command("labels")(judging.labels)
app.command("check")(judging.check)
app.command("report")(judging.report)
app.command("submit")(submitting.submit)
app.command("submissions")(submitting.submissions)
app.command("score", context_settings={"ignore_unknown_options": True})(submitting.score)
app.command("ship")(shipping.ship)
app.command("predict")(shipping.predict)
app.command("gc")(studies.gc)
app.command("doctor")(machine.doctor)


@app.command()
def tui(study: Annotated[str | None, typer.Argument(help="The study to open first.")] = None) -> None:
    """Open the leaderboard application."""
    from gaic_lab.store.workspace import Workspace
    from gaic_lab.tui.app import LabApp

    LabApp(Workspace(), study).run()


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("gaic-lab"))
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def _skip_last_sweep() -> None:
    """Spare an ending process the garbage collector, unless torch loaded Triton, which would print its leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def main() -> None:
    # At its usual pace, the garbage collector takes a third of the time of big imports and of loading many trials.
    gc.set_threshold(200_000)
    if sys.argv[1:2] == ["leaderboard"]:  # It ends at once, and needs all that it loads until then.
        gc.disable()
    atexit.register(_skip_last_sweep)
    app(prog_name="gaic-lab")
