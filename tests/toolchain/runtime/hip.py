"""AMD's HIP runtime, as far as it finds and loads the code of a kernel."""

import ctypes as c
from pathlib import Path

from process import RefusedError, library

HIP_FAT_MAGIC = 0x48495046


class FatBinary(c.Structure):
    _fields_ = (
        ("magic", c.c_uint32),
        ("version", c.c_uint32),
        ("bundle", c.c_char_p),
        ("unused", c.c_void_p),
    )


class Hip:
    """A process with one kernel, from a bundle or a host library."""

    def __init__(self, file: Path, kernel: str) -> None:
        self.library = library("libamdhip64.so.?")
        content = file.read_bytes()
        if content.startswith(b"\x7fELF"):
            self.function: object = c.CDLL(str(file.resolve()))[kernel]
        else:
            self.function = self.register(content, kernel.encode())
        self.call("hipInit", 0)

    def register(self, bundle: bytes, kernel: bytes) -> object:
        """Does what a host program's start-up code does. Any address can stand for the kernel."""
        self.fat_binary = FatBinary(HIP_FAT_MAGIC, 1, bundle)
        address = c.byref(self.fat_binary)
        register_binary = self.library["__hipRegisterFatBinary"]
        register_binary.restype = c.c_void_p
        module = c.c_void_p(register_binary(address))
        self.library["__hipRegisterFunction"](module, address, kernel, kernel, -1, *[None] * 5)
        return address

    def call(self, name: str, *arguments: object) -> None:
        if status := self.library[name](*arguments):
            self.library.hipGetErrorName.restype = c.c_char_p
            raise RefusedError(f"{name} returns {self.library.hipGetErrorName(status).decode()}")

    def load(self) -> None:
        """HIP puts off the load until the kernel is used."""
        self.call("hipFuncGetAttributes", c.create_string_buffer(256), self.function)
