"""What the functions return and raise."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any


class Error(Exception):
    """The job could not be done, as when the program exits with 2. The text says why."""


# It is a `str` because pytest shows a string in full as the message of an assertion, and cuts any
# other object to 240 characters.
class Result(str):
    """The outcome of one command. As a string, it is all that the command has printed."""

    ok: bool
    """Whether the program has exited with 0. The result is true exactly if this is."""

    json: dict[str, Any]
    """The report, as `--format json` gives it. It is empty if `diff` could not read a build."""

    stdout: str
    """The report alone, in the `format` that was asked for."""

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True)
class Finding:
    """One case of a rule."""

    rule: str
    severity: str
    """It is `"error"` or `"warning"`."""
    path: str
    """The file, and the place in it."""
    message: str
    cure: str
    baseline: bool
    """The baseline has this finding, so it fails nothing."""


class VerifyResult(Result):
    """The outcome of `verify`."""

    @cached_property
    def findings(self) -> list[Finding]:
        """All findings, in the order of the report."""
        findings = []
        for code_object in self.json["objects"]:
            for found in code_object["findings"]:
                finding = Finding(
                    rule=found["rule"],
                    severity=found["severity"],
                    path=code_object["path"],
                    message=found["message"],
                    cure=found["cure"],
                    baseline=found.get("baseline", False),
                )
                findings.append(finding)
        return findings
