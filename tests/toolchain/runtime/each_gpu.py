"""Opens a host library as a program would, and reports on which of HIP's GPUs its kernel loads."""

import argparse
import ctypes as c
from pathlib import Path

import machine
import process
from hip import Hip


def loads_on(hip: Hip, device: int) -> bool:
    try:
        hip.call("hipSetDevice", device)
        hip.load()
    except process.RefusedError:
        return False
    return True


def try_each(file: Path, kernel: str) -> process.Report:
    try:
        hip = Hip(file, kernel)
    except OSError as error:
        raise process.RefusedError(f"dlopen says {error}") from error
    count = c.c_int()
    hip.call("hipGetDeviceCount", c.byref(count))
    return {"loads": [loads_on(hip, device) for device in range(count.value)]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("kernel")
    parser.add_argument("gpus", nargs="+")
    options = parser.parse_args()
    process.limit(cpu_seconds=20)
    machine.describe(options.gpus)
    process.finish(lambda: try_each(options.file, options.kernel))
