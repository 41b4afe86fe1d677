"""The loads, stores and atomics of each lane: flat_, global_, buffer_ and ds_."""

import operator
from collections.abc import Callable

from gfx9.arithmetic import WORD
from gfx9.decode import PRIVATE_APERTURE, SHARED_APERTURE, Instruction, Operand, Register
from gfx9.wave import LANES, Wave

WIDTH = {"ubyte": 1, "byte": 1, "ushort": 2, "short": 2, "dword": 4, "b32": 4, "b64": 8}
WIDTH |= {f"dwordx{count}": 4 * count for count in (2, 3, 4, 8, 16)}
ATOMIC: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "and": operator.and_,
    "or": operator.or_,
    "swap": lambda _, new: new,
}


def base_address(wave: Wave, space: str, operands: list[Operand], lane: int) -> int:
    parts = [wave.get(operand, lane) for operand in operands]
    match space:
        case "flat" | "global":
            return sum(parts)
        case "ds":
            return SHARED_APERTURE + parts[0]
        case "buffer":
            # The only buffer is scratch, whose scalar offset counts the bytes of a whole wave.
            lane_offset, _resource, wave_offset = parts
            return PRIVATE_APERTURE + ((lane_offset + wave_offset // LANES) & WORD)
    raise NotImplementedError(space)


def cells(
    wave: Wave, instruction: Instruction, address: list[Operand], size: int, offset: int = 0
) -> list[tuple[int, memoryview]]:
    """Each active lane, with the bytes that it addresses."""
    space = instruction.name.split("_")[0]
    offset += instruction.modifiers.get("offset", 0)
    return [
        (lane, wave.memory(base_address(wave, space, address, lane) + offset, size, lane))
        for lane in wave.active_lanes()
    ]


def pair_of_cells(
    wave: Wave, instruction: Instruction, address: Operand, size: int
) -> list[list[tuple[int, memoryview]]]:
    """For ds_read2 and ds_write2, whose two offsets count elements."""
    offsets = (instruction.modifiers.get(name, 0) * size for name in ("offset0", "offset1"))
    return [cells(wave, instruction, [address], size, offset) for offset in offsets]


def write(cell: memoryview, value: int) -> None:
    cell[:] = (value % (1 << (8 * len(cell)))).to_bytes(len(cell), "little")


def load(wave: Wave, target: Operand, sources: list[tuple[int, memoryview]]) -> None:
    for lane, cell in sources:
        wave.put(target, int.from_bytes(cell, "little"), lane)


def store(wave: Wave, source: Operand, targets: list[tuple[int, memoryview]]) -> None:
    for lane, cell in targets:
        write(cell, wave.get(source, lane))


def update(wave: Wave, instruction: Instruction, verb: str, size: int) -> None:
    operands = list(instruction.operands)
    target = operands.pop(0) if "glc" in instruction.modifiers else None
    source = operands.pop(1)
    for lane, cell in cells(wave, instruction, operands, size):
        old, data = int.from_bytes(cell, "little"), wave.get(source, lane)
        if verb != "cmpswap":
            write(cell, ATOMIC[verb](old, data))
        elif old == data >> (8 * size):
            write(cell, data)
        if target is not None:
            wave.put(target, old, lane)


def execute(wave: Wave, instruction: Instruction) -> None:
    first, *rest = instruction.operands
    match instruction.name.split("_"):
        case [_, "load" | "read", width]:
            load(wave, first, cells(wave, instruction, rest, WIDTH[width]))
        case ["buffer", "store", width]:
            store(wave, first, cells(wave, instruction, rest, WIDTH[width]))
        case [_, "store" | "write", width]:
            store(wave, rest[0], cells(wave, instruction, [first, *rest[1:]], WIDTH[width]))
        case ["ds", "read2", width] if isinstance(first, Register):
            words = first.words // 2
            for n, half in enumerate(pair_of_cells(wave, instruction, rest[0], WIDTH[width])):
                load(wave, Register("v", first.first + n * words, words), half)
        case ["ds", "write2", width]:
            for n, half in enumerate(pair_of_cells(wave, instruction, first, WIDTH[width])):
                store(wave, rest[n], half)
        case ["flat" | "global", "atomic", verb]:
            update(wave, instruction, verb, 4)
        case ["flat" | "global", "atomic", verb, "x2"]:
            update(wave, instruction, verb, 8)
        case _:
            raise NotImplementedError(instruction.name)
