"""Each screen as plain text. After a change that is meant, run with RENEW_SNAPSHOTS=1 and read the diff."""

import os
from pathlib import Path

import pytest

from gaic_lab.store import queries
from gaic_lab.store.live import Live, LiveJob, post_live
from gaic_lab.store.tables import Submission
from tests.synthetic import START
from tests.tui.driving import LARGE, SMALL, edit_trial, in_event_loop, using

FOLDER = Path(__file__).with_name("snapshots")
TOUR = {
    "leaderboard": ["space", "down", "space", "home"],
    "trial": ["enter"],
    "compare": ["3"],
    "effects": ["4"],
    "submissions": ["5"],
    "submit": ["1", "w"],
    "help": ["escape", "?"],
}


def log_submissions(workspace, study):
    with workspace.session() as session:
        for number, score, public in [(0, 0.8428, 0.8391), (3, 0.8761, 0.8702), (1, 0.8958, 0.8833), (5, 0.8746, None)]:
            members = [{"id": number + 2, "trial": f"synthetic:{number}", "weight": 1.0}]
            submission = Submission(study_id=study.id, file=f"submissions/trial-{number}.csv", digest="", rows=200)
            submission.method, submission.members, submission.metric_name = "trial", members, "auc"
            submission.score, submission.public, submission.written = score, public, START
            submission.split_key = study.data.split_key
            session.add(submission)


@pytest.mark.parametrize("size", [SMALL, LARGE], ids=["80x24", "160x50"])
@in_event_loop
async def test_screens(workspace, size):
    study, screens = queries.find_study(workspace, None), {}
    log_submissions(workspace, study)
    async with using(workspace, size=size) as user:
        for name, keys in TOUR.items():
            await user.press(*keys)
            screens[name] = user.sees
        await user.press("escape")
        edit_trial(workspace, 7, state="running")
        jobs = [LiveJob("trial 7, fold 2", 0.4, 26), LiveJob("pretraining")]
        post_live(workspace, study, Live(11, 20, 1500, jobs, [queries.find_trial(workspace, study, 7).id]))
        await user.wait_for_poll()
        screens["live"] = user.sees

    for name, seen in screens.items():
        path = FOLDER / f"{name}-{size[0]}x{size[1]}.txt"
        if os.environ.get("RENEW_SNAPSHOTS"):
            path.write_text(seen, encoding="utf-8")
        assert seen == path.read_text(encoding="utf-8"), path.name
