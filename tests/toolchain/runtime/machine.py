"""Sets up the fake driver in `driver/`, and listens to it."""

import ctypes as c
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

DOORBELL_TYPE_2, SRAM_ECC = 2 << 12, 1 << 26
# With this capability, pinned memory keeps its address.
SVM_API = 1 << 27

driver = c.CDLL(None)


def gpu_properties(target: str, node: int) -> str:
    name, *features = target.split(":")
    major, minor, step = int(name[3:-2]), int(name[-2], 16), int(name[-1], 16)
    return f"""
        gfx_target_version {major * 10000 + minor * 100 + step}
        capability {DOORBELL_TYPE_2 | SVM_API | (SRAM_ECC if "sramecc+" in features else 0)}
        wave_front_size {64 if major < 10 else 32}
        simd_count 8 simd_per_cu 4 cu_per_simd_array 2 array_count 1 simd_arrays_per_engine 1
        max_waves_per_simd 8 max_slots_scratch_cu 32 lds_size_in_kb 64 num_xcc 1 num_cp_queues 24
        caches_count 1 mem_banks_count 1 io_links_count 1 vendor_id 4098 device_id 1
        drm_render_minor {127 + node} location_id {node << 8}
        max_engine_clk_fcompute 1000 fw_version 1000"""


def plug_in(target: str) -> None:
    """Describes one GPU, such as gfx90a:xnack+, and asks for its mode."""
    describe([target])
    os.environ["HSA_XNACK"] = "1" if "xnack+" in target else "0"


def describe(targets: list[str]) -> None:
    """Describes one CPU and some GPUs, as the driver does in sysfs."""
    files = {
        "generation_id": "1",
        "system_properties": "platform_oem 0",
        "nodes/0/properties": f"cpu_cores_count 1 mem_banks_count 1 io_links_count {len(targets)}",
    }
    link = "type 2 node_from {} node_to {} weight 20 flags 1"
    for node, target in enumerate(targets, start=1):
        files[f"nodes/{node}/properties"] = gpu_properties(target, node).strip()
        files[f"nodes/{node}/caches/0/properties"] = "level 1 size 16 cache_line_size 64 type 9"
        files[f"nodes/{node}/io_links/0/properties"] = link.format(node, 0)
        files[f"nodes/0/io_links/{node - 1}/properties"] = link.format(0, node)
    for node in range(len(targets) + 1):
        memory = f"heap_type {min(node, 1)} size_in_bytes {8 << 30} width 64 mem_clk_max 1000"
        files[f"nodes/{node}/gpu_id"] = str(node)
        files[f"nodes/{node}/mem_banks/0/properties"] = memory
    for name, text in files.items():
        path = Path("topology", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    variable("gpus").value = len(targets)


def variable(name: str) -> c.c_uint64:
    return c.c_uint64.in_dll(driver, f"fake_{name}")


@contextmanager
def hooked(name: str, callback: "c._CFunctionType") -> Iterator[None]:
    variable(name).value = c.cast(callback, c.c_void_p).value or 0
    try:
        yield
    finally:
        variable(name).value = 0


@contextmanager
def executing(run: Callable[[int], None]) -> Iterator[None]:
    """Gives `run` the address of each dispatch packet, on the command processor's thread."""
    with hooked("on_dispatch", c.CFUNCTYPE(None, c.c_uint64)(run)):
        yield


@dataclass
class Activity:
    """What the runtime did while it loaded a program."""

    # Each symbol that CLR asked ROCr for, with its address, or 0.
    lookups: list[tuple[str, int]] = field(default_factory=list)
    # For each copy to the GPU, the symbol that CLR had just asked for.
    fills: list[str] = field(default_factory=list)
    dispatches: int = 0
    ioctls: int = 0


@contextmanager
def watching(*, drop_fills: bool) -> Iterator[Activity]:
    """With `drop_fills`, CLR's copies are lost, as if it had no special case for handles."""
    activity = Activity()

    def on_lookup(name: bytes, address: int) -> None:
        activity.lookups.append((name.decode(errors="replace"), address))

    def on_copy() -> bool:
        activity.fills.append(activity.lookups[-1][0] if activity.lookups else "")
        return not drop_fills

    dispatches, ioctls = variable("dispatches").value, variable("ioctls").value
    with (
        hooked("on_lookup", c.CFUNCTYPE(None, c.c_char_p, c.c_uint64)(on_lookup)),
        hooked("on_copy", c.CFUNCTYPE(c.c_bool)(on_copy)),
    ):
        yield activity
    activity.dispatches = variable("dispatches").value - dispatches
    activity.ioctls = variable("ioctls").value - ioctls
