"""The real command, as a process."""

import json
import signal
import subprocess
import sys
import time

import psutil

TIMEOUT = 180


def start(folder, *arguments, **popen):
    command = [sys.executable, "-m", "gaic_lab", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A shell's background job ignores Ctrl-C, and would hand that down to the command.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return subprocess.Popen(command, cwd=folder, start_new_session=True, **pipes, **popen)
    finally:
        signal.signal(signal.SIGINT, before)


def finish(process, status=0):
    out, err = process.communicate(timeout=TIMEOUT)
    assert process.returncode == status, out + err
    assert "Traceback" not in err, err
    return out, err


def outcome(board):
    records = json.loads(board) if isinstance(board, str) else board
    return sorted((trial["trial"], trial["state"], trial["fold_aucs"], trial["params"]) for trial in records)


def wait_for(condition):
    deadline = time.monotonic() + TIMEOUT
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def workers_of(process):
    return [child for child in psutil.Process(process.pid).children() if "LokyProcess" in " ".join(_command(child))]


def _command(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def are_gone(processes):
    return not any(map(_command, processes))
