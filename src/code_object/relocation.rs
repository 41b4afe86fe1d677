//! One `SHT_RELA` entry, decoded.

use object::elf::RelocationType;
use object::{I64, U64};

use super::address::Address;
use super::elf::{Rela, Section};
use crate::abi::{R_AMDGPU_ABS32, R_AMDGPU_ABS32_HI, R_AMDGPU_ABS32_LO, R_AMDGPU_RELATIVE64};
use crate::bytes::fields::{LE, records};

/// `object` asks for this because MIPS lays out `r_info` in its own way.
const IS_MIPS64EL: bool = false;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Relocation {
    pub address: Address,
    pub kind: RelocationType,
    pub symbol: u32,
    /// A negative addend is kept modulo 2^64.
    pub addend: u64,
}

impl Relocation {
    pub fn all<'a>(section: &Section<'a>) -> impl ExactSizeIterator<Item = Self> + use<'a> {
        records(section.bytes).iter().map(Self::decode)
    }

    pub fn at(section: &Section, index: usize) -> Option<Self> {
        records(section.bytes).get(index).map(Self::decode)
    }

    fn decode(raw: &Rela) -> Self {
        Self {
            address: Address(raw.r_offset.get(LE)),
            kind: raw.r_type(LE, IS_MIPS64EL),
            symbol: raw.r_sym(LE, IS_MIPS64EL),
            addend: raw.r_addend.get(LE) as u64,
        }
    }

    /// Makes the 8 bytes at `address` point at `target`.
    pub fn relative(address: Address, target: Address) -> Self {
        Self { address, kind: R_AMDGPU_RELATIVE64, symbol: 0, addend: target.0 }
    }

    pub fn is_relative(self) -> bool {
        self.kind == R_AMDGPU_RELATIVE64
    }

    /// How many bytes it writes.
    pub fn len(self) -> u64 {
        match self.kind {
            R_AMDGPU_ABS32_LO | R_AMDGPU_ABS32_HI | R_AMDGPU_ABS32 => 4,
            _ => 8,
        }
    }

    pub fn encode(self) -> Rela {
        Rela {
            r_offset: U64::new(LE, self.address.0),
            r_info: Rela::r_info(LE, IS_MIPS64EL, self.symbol, self.kind),
            r_addend: I64::new(LE, self.addend as i64),
        }
    }
}
