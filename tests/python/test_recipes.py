"""The manual's recipes for Python, as they are written."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from cibuildwheel.options import CommandLineArguments, Options
from cibuildwheel.util.helpers import prepare_command

WHEEL = "demo-1.0-py3-none-linux_x86_64.whl"


def run(*line):
    return subprocess.run(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def write_wheel(folder, fat_binary):
    """Its library has the sample's device code."""
    Path("code.s").write_text(f'.section .hip_fatbin,"a"\n.p2align 12\n.incbin "{fat_binary}"\n')
    subprocess.run(["cc", "-shared", "-Wl,-z,noexecstack", "code.s", "-o", "lib.so"], check=True)
    Path(folder).mkdir()
    with zipfile.ZipFile(Path(folder, WHEEL), "w") as wheel:
        wheel.write("lib.so", "demo/libdemo.so")
        for name, text in [
            ("METADATA", "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n"),
            ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-linux_x86_64\n"),
            ("RECORD", "demo/libdemo.so,,\n"),
        ]:
            wheel.writestr(f"demo-1.0.dist-info/{name}", text)


# Only the first of these has code for gfx1100.
BUILDS = pytest.mark.parametrize(("build", "code"), [("demo-1.0.hipfb", 0), ("demo-1.1.hipfb", 1)])


@BUILDS
def test_the_pytest_recipe_fails_with_the_whole_report(recipe, build, code):
    write_wheel("dist", build)
    Path("test_gpu_code.py").write_text(recipe("guides/ci.md", "pytest"))
    ran = run(sys.executable, "-m", "pytest", "--tb=short", "test_gpu_code.py")
    assert ran.returncode == code, ran.stdout
    for line in ["no code that runs on gfx1100", "cure: Add the GPU", "1 error, 0 warnings"]:
        assert (line in ran.stdout) == (code == 1)


@BUILDS
def test_the_cibuildwheel_recipe_checks_the_repaired_wheel(recipe, build, code):
    """cibuildwheel reads the settings. Its command then runs as it would in a container."""
    write_wheel("built", build)
    Path("pyproject.toml").write_text(recipe("guides/ci.md", "cibuildwheel"))
    options = Options("linux", CommandLineArguments.defaults(), env={}).build_options(None)
    command = prepare_command(options.repair_command, wheel=f"built/{WHEEL}", dest_dir="repaired")
    Path("repaired").mkdir()
    ran = run("sh", "-c", command)
    assert ran.returncode == code, ran.stdout
    assert "manylinux" in next(Path("repaired").iterdir()).name
    assert ("error[target-missing]" in ran.stdout) == (code == 1)


def test_the_example_of_the_reference_runs(recipe, capsys):
    exec(recipe("reference/python.md", "An example"))
    assert capsys.readouterr().out == "target-missing demo-1.1.hipfb:bundle 1\n"
