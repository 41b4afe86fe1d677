"""Runs `parent(global int *out, int seed)` of a gfx900 code object, with all that it enqueues.

The OpenCL runtime launches it, and its device scheduler the children. `gfx9/` plays the GPU.
"""

import argparse
from pathlib import Path

import machine
import process
import rocr
from comgr import comgr
from gfx9.decode import Decoder, FaultError
from gfx9.dispatch import Packet, run
from opencl import OpenCL


def launch(file: Path, count: int, seed: int, *, drop_fills: bool) -> process.Report:
    decoder = Decoder(comgr)
    launched: list[int] = []
    image, fills = range(0), 0

    def report(outcome: process.Report) -> process.Report:
        return {"outcome": outcome, "fills": fills, "launched": launched}

    def report_fault(error: Exception) -> process.Report:
        if not isinstance(error, FaultError):
            raise error
        return report({"Fault": str(error)})

    def execute(address: int) -> None:
        try:
            packet = Packet.at(address)
            if packet.kernel_object in image:
                launched.append(packet.kernel_object - image.start)
            run(decoder, packet)
        except Exception as error:
            # The main thread waits for the kernel, so this one has to end the process.
            stop = error
            process.finish(lambda: report_fault(stop))

    with machine.executing(execute):
        opencl = OpenCL()
        queue = opencl.create_queues()
        before = rocr.segments()
        with machine.watching(drop_fills=drop_fills) as activity:
            kernels = opencl.build(opencl.program_from_binary(file.read_bytes()))
        image, fills = rocr.loaded_since(before), len(activity.fills)
        parent = next(kernel for kernel in kernels if opencl.name(kernel) == "parent")
        return report({"Results": opencl.run(queue, parent, count, seed)})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--results", type=int, required=True, help="the length of `out`")
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--drop-fills", action="store_true")
    options = parser.parse_args()
    process.limit(cpu_seconds=60)
    machine.plug_in("gfx900")
    process.finish(
        lambda: launch(options.file, options.results, options.seed, drop_fills=options.drop_fills)
    )
