"""comgr, with which CLR reads a code object's metadata."""

import ctypes as c

from process import RefusedError, library

AMD_COMGR_DATA_KIND_EXECUTABLE = 8

Node = c.c_uint64
comgr = library("libamd_comgr.so.?")


def call(name: str, *arguments: object) -> None:
    if status := comgr[name](*arguments):
        raise RefusedError(f"{name} returns {status}")


def find(node: Node, *keys: str) -> Node | None:
    for key in keys:
        parent, node = node, Node()
        if comgr.amd_comgr_metadata_lookup(parent, key.encode(), c.byref(node)):
            return None
    return node


def text(node: Node | None) -> str:
    if node is None:
        return ""
    size = c.c_size_t()
    call("amd_comgr_get_metadata_string", node, c.byref(size), None)
    buffer = c.create_string_buffer(size.value)
    call("amd_comgr_get_metadata_string", node, c.byref(size), buffer)
    return buffer.value.decode(errors="replace")


def items(node: Node | None) -> list[Node]:
    if node is None:
        return []
    count = c.c_size_t()
    call("amd_comgr_get_metadata_list_size", node, c.byref(count))
    found = [Node() for _ in range(count.value)]
    for index, item in enumerate(found):
        call("amd_comgr_index_list_metadata", node, c.c_size_t(index), c.byref(item))
    return found


def segment_sizes(binary: bytes) -> dict[str, dict[str, int]]:
    """The private and group size of each kernel. OpenCL gives out only rounded ones."""
    data, root = c.c_uint64(), Node()
    call("amd_comgr_create_data", AMD_COMGR_DATA_KIND_EXECUTABLE, c.byref(data))
    call("amd_comgr_set_data", data, c.c_size_t(len(binary)), binary)
    call("amd_comgr_get_data_metadata", data, c.byref(root))
    sizes = {}
    for kernel in items(find(root, "amdhsa.kernels")):
        sizes[text(find(kernel, ".name"))] = {
            "private_size": int(text(find(kernel, ".private_segment_fixed_size")) or 0),
            "group_size": int(text(find(kernel, ".group_segment_fixed_size")) or 0),
        }
    for kernel in items(find(root, "Kernels")):  # Version 2
        sizes[text(find(kernel, "Name"))] = {
            "private_size": int(text(find(kernel, "CodeProps", "PrivateSegmentFixedSize")) or 0),
            "group_size": int(text(find(kernel, "CodeProps", "GroupSegmentFixedSize")) or 0),
        }
    return sizes
