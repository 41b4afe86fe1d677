"""The registers and memory of one wave."""

import ctypes as c

from gfx9.arithmetic import WORD
from gfx9.decode import EXEC, PRIVATE_APERTURE, SHARED_APERTURE, FaultError, Operand, Register

LANES = 64


def within(name: str, segment: bytearray, offset: int, size: int) -> memoryview:
    if offset + size > len(segment):
        raise FaultError(f"an access is past the {len(segment)} bytes of {name} memory")
    return memoryview(segment)[offset : offset + size]


class Wave:
    def __init__(self, pc: int, private_size: int, shared: bytearray) -> None:
        self.pc, self.scc, self.shared = pc, False, shared
        self.scalars = [0] * 128
        self.vectors = [[0] * 256 for _ in range(LANES)]
        self.private = [bytearray(private_size) for _ in range(LANES)]

    def file(self, register: Register, lane: int) -> list[int]:
        return self.scalars if register.file == "s" else self.vectors[lane]

    def get(self, source: Operand, lane: int = 0) -> int:
        if isinstance(source, int):
            return source
        file = self.file(source, lane)
        return sum(file[source.first + i] << (32 * i) for i in range(source.words))

    def put(self, target: Operand, value: int, lane: int = 0) -> None:
        assert isinstance(target, Register)
        file = self.file(target, lane)
        for i in range(target.words):
            file[target.first + i] = (value >> (32 * i)) & WORD

    def active_lanes(self) -> list[int]:
        mask = self.get(EXEC)
        return [lane for lane in range(mask.bit_length()) if (mask >> lane) & 1]

    def memory(self, address: int, size: int, lane: int = 0) -> memoryview:
        """The bytes at a flat address."""
        aperture, offset = address & ~WORD, address & WORD
        if aperture == SHARED_APERTURE:
            return within("group", self.shared, offset, size)
        if aperture == PRIVATE_APERTURE:
            return within("private", self.private[lane], offset, size)
        if not 1 << 16 <= address < 1 << 47:
            raise FaultError(f"an access to address {address:#x}")
        return memoryview((c.c_char * size).from_address(address)).cast("B")
