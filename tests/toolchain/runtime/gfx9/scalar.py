"""The s_ instructions: control flow, and arithmetic that a whole wave shares."""

from gfx9.access import WIDTH
from gfx9.arithmetic import COMPARE, INTEGER, compute, narrow
from gfx9.decode import EXEC, VCC, FaultError, Instruction
from gfx9.wave import Wave


def holds(wave: Wave, condition: str) -> bool:
    return {
        "scc0": not wave.scc,
        "scc1": wave.scc,
        "vccz": wave.get(VCC) == 0,
        "vccnz": wave.get(VCC) != 0,
        "execz": wave.get(EXEC) == 0,
        "execnz": wave.get(EXEC) != 0,
    }[condition]


def calculate(wave: Wave, instruction: Instruction) -> None:
    _, verb, *_, kind = instruction.name.split("_")
    target = instruction.operands[0]
    sources = [wave.get(source) for source in instruction.operands[1:]]
    if verb == "bfe":  # The offset and the width share an operand.
        sources.append(sources[1] >> 16)
    if verb in ("addc", "subb"):
        sources.append(wave.scc)
    result = compute(instruction.name, sources)
    wave.put(target, result)
    if verb in ("add", "sub", "addc", "subb", "lshl2"):
        wave.scc = result != narrow(result, kind)
    elif verb in ("min", "max"):
        wave.scc = result != narrow(sources[1], kind)
    elif verb not in ("mov", "mul", "ff1"):
        wave.scc = wave.get(target) != 0


def execute(wave: Wave, instruction: Instruction) -> None:
    target = instruction.operands[0]
    values = [wave.get(operand) for operand in instruction.operands]
    match instruction.name.split("_")[1:]:
        case ["branch"]:
            wave.pc += 4 * narrow(values[0], "i16")
        case ["cbranch", condition]:
            wave.pc += 4 * narrow(values[0], "i16") if holds(wave, condition) else 0
        case ["getpc", _]:
            wave.put(target, wave.pc)
        case ["setpc", _]:
            wave.pc = values[0]
        case ["swappc", _]:
            wave.put(target, wave.pc)
            wave.pc = values[1]
        case ["trap"]:
            raise FaultError("the kernel trapped")
        case ["memtime" | "memrealtime"]:
            wave.put(target, 0)
        case ["load", width]:
            address = sum(values[1:]) + instruction.modifiers.get("offset", 0)
            wave.put(target, int.from_bytes(wave.memory(address, WIDTH[width]), "little"))
        case ["cmp", test, kind]:
            wave.scc = COMPARE[test](narrow(values[0], kind), narrow(values[1], kind))
        case ["cmpk", test, kind]:
            wave.scc = COMPARE[test](narrow(values[0], kind), narrow(values[1], kind[0] + "16"))
        case ["cselect", _]:
            wave.put(target, values[1] if wave.scc else values[2])
        case ["movk", _]:
            wave.put(target, narrow(values[1], "i16"))
        case ["addk", _]:
            wave.put(target, values[0] + narrow(values[1], "i16"))
        case ["mulk", _]:
            wave.put(target, values[0] * narrow(values[1], "i16"))
        case [verb, "saveexec", _]:
            before = wave.get(EXEC)
            wave.put(EXEC, INTEGER[verb](values[1], before))
            wave.put(target, before)
            wave.scc = wave.get(EXEC) != 0
        case _:
            calculate(wave, instruction)
