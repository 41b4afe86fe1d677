"""The functions of the installed package."""

import json
import os
import pickle
import site
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

import kdbind


def program(*arguments):
    line = [sys.executable, "-m", "kdbind", *arguments]
    return subprocess.run(line, capture_output=True, text=True)


def test_the_package_is_installed_typed_and_needs_no_other():
    assert Path(kdbind.__file__).parent.parent.name == "site-packages"
    assert Path(kdbind.__file__).with_name("py.typed").exists()
    assert not metadata.requires("kdbind")


def test_the_module_runs_as_the_program_with_its_exit_codes():
    assert program("--version").stdout == f"kdbind {metadata.version('kdbind')}\n"
    for name, code in [("none.hsaco", 0), ("enqueue.hsaco", 1), ("missing", 2)]:
        assert program("verify", name).returncode == code


def test_the_program_of_the_wheel_wins_over_one_in_the_path(monkeypatch):
    Path("kdbind").write_text("#!/bin/sh\nexit 2\n")
    Path("kdbind").chmod(0o755)
    monkeypatch.setenv("PATH", os.getcwd())
    assert kdbind.verify("none.hsaco").ok


def test_a_failed_result_has_the_findings_and_both_reports_of_the_command(monkeypatch):
    command = ["verify", "demo-1.1.hipfb", "--expect-target=gfx1100", "--deny=register-spills"]
    text = program(*command).stdout
    report = json.loads(program(*command, "--format=json").stdout)

    monkeypatch.setenv("CLICOLOR_FORCE", "1")
    result = kdbind.verify("demo-1.1.hipfb", expect_target=["gfx1100"], deny="register-spills")
    assert result.ok is False
    assert not result
    assert str(result) == repr(result) == text.rstrip()
    assert result.json == report
    assert [(it.rule, it.severity, it.path) for it in result.findings] == [
        ("register-spills", "error", "demo-1.1.hipfb:bundle 1:gfx906"),
        ("target-missing", "error", "demo-1.1.hipfb:bundle 1"),
    ]
    assert "spills 38 VGPRs" in result.findings[0].message
    assert pickle.loads(pickle.dumps(result)).findings == result.findings


def test_patch_runs_once_and_reports_what_it_has_bound():
    original = Path("enqueue.hsaco").read_bytes()
    assert kdbind.patch("enqueue.hsaco", dry_run=True).ok
    assert kdbind.patch("enqueue.hsaco", output=Path("bound"), hide=None, dry_run=False).ok
    assert Path("enqueue.hsaco").read_bytes() == original
    assert kdbind.verify("bound", against="enqueue.hsaco").findings == []

    result = kdbind.patch("enqueue.hsaco")
    assert "bound 3 handles" in result
    assert result.json["objects"][0]["changed"] is True
    assert Path("enqueue.hsaco").read_bytes() == Path("bound").read_bytes()


def test_a_refusal_is_a_result_that_gives_its_cause():
    result = kdbind.patch("enqueue.hsaco", bind={"no_handle": "parent"})
    assert not result.ok
    assert "no_handle" in result


def test_inspect_diff_and_doctor_give_their_json_and_their_verdicts():
    summary = kdbind.inspect("demo-1.1.hipfb", summary=True).json["summary"]
    assert list(summary["targets"]) == ["gfx906", "gfx942"]
    worst = kdbind.inspect("demo-1.1.hipfb", sort="spills", top=1).json["objects"]
    assert [it["vgpr_spill_count"] for one in worst for it in one["kernels"]] == [38]

    assert kdbind.diff("demo-1.0.hipfb", "demo-1.1.hipfb").ok
    worse = kdbind.diff("demo-1.0.hipfb", "demo-1.1.hipfb", fail_on=("spills", "lds"))
    assert not worse.ok
    assert "Fails on spills" in worse
    assert worse.json["targets"]["removed"] == ["gfx1100"]

    assert kdbind.doctor("demo-1.0.hipfb", gpu="RX 7900 XTX", rocm=7.2).ok
    lacking = kdbind.doctor("demo-1.1.hipfb", gpu="gfx1100")
    assert not lacking.ok
    assert lacking.json["packages"][0]["verdict"] == "fails"


