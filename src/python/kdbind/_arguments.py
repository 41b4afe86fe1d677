"""Turns the arguments of a function into the words of a command line."""

from __future__ import annotations

import os
from typing import Iterable, Mapping, Union

from ._results import Error

Path = Union[str, bytes, "os.PathLike[str]", "os.PathLike[bytes]"]
Value = Union[Path, int, float]
Flag = Union[Value, Iterable[Value], Mapping[str, str], bool, None]

FLAGS_THAT_NAME_FILES: frozenset[str] = frozenset({"against", "baseline", "config", "output"})


def words(paths: Iterable[Path], flags: Mapping[str, Flag]) -> list[str]:
    """Each value is joined to its flag, and the paths follow `--`, so none is taken for a flag."""
    result = []
    for name, value in flags.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            result.append(flag)
        elif value is not False and value is not None:
            for item in items(value):
                result.append(f"{flag}={text_of(name, item)}")
    result.append("--")
    for path in paths:
        result.append(file_name(path))
    return result


def items(value: Value | Iterable[Value] | Mapping[str, str]) -> list[Value]:
    """Gives one value for each time that the flag is to be repeated."""
    if isinstance(value, (str, bytes, os.PathLike, int, float)):
        return [value]
    if isinstance(value, Mapping):
        return [f"{key}={item}" for key, item in value.items()]
    return list(value)


def text_of(name: str, value: Value) -> str:
    if name == "rocm" and value == 7.1:
        raise Error('as a number, rocm=7.1 is the same as 7.10. Write rocm="7.1" or rocm="7.10".')
    if isinstance(value, (int, float)):
        return str(value)
    if name in FLAGS_THAT_NAME_FILES:
        return file_name(value)
    return os.fsdecode(value)


def file_name(path: Path) -> str:
    """The program would take a plain `-` for its standard input or output."""
    name = os.fsdecode(path)
    return "./-" if name == "-" else name
