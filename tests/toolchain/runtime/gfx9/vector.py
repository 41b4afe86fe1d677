"""The v_ instructions: arithmetic in each active lane."""

from gfx9.arithmetic import COMPARE, WORD, compute, narrow
from gfx9.decode import Instruction, Register
from gfx9.wave import Wave

# The last source of these has one bit for each lane.
TAKES_MASK = ("cndmask", "addc", "subb", "subbrev")


def compare(wave: Wave, instruction: Instruction, test: str, kind: str) -> None:
    target, *sources = instruction.operands
    mask = 0
    for lane in wave.active_lanes():
        left, right = (narrow(wave.get(source, lane), kind) for source in sources)
        mask |= COMPARE[test](left, right) << lane
    wave.put(target, mask)


def result_in_lane(name: str, values: list[int], lane: int) -> int:
    match name.split("_")[1:]:
        case ["cndmask", _]:
            return values[values[2]]
        case ["mbcnt", half, *_]:
            lower_lanes = ((1 << lane) - 1) >> (32 if half == "hi" else 0)
            return (values[0] & lower_lanes & WORD).bit_count() + values[1]
        case _:
            return compute(name, values)


def calculate(wave: Wave, instruction: Instruction) -> None:
    name, verb = instruction.name, instruction.name.split("_")[1]
    target, *sources = instruction.operands
    assert isinstance(target, Register)
    carry_target = sources.pop(0) if "_co_" in name or name == "v_mad_u64_u32" else None
    mask = wave.get(sources.pop()) if verb in TAKES_MASK else None
    if verb == "mac":
        sources.append(target)
    carries = 0
    for lane in wave.active_lanes():
        values = [wave.get(source, lane) for source in sources]
        if mask is not None:
            values.append((mask >> lane) & 1)
        result = result_in_lane(name, values, lane)
        wave.put(target, result, lane)
        carries |= (result >> (32 * target.words) != 0) << lane
    if carry_target is not None:
        wave.put(carry_target, carries)


def execute(wave: Wave, instruction: Instruction) -> None:
    match instruction.name.split("_")[1:]:
        case ["readfirstlane", _]:
            target, source = instruction.operands
            wave.put(target, wave.get(source, min(wave.active_lanes(), default=0)))
        case ["cmp", test, kind]:
            compare(wave, instruction, test, kind)
        case _:
            calculate(wave, instruction)
