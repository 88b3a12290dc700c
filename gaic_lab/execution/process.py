"""Setting a worker's process up. It must happen before torch is imported."""

import ctypes
import os
import platform
import signal
import threading
import time
from contextlib import suppress

import psutil

_WATCH_SECONDS = 0.2
# How long an idle thread spins before it sleeps, in GNU's OpenMP and in LLVM's or Intel's. Their defaults are far
# longer, and beside another busy process a spinning thread keeps the core from the one that it waits for.
_WAITING = {"GOMP_SPINCOUNT": "500", "KMP_BLOCKTIME": "1"}
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def tune_process() -> None:
    """Have threads wait politely, and the allocator keep its memory between steps."""
    if "OMP_WAIT_POLICY" not in os.environ:
        for name, value in _WAITING.items():
            os.environ.setdefault(name, value)
    if platform.libc_ver()[0] == "glibc":  # It hands large blocks back after every step, and faults them in again.
        ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, 2**31 - 1)
        ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, 2**30)


def follow_parent(parent: int) -> None:
    """Set up a process of our own. It leaves Ctrl-C to its parent, and ends however that does."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_WATCH_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    tune_process()
