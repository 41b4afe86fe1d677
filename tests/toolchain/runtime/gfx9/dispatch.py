"""Runs a dispatch packet. Waves run one after another, so no barrier can span two."""

import ctypes as c
import itertools
import struct
from collections.abc import Iterator
from typing import NamedTuple, Self

from gfx9 import access, scalar, vector
from gfx9.decode import EXEC, Decoder, FaultError, Register
from gfx9.wave import LANES, Wave

NO_EFFECT = {"s_waitcnt", "s_nop", "s_sleep", "s_sendmsg", "s_barrier", "buffer_wbinvl1_vol"}
UNITS = {"s": scalar.execute, "v": vector.execute}
ENABLE_SGPR_WORKGROUP_ID_X = 1 << 7


class Packet(NamedTuple):
    address: int
    group: tuple[int, ...]
    grid: tuple[int, ...]
    private_size: int
    group_size: int
    kernel_object: int
    kernarg: int

    @classmethod
    def at(cls, address: int) -> Self:
        fields = struct.unpack("<4x3H2x5I2Q", c.string_at(address, 48))
        return cls(address, fields[:3], fields[3:6], *fields[6:])


class Descriptor(NamedTuple):
    entry_offset: int
    compute_pgm_rsrc2: int
    kernel_code_properties: int

    @classmethod
    def at(cls, address: int) -> Self:
        return cls(*struct.unpack("<16xq28xIH6x", c.string_at(address, 64)))


def set_up_scalars(wave: Wave, packet: Packet, kernel: Descriptor, group_id: list[int]) -> None:
    """Puts the values that the descriptor enables into the first registers."""
    user = [
        (4, 0),  # private segment buffer
        (2, packet.address),
        (2, 0),  # queue
        (2, packet.kernarg),
        (2, 0),  # dispatch id
        (2, 0),  # flat scratch
        (1, packet.private_size),
    ]
    enabled = [row for bit, row in enumerate(user) if kernel.kernel_code_properties & (1 << bit)]
    for axis, number in enumerate(group_id):
        if kernel.compute_pgm_rsrc2 & (ENABLE_SGPR_WORKGROUP_ID_X << axis):
            enabled.append((1, number))
    first = 0
    for words, value in enabled:
        wave.put(Register("s", first, words), value)
        first += words


def waves(packet: Packet) -> Iterator[Wave]:
    kernel = Descriptor.at(packet.kernel_object)
    group, grid, axes = packet.group, packet.grid, range(3)
    for corner in itertools.product(*(range(0, grid[axis], group[axis]) for axis in axes)):
        width, height, depth = (min(group[axis], grid[axis] - corner[axis]) for axis in axes)
        items = [(x, y, z) for z in range(depth) for y in range(height) for x in range(width)]
        shared = bytearray(packet.group_size)
        for first in range(0, len(items), LANES):
            wave = Wave(packet.kernel_object + kernel.entry_offset, packet.private_size, shared)
            set_up_scalars(wave, packet, kernel, [corner[axis] // group[axis] for axis in axes])
            lanes = items[first : first + LANES]
            for lane, item in enumerate(lanes):
                wave.vectors[lane][:3] = item
            wave.put(EXEC, (1 << len(lanes)) - 1)
            yield wave


def run(decoder: Decoder, packet: Packet) -> None:
    if not packet.kernel_object:
        raise FaultError("a packet has a null kernel object")
    for wave in waves(packet):
        while (instruction := decoder.at(wave.pc)).name != "s_endpgm":
            wave.pc += instruction.size
            if instruction.name in NO_EFFECT:
                continue
            try:
                UNITS.get(instruction.name.split("_")[0], access.execute)(wave, instruction)
            except (LookupError, TypeError, ValueError) as error:
                raise NotImplementedError(instruction) from error
