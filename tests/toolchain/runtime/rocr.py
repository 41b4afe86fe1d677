"""ROCr, the HSA runtime under both OpenCL and HIP."""

import ctypes as c
from pathlib import Path

from process import RefusedError, library

HSA_EXTENSION_AMD_LOADER = 0x201
HSA_AGENT_INFO_DEVICE, HSA_DEVICE_TYPE_GPU = 17, 1
HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT = 1, 0
HSA_EXECUTABLE_SYMBOL_INFO_TYPE, HSA_SYMBOL_KIND_KERNEL = 0, 1
HSA_EXECUTABLE_SYMBOL_INFO_NAME = 2

Handle = c.c_uint64
hsa = library("libhsa-runtime64.so.1")


class SegmentDescriptor(c.Structure):
    _fields_ = (("origin", c.c_uint64 * 6), ("base", c.c_uint64), ("size", c.c_size_t))


def call(name: str, *arguments: object) -> None:
    if status := hsa[name](*arguments):
        text = c.c_char_p()
        hsa.hsa_status_string(status, c.byref(text))
        raise RefusedError(f"{name}: {(text.value or b'').decode()}")


def segments() -> dict[int, int]:
    """The address and size in GPU memory of everything that is loaded."""
    table, count = (c.c_uint64 * 2)(), c.c_size_t()
    size = c.c_size_t(c.sizeof(table))
    call("hsa_system_get_major_extension_table", HSA_EXTENSION_AMD_LOADER, 1, size, table)
    query_segment_descriptors = c.CFUNCTYPE(c.c_int, c.c_void_p, c.c_void_p)(table[1])
    query_segment_descriptors(None, c.byref(count))
    found = (SegmentDescriptor * count.value)()
    query_segment_descriptors(found, c.byref(count))
    return {segment.base: segment.size for segment in found}


def loaded_since(before: dict[int, int]) -> range:
    """The addresses of what was loaded after `segments` gave `before`."""
    new = {base: size for base, size in segments().items() if base not in before}
    if not new:
        raise RefusedError("nothing was loaded")
    return range(min(new), max(new) + new[max(new)])


def find_gpu() -> Handle:
    gpu = Handle()

    def visit(agent: int, _: int) -> int:
        kind = c.c_int()
        call("hsa_agent_get_info", Handle(agent), HSA_AGENT_INFO_DEVICE, c.byref(kind))
        if kind.value == HSA_DEVICE_TYPE_GPU:
            gpu.value = agent
        return 0

    call("hsa_iterate_agents", c.CFUNCTYPE(c.c_int, Handle, c.c_void_p)(visit), None)
    return gpu


def load_executable(files: list[Path]) -> Handle:
    call("hsa_init")
    gpu, executable = find_gpu(), Handle()
    rounding = HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT
    call("hsa_executable_create_alt", HSA_PROFILE_FULL, rounding, None, c.byref(executable))
    # ROCr reads them until the executable is frozen.
    contents = [file.read_bytes() for file in files]
    for content in contents:
        reader, size = Handle(), c.c_size_t(len(content))
        call("hsa_code_object_reader_create_from_memory", content, size, c.byref(reader))
        call("hsa_executable_load_agent_code_object", executable, gpu, reader, None, None)
    call("hsa_executable_freeze", executable, None)
    return executable


def kernel_symbols(executable: Handle) -> list[str]:
    names = []

    def visit(_executable: int, symbol: int, _: int) -> int:
        kind, name = c.c_int(), c.create_string_buffer(1 << 16)
        get_info = "hsa_executable_symbol_get_info"
        call(get_info, Handle(symbol), HSA_EXECUTABLE_SYMBOL_INFO_TYPE, c.byref(kind))
        call(get_info, Handle(symbol), HSA_EXECUTABLE_SYMBOL_INFO_NAME, name)
        if kind.value == HSA_SYMBOL_KIND_KERNEL:
            names.append(name.value.decode())
        return 0

    visitor = c.CFUNCTYPE(c.c_int, Handle, Handle, c.c_void_p)(visit)
    call("hsa_executable_iterate_symbols", executable, visitor, None)
    return sorted(names)
