"""Loads a file, reports what the runtime did, and writes the GPU's memory to `memory`."""

import argparse
import ctypes as c
import os
from dataclasses import asdict
from pathlib import Path

import comgr
import machine
import process
import rocr
from hip import Hip
from opencl import OpenCL

# The runtime itself takes 140 MiB for its first queue.
LARGEST_BUFFER = 256 << 20


def load(file: Path, hip_kernel: str | None, *, drop_fills: bool, twice: bool) -> process.Report:
    runtime = Hip(file, hip_kernel) if hip_kernel else OpenCL()
    if twice:
        assert isinstance(runtime, OpenCL)
        runtime.build(runtime.program_from_binary(file.read_bytes()))
    machine.variable("largest_buffer").value = LARGEST_BUFFER
    before, kernels = rocr.segments(), []
    with machine.watching(drop_fills=drop_fills) as activity:
        if isinstance(runtime, Hip):
            runtime.load()
        else:
            built = runtime.build(runtime.program_from_binary(file.read_bytes()))
            sizes = comgr.segment_sizes(file.read_bytes())
            kernels = [{"name": name, **sizes[name]} for name in sorted(map(runtime.name, built))]
    image = rocr.loaded_since(before)
    # What kernels see, and not ROCr's copy on the host.
    Path("memory").write_bytes(c.string_at(image.start, len(image)))
    return {"base": image.start, "kernels": kernels, **asdict(activity)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--gpu", required=True)
    parser.add_argument("--hip", metavar="KERNEL", help="FILE is a bundle or a host library")
    parser.add_argument("--override", help="the value of HSA_OVERRIDE_GFX_VERSION")
    parser.add_argument("--drop-fills", action="store_true")
    parser.add_argument("--twice", action="store_true", help="report on the second load")
    options = parser.parse_args()
    process.limit(cpu_seconds=10)
    machine.plug_in(options.gpu)
    if options.override:
        os.environ["HSA_OVERRIDE_GFX_VERSION"] = options.override
    process.finish(
        lambda: load(options.file, options.hip, drop_fills=options.drop_fills, twice=options.twice)
    )
