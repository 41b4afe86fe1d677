"""What the scripts share as processes: the release's libraries, limits, and how they answer.

A script writes `report.json` into its directory and exits 0, or prints why the runtime refused and
exits 1. It judges nothing. `release.rs` starts it, with the fake driver preloaded.
"""

import ctypes as c
import json
import os
import resource
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

Report = dict[str, object]


class RefusedError(Exception):
    """The runtime returned an error."""


def library(pattern: str) -> c.CDLL:
    """One of this release's libraries, never the system's."""
    return c.CDLL(str(min(Path(os.environ["FAKE_ROOT"], "lib").glob(pattern))), c.RTLD_GLOBAL)


def finish(work: Callable[[], Report]) -> NoReturn:
    """Ends the process with the outcome of `work`, and without ROCr's shutdown, which can hang."""
    status = 1
    try:
        Path("report.json").write_text(json.dumps(work()))
        status = 0
    except RefusedError as refusal:
        print(refusal, file=sys.stderr)
    except Exception:
        traceback.print_exc()
    sys.stderr.flush()
    os._exit(status)


def limit(cpu_seconds: int) -> None:
    """A damaged file can make the libraries crash, loop, or ask for any amount of memory."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))
    signal.alarm(60 + 4 * cpu_seconds)
