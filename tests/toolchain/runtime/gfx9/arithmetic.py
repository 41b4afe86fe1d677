"""What scalar and vector ALU instructions compute. The destination cuts a result to its size."""

import ctypes as c
import math
import operator
import re
import struct
from collections.abc import Callable

WORD = 0xFFFFFFFF


def lowest_bit(value: int) -> int:
    return (value & -value).bit_length() - 1


def reciprocal(value: float) -> float:
    return 1 / value if value else math.inf


COMPARE: dict[str, Callable[[int, int], bool]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lg": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}
INTEGER: dict[str, Callable[..., int]] = {
    "mov": lambda x: x,
    "not": operator.invert,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "andn2": lambda x, y: x & ~y,
    "orn2": lambda x, y: x | ~y,
    "or3": lambda x, y, z: x | y | z,
    "add": operator.add,
    "add3": lambda x, y, z: x + y + z,
    "addc": lambda x, y, carry: x + y + carry,
    "sub": operator.sub,
    "subrev": lambda x, y: y - x,
    "subb": lambda x, y, borrow: x - y - borrow,
    "subbrev": lambda x, y, borrow: y - x - borrow,
    "mul": operator.mul,
    "mul_lo": operator.mul,
    "mul_hi": lambda x, y: (x * y) >> 32,
    "mad": lambda x, y, z: x * y + z,
    "min": min,
    "max": max,
    "bfe": lambda x, offset, width: (x >> (offset & 31)) & ((1 << (width & 31)) - 1),
    "lshl_add": lambda x, by, z: (x << (by & 31)) + z,
    "lshl_or": lambda x, by, z: (x << (by & 31)) | z,
    "add_lshl": lambda x, y, by: (x + y) << (by & 31),
    "lshl2_add": lambda x, y: (x << 2) + y,
    "bcnt1": int.bit_count,
    "ff1": lowest_bit,
    "ffbl": lowest_bit,
}
# Compilers divide integers with these.
FLOAT: dict[str, Callable[..., float]] = {
    "mul": operator.mul,
    "mad": lambda x, y, z: x * y + z,
    "madmk": lambda x, y, z: x * y + z,
    "mac": lambda x, y, z: x * y + z,
    "rcp": reciprocal,
    "rcp_iflag": reciprocal,
    "trunc": math.trunc,
}
# The unit, the verb, a carry, the result's type where it differs, and the sources' type.
MNEMONIC = re.compile(r"[sv]_(?P<verb>\w+?)(_co)?(_[iuf]\d\d)?_(?P<kind>[biuf]\d\d)")


def to_float(bits: int) -> float:
    return float(struct.unpack("<f", struct.pack("<I", bits & WORD))[0])


def to_bits(value: float) -> int:
    return int.from_bytes(bytes(c.c_float(value)), "little")


def narrow(value: int, kind: str) -> int:
    """`value` as the type that ends a mnemonic: i32, u24, b64 and so on."""
    bits = int(kind[1:])
    value &= (1 << bits) - 1
    is_negative = kind[0] == "i" and value >> (bits - 1)
    return value - (1 << bits) if is_negative else value


def compute(name: str, sources: list[int]) -> int:
    """What a mnemonic such as s_lshl_b64 or v_mad_u32_u24 makes of its sources."""
    if not (parts := MNEMONIC.fullmatch(name)):
        raise NotImplementedError(name)
    verb, kind = parts["verb"], parts["kind"]
    if name == "v_cvt_f32_u32":
        return to_bits(sources[0] & WORD)
    if name == "v_cvt_u32_f32":
        return int(min(max(to_float(sources[0]), 0), WORD))
    if kind[0] == "f":
        return to_bits(FLOAT[verb](*map(to_float, sources)))
    if verb.removesuffix("rev") in ("lshl", "lshr", "ashr"):
        value, by = reversed(sources) if verb.endswith("rev") else sources
        value, by = narrow(value, kind), by % int(kind[1:])
        return value << by if verb.startswith("lshl") else value >> by
    typed = [narrow(source, kind) for source in sources]
    if verb == "mad":  # The addend has the result's type.
        typed[2] = sources[2]
    return INTEGER[verb](*typed)
