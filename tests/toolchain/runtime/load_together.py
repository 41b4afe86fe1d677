"""load_together.py FILE...: loads gfx900 code objects into one executable, and lists its kernels.

It calls ROCr itself, since CLR makes an executable for each code object.
"""

import sys
from pathlib import Path

import machine
import process
import rocr

if __name__ == "__main__":
    files = [Path(name) for name in sys.argv[1:]]
    process.limit(cpu_seconds=10)
    machine.plug_in("gfx900")
    process.finish(lambda: {"kernels": rocr.kernel_symbols(rocr.load_executable(files))})
