"""The application: its look and its command palette."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from textual.app import App, SystemCommand
from textual.screen import Screen

from gaic_lab.store.workspace import Workspace
from gaic_lab.tui.screen import LabScreen
from gaic_lab.tui.themes import DARK, LIGHT


class LabApp(App[None]):
    TITLE = "gaic-lab"
    CSS_PATH = "lab.tcss"

    def __init__(self, workspace: Workspace, study: str | None = None) -> None:
        super().__init__()
        self._workspace, self._study = workspace, study
        self.HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]
        self.VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = DARK.name

    def get_default_screen(self) -> LabScreen:
        return LabScreen(self._workspace, self._study)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """The palette's commands: whatever a key can do on the page."""
        for node, binding, enabled, tooltip in {a.binding.action: a for a in screen.active_bindings.values()}.values():
            if enabled and tooltip and node is not self:
                run = partial(self.run_action, binding.action, node)
                yield SystemCommand(tooltip, f"key: {self.get_key_display(binding)}", run)

    def action_swap_theme(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name
