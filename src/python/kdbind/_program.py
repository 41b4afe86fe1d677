"""Finds the program and runs it."""

from __future__ import annotations

import json
import os
import pathlib
import shutil
import site
import subprocess
import sys
import sysconfig
import tempfile
from importlib import metadata
from typing import Iterable, Mapping, TypeVar

from ._arguments import Flag, Path, words
from ._results import Error, Result

AnyResult = TypeVar("AnyResult", bound=Result)


def find_program() -> str:
    """Prefers the program that was installed with this package, whose folder may not be in PATH."""
    packages = pathlib.Path(__file__).parent.parent
    # `pip install --target` puts it here, and records another place.
    folders = [packages / "bin"]
    for distribution in metadata.distributions(name="kdbind", path=[str(packages)]):
        for file in distribution.files or []:
            if file.name == "kdbind":
                folders.append(packages / file.parent)
    folders.append(pathlib.Path(sysconfig.get_path("scripts")))
    search_path = os.pathsep.join([*map(str, folders), *os.get_exec_path()])
    program = shutil.which("kdbind", path=search_path)
    if program is None:
        raise Error("kdbind: error: the program is missing. Install the kdbind wheel again.")
    return program


def environment() -> dict[str, str]:
    """Tells `doctor` where this Python's packages are, unless another environment is active."""
    variables = dict(os.environ)
    if sys.prefix != sys.base_prefix:
        variables.setdefault("VIRTUAL_ENV", sys.prefix)
    elif pathlib.Path(sys.prefix, "conda-meta").is_dir():
        variables.setdefault("CONDA_PREFIX", sys.prefix)
    else:
        user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
        variables["KDBIND_SITE_PACKAGES"] = os.pathsep.join([*user, *site.getsitepackages()])
    return variables


def run(
    kind: type[AnyResult], command: str, paths: Iterable[Path], flags: Mapping[str, Flag]
) -> AnyResult:
    arguments = words(paths, flags)
    try:
        with tempfile.NamedTemporaryFile(prefix="kdbind-") as json_copy:
            process = subprocess.run(
                [find_program(), command, f"--json-copy={json_copy.name}", *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="backslashreplace",
                env={**environment(), "NO_COLOR": "1"},
            )
            report = json_copy.read()
    except OSError as error:
        raise Error(f"kdbind: error: the program cannot be run: {error}") from error

    if process.returncode == 2:
        raise Error(process.stderr.rstrip())
    if process.returncode not in (0, 1) or (not report and process.returncode == 0):
        ending = f"kdbind: error: it ended with status {process.returncode} and no verdict."
        raise Error(process.stderr + ending)

    result = kind((process.stdout + process.stderr).rstrip())
    result.ok = process.returncode == 0
    result.json = json.loads(report) if report else {}
    result.stdout = process.stdout
    return result
