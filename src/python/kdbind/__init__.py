"""Checks, shrinks and patches finished AMD GPU code, by running the kdbind program.

Each function runs the command of its name. Keywords are the command's flags, with `_` for `-`:

    result = kdbind.verify("dist", expect_target=["gfx942", "gfx1100"], rocm="7.2")
    assert result.ok, result

`True` gives a flag that takes no value, a list repeats a flag, and `False` or `None` leaves it
out. A fault of a file gives a result that is not `ok`. If the job cannot be done, `Error` is
raised.
"""

from __future__ import annotations

from ._arguments import Flag, Path
from ._program import run
from ._results import Error, Finding, Result, VerifyResult

__all__ = [
    "Error",
    "Finding",
    "Result",
    "VerifyResult",
    "diff",
    "doctor",
    "inspect",
    "patch",
    "slim",
    "verify",
]


def verify(*paths: Path, **flags: Flag) -> VerifyResult:
    """Finds what would not load or launch. It is `ok` if no error is outside the baseline."""
    # A configuration may choose another format, which is meant for the command line.
    flags["format"] = flags.get("format") or "text"
    return run(VerifyResult, "verify", paths, flags)


def inspect(*paths: Path, **flags: Flag) -> Result:
    """Describes the GPUs, kernels and handles. It is `ok` if no part is damaged."""
    return run(Result, "inspect", paths, flags)


def diff(old: Path, new: Path, **flags: Flag) -> Result:
    """Compares two builds. It is `ok` if both can be read and no gate of `fail_on` fails."""
    return run(Result, "diff", [old, new], flags)


def patch(*paths: Path, **flags: Flag) -> Result:
    """Binds the handles, in place unless `output` is given. It is `ok` if nothing is refused."""
    return run(Result, "patch", paths, flags)


def slim(*paths: Path, **flags: Flag) -> Result:
    """Drops other GPUs' code or compresses the rest. It is `ok` if nothing is refused."""
    return run(Result, "slim", paths, flags)


def doctor(*paths: Path, **flags: Flag) -> Result:
    """Asks whether packages run on this machine's GPUs, or on `gpu`. It is `ok` if all do."""
    return run(Result, "doctor", paths, flags)
