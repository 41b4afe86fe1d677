"""Turns machine code into mnemonics and operands, with comgr's disassembler."""

import ctypes as c
import re
from typing import NamedTuple

from gfx9.arithmetic import to_bits

# Where flat addresses reach LDS and scratch, as the fake driver tells ROCr.
SHARED_APERTURE, PRIVATE_APERTURE = 1 << 48, 2 << 48


class FaultError(Exception):
    """The kernel did what a GPU would fault on."""


class Register(NamedTuple):
    file: str
    first: int
    words: int


Operand = Register | int
VCC, EXEC = Register("s", 106, 2), Register("s", 126, 2)
NAMED: dict[str, Operand] = {
    "flat_scratch_lo": Register("s", 102, 1),
    "flat_scratch_hi": Register("s", 103, 1),
    "vcc": VCC,
    "vcc_lo": Register("s", 106, 1),
    "vcc_hi": Register("s", 107, 1),
    "m0": Register("s", 124, 1),
    "exec": EXEC,
    "exec_lo": Register("s", 126, 1),
    "exec_hi": Register("s", 127, 1),
    "off": 0,
    "src_shared_base": SHARED_APERTURE,
    "src_private_base": PRIVATE_APERTURE,
}
KNOWN_MODIFIERS = {"offset", "offset0", "offset1", "glc", "slc", "offen"}


class Instruction(NamedTuple):
    size: int
    name: str
    operands: list[Operand]
    # Such as `offset:4`. A flag such as `glc` has the value 1.
    modifiers: dict[str, int]


def parse_operand(text: str) -> Operand:
    if text in NAMED:
        return NAMED[text]
    if register := re.fullmatch(r"([sv])\[?(\d+)(?::(\d+)\])?", text):
        file, first, last = register.groups()
        return Register(file, int(first), int(last or first) - int(first) + 1)
    return to_bits(float(text)) if "." in text else int(text, 0)


def parse(size: int, text: str) -> Instruction:
    # What an instruction waits for means nothing here, and `lit(1)` is just 1.
    name, *words = re.sub(r"(\w+cnt|sendmsg)\(.*?\)|lit\(|[,)]", " ", text).split()
    operands, modifiers = [], {}
    for word in words:
        key, _, value = word.partition(":")
        if key in KNOWN_MODIFIERS:
            modifiers[key] = int(value or "1", 0)
        else:
            operands.append(parse_operand(word))
    return Instruction(size, re.sub("_e(32|64)$", "", name), operands, modifiers)


class Decoder:
    def __init__(self, comgr: c.CDLL) -> None:
        self.comgr, self.info, self.text = comgr, c.c_uint64(), ""
        self.known: dict[int, Instruction] = {}
        self.callbacks = (
            c.CFUNCTYPE(c.c_uint64, c.c_uint64, c.c_void_p, c.c_uint64)(self.read_memory),
            c.CFUNCTYPE(None, c.c_char_p)(self.keep_text),
            c.CFUNCTYPE(None)(lambda: None),
        )
        isa = b"amdgcn-amd-amdhsa--gfx900"
        if comgr.amd_comgr_create_disassembly_info(isa, *self.callbacks, c.byref(self.info)):
            raise RuntimeError("comgr has no disassembler")

    @staticmethod
    def read_memory(address: int, buffer: int, size: int) -> int:
        c.memmove(buffer, address, size)
        return size

    def keep_text(self, text: bytes) -> None:
        self.text = text.decode()

    def at(self, address: int) -> Instruction:
        if address not in self.known:
            size, disassemble = c.c_uint64(), self.comgr.amd_comgr_disassemble_instruction
            if disassemble(self.info, c.c_uint64(address), None, c.byref(size)):
                raise FaultError(f"no instruction at {address:#x}")
            self.known[address] = parse(size.value, self.text)
        return self.known[address]
