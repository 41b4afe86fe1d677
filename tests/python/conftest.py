"""These tests need the wheel installed in a virtual environment, as `.ci/try-release` has it."""

import shutil
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]


@pytest.fixture(autouse=True)
def samples(tmp_path, monkeypatch):
    """Each test runs in a folder of its own, with copies of the samples."""
    for name in ["enqueue.hsaco", "none.hsaco", "demo-1.0.hipfb", "demo-1.1.hipfb", "libhost.so"]:
        shutil.copy(PROJECT / "testdata" / name, tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def recipe():
    """Gives the first code block under a heading of the manual."""

    def find(page, heading):
        section = (PROJECT / "docs" / page).read_text().split(f"\n## {heading}\n")[1]
        return section.split("```")[1].split("\n", 1)[1]

    return find
