"""The form in which a variant of a trial is made."""

from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import Checkbox, Input, Label, Static

from gaic_lab.display import plain, printable
from gaic_lab.lab.recipe_words import TRICKS
from gaic_lab.spec.params import TRICK_TABLE, Params, is_switch, trick_name
from gaic_lab.store.tables import Trial
from gaic_lab.tui.dialogs import Dialog

_FIRST = ("finetune.lr", "finetune.epochs", "finetune.batch_size")


class VariantForm(Dialog[Params]):
    """A form with a trial's tricks and settings. It answers with those that were changed."""

    BINDINGS: ClassVar = [
        Binding("ctrl+s", "start"),
        Binding("tab,shift+tab", "other_side"),
        Binding("down", "app.focus_next"),
        Binding("up", "app.focus_previous"),
    ]
    AUTO_FOCUS = "Input"

    def __init__(self, name: str, trial: Trial) -> None:
        super().__init__()
        self._title = f"A variant of trial {name}"
        offered = dict.fromkeys(
            (f"{TRICK_TABLE}.{trick}.enabled" for trick in TRICKS if trick != "distillation"), False
        )
        self._switches = offered | {key: own for key, own in trial.params.items() if is_switch(key)}
        keys = sorted(set(trial.params) - set(self._switches), key=lambda key: (*(key != one for one in _FIRST), key))
        self._settings = {key: _typed(trial.params[key]) for key in keys}

    def compose(self) -> ComposeResult:
        with self.frame(
            Vertical(id="variant"), self._title, "tab tricks or settings · space tick · ^s start · esc cancel"
        ):
            with Horizontal():
                with VerticalScroll(id="settings", can_focus=False):
                    for key, value in self._settings.items():
                        label = Label(plain(key.removeprefix("tricks.")))
                        yield Horizontal(label, Input(value, name=key, compact=True))
                with VerticalScroll(id="switches", can_focus=False):
                    for key, is_on in self._switches.items():
                        yield Checkbox(plain(trick_name(key)), is_on, name=key, compact=True)
            yield Static(id="complaint")

    def action_other_side(self) -> None:
        self.query("Checkbox" if isinstance(self.focused, Input) else "Input").first().focus()

    def on_input_submitted(self) -> None:
        self.action_start()

    def action_start(self) -> None:
        fields: list[Any] = [*self.query(Input), *self.query(Checkbox)]
        before = self._settings | self._switches
        if changes := {field.name: field.value for field in fields if field.value != before[field.name]}:
            self.answer(changes)
        else:
            self.query_one("#complaint", Static).add_class("-shown").update("Change something first.")


def _typed(value: object) -> str:
    """The value as it would be typed after `--set KEY=`."""
    return str(value).lower() if isinstance(value, bool) else printable(str(value))
