"""build.py SOURCE LIBRARY: builds OpenCL C for gfx900 with the runtime's own compiler.

It then gives the program to `void use_program(cl_program)` in LIBRARY.
"""

import ctypes as c
import sys
from pathlib import Path

import machine
import process
from opencl import OpenCL


def build(source: Path, user: str) -> process.Report:
    opencl = OpenCL()
    program = opencl.program_from_source(source.read_bytes())
    with machine.watching(drop_fills=False) as activity:
        opencl.build(program, b"-cl-std=CL2.0")
    c.CDLL(user).use_program(program)
    return {"fills": activity.fills}


if __name__ == "__main__":
    process.limit(cpu_seconds=60)
    machine.plug_in("gfx900")
    process.finish(lambda: build(Path(sys.argv[1]), sys.argv[2]))
