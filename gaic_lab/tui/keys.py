"""The keys. The footer, the help and the command palette are all made from these lists."""

from textual.binding import Binding

PAGES = ("leaderboard", "trial", "compare", "effects", "submissions")

LEADERBOARD = [
    Binding("enter", "screen.open('trial')", "Open", tooltip="Open the selected trial"),
    Binding("space", "mark", "Mark", tooltip="Mark or unmark it, to compare or blend"),
    Binding("u", "unmark", "Unmark", show=False, tooltip="Unmark all trials"),
    Binding("slash", "filter", "Filter", key_display="/", tooltip="Filter by trick, state or text"),
    Binding("s", "sort", "Sort", tooltip="Sort by a column"),
    Binding("r", "reverse", "Reverse", show=False, tooltip="Reverse the order"),
    Binding("escape", "clear_filter", "Clear", show=False, tooltip="Clear the filter"),
]
TRIAL = [
    Binding("left,h", "screen.step(-1)", "Previous", tooltip="Show the previous trial"),
    Binding("right,l", "screen.step(1)", "Next", tooltip="Show the next trial"),
]
SUBMISSIONS = [Binding("p", "public_score", "Public score", tooltip="Enter a submission's public score")]
EVERYWHERE = [
    *(
        Binding(str(n), f"open('{page}')", show=False, tooltip=f"Go to {page.title()}")
        for n, page in enumerate(PAGES, 1)
    ),
    Binding("escape", "back", "Back", tooltip="Back to the leaderboard"),
    Binding("n", "note", "Note", show=False, tooltip="Write a note on the selected trial"),
    Binding("w", "submit", "Submit", tooltip="Write a submission from a trial or a blend"),
    Binding("v", "vary", "Vary", tooltip="Try a variant of the selected trial"),
    Binding("d", "drop", "Drop", show=False, tooltip="Drop the selected trial"),
    Binding("R", "run", "Run", tooltip="Start or resume a study"),
    Binding("X", "stop", "Stop", tooltip="Stop the study's run"),
    Binding("o", "pick_study", "Study", show=False, tooltip="Open another study"),
    Binding("a", "across", "Across", show=False, tooltip="Show or hide other studies on the same folds"),
    Binding("t", "app.swap_theme", "Theme", show=False, tooltip="Switch between light and dark"),
    Binding("question_mark", "help", "Help", key_display="?", tooltip="Show the keys"),
    Binding("q", "app.quit", "Quit", tooltip="Quit"),
]
GROUPS = {"Leaderboard": LEADERBOARD, "Trial": TRIAL, "Submissions": SUBMISSIONS, "Everywhere": EVERYWHERE}