def test_slim_writes_only_where_it_is_told_to():
    result = kdbind.slim("demo-1.0.hipfb", target=["gfx1100"], compress=True, output="small")
    assert result.ok
    assert result.json["dropped"] == ["gfx906", "gfx942"]
    assert result.json["size_after"] == os.path.getsize("small")
    assert not kdbind.slim("demo-1.0.hipfb", target="gfx900", dry_run=True).ok
    with pytest.raises(kdbind.Error, match="--in-place"):
        kdbind.slim("demo-1.0.hipfb", compress=True)


def test_doctor_reads_the_environment_of_its_python_unless_another_is_active(monkeypatch):
    monkeypatch.setenv("ROCM_PATH", os.getcwd())
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    own = f"kdbind verify {sys.prefix}"
    assert own in kdbind.doctor(gpu="gfx906")
    assert own in program("doctor", "--gpu=gfx906").stdout

    os.mkdir("active")
    monkeypatch.setenv("VIRTUAL_ENV", "active")
    assert "kdbind verify active " in kdbind.doctor(gpu="gfx906")


def test_doctor_reads_a_conda_environment_that_is_not_active(monkeypatch):
    for folder in ["conda/conda-meta", "conda/lib"]:
        os.makedirs(folder)
    os.rename("demo-1.1.hipfb", "conda/lib/demo")
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    monkeypatch.setattr(sys, "prefix", "conda")
    monkeypatch.setattr(sys, "base_prefix", "conda")
    assert "conda/lib" in kdbind.doctor(gpu="gfx906").json["paths"]


def test_doctor_reads_the_packages_of_the_user_outside_any_environment(monkeypatch):
    os.mkdir("user")
    os.rename("demo-1.1.hipfb", "user/demo")
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    monkeypatch.setattr(sys, "base_prefix", sys.prefix)
    monkeypatch.setattr(site, "ENABLE_USER_SITE", True)
    monkeypatch.setattr(site, "USER_SITE", "user")
    assert "user" in kdbind.doctor(gpu="gfx906").json["paths"]


def test_a_damaged_build_fails_a_diff_without_a_report():
    Path("cut").write_bytes(Path("none.hsaco").read_bytes()[:500])
    result = kdbind.diff("none.hsaco", "cut")
    assert (result.ok, result.json) == (False, {})
    assert "cut" in result


@pytest.mark.parametrize("name", ["-", "--", "-v", "--allow=handle-unbound", "@a b;$(c)", "\udcff"])
def test_a_path_is_never_taken_for_a_flag(name):
    assert kdbind.patch("enqueue.hsaco", output=name, keep_metadata=True).ok
    assert kdbind.verify(name, against=name).ok
    os.replace("enqueue.hsaco", name)
    for path in [name, Path(name), os.fsencode(name)]:
        assert [it.rule for it in kdbind.verify(path).findings] == ["handle-unbound"] * 3


@pytest.mark.parametrize(
    ("paths", "flags", "cause"),
    [
        (["none.hsaco", "missing"], {}, "missing"),
        ([], {}, "<PATH>"),
        (["none.hsaco"], {"expect_targets": "gfx900"}, "--expect-targets"),
        (["none.hsaco"], {"deny": "no-such-rule"}, "no-such-rule"),
        (["none.hsaco"], {"rocm": 7.10}, 'rocm="7.10"'),
        (["none.hsaco"], {"help": True}, "no verdict"),
    ],
)
def test_a_job_that_cannot_be_done_raises(paths, flags, cause):
    with pytest.raises(kdbind.Error, match=cause):
        kdbind.verify(*paths, **flags)


def test_the_settings_of_pyproject_apply_but_not_its_format():
    Path("known").write_text(kdbind.verify("enqueue.hsaco", format="baseline").stdout)
    Path("pyproject.toml").write_text('[tool.kdbind]\nbaseline = "known"\nformat = "sarif"\n')
    result = kdbind.verify("enqueue.hsaco")
    assert result.ok, result
    assert [it.baseline for it in result.findings] == [True] * 3
    assert result.endswith("3 findings in the baseline")
