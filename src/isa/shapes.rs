//! For each opcode, how many registers its operands have.
//!
//! The tables are in the folder `shapes`. A line has an encoding, five operands, a `Kind`, the name of its
//! first opcode, and all of its opcodes in hexadecimal. The operands are these:
//!
//! | Encoding | Operands |
//! |---|---|
//! | Vector and scalar arithmetic | the result, up to three sources, and the carry |
//! | SMEM and BUFFER | the data, and the address |
//! | DS and FLAT | the result, the address, and up to two with data |
//!
//! `v2` is two VGPRs, `s1` an SGPR and `a4` four AGPRs. A vector instruction's source may name SGPRs instead.
//! `h` is half of a VGPR, and `s1/2` has one register in wave32 and two in wave64. Where a modifier changes
//! the width of a source, the table has the least. The toolchain tests hold it to LLVM's disassembler.

use super::encoding::Encoding;
use super::registers::Bank;
use crate::abi::{Agprs, Gpu, Isa};

const GFX8: &str = include_str!("shapes/gfx8.txt");
const GFX90A: &str = include_str!("shapes/gfx90a.txt");
const GFX942: &str = include_str!("shapes/gfx942.txt");
const GFX10: &str = include_str!("shapes/gfx10.txt");
const GFX11: &str = include_str!("shapes/gfx11.txt");
const GFX12: &str = include_str!("shapes/gfx12.txt");
const GFX1250: &str = include_str!("shapes/gfx1250.txt");

/// The matrix instructions have the opcodes of VOP3P from this one on.
const FIRST_MATRIX_OPCODE: usize = 0x40;

/// GPUs that have the same table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Family {
    Gfx8,
    Gfx90a,
    Gfx942,
    Gfx10,
    Gfx11,
    /// Its matrix instructions are not those of gfx11, and are not known.
    Gfx1170,
    Gfx12,
    Gfx1250,
}

impl Family {
    pub const COUNT: usize = Self::Gfx1250 as usize + 1;

    pub fn of(gpu: &Gpu) -> Option<Self> {
        Some(match gpu.isa {
            Isa::Gfx6 | Isa::Gfx13 => return None,
            Isa::Gfx8 if gpu.has_architected_scratch() => Self::Gfx942,
            Isa::Gfx8 if gpu.simd.agprs == Agprs::AfterVgprs => Self::Gfx90a,
            Isa::Gfx8 => Self::Gfx8,
            Isa::Gfx10 => Self::Gfx10,
            Isa::Gfx11 if gpu.name.replace('-', "").starts_with("gfx117") => Self::Gfx1170,
            Isa::Gfx11 => Self::Gfx11,
            Isa::Gfx12 => Self::Gfx12,
            Isa::Gfx12_5 => Self::Gfx1250,
        })
    }

    pub fn isa(self) -> Isa {
        match self {
            Self::Gfx8 | Self::Gfx90a | Self::Gfx942 => Isa::Gfx8,
            Self::Gfx10 => Isa::Gfx10,
            Self::Gfx11 | Self::Gfx1170 => Isa::Gfx11,
            Self::Gfx12 => Isa::Gfx12,
            Self::Gfx1250 => Isa::Gfx12_5,
        }
    }

    /// Whether a bit of an instruction chooses between VGPRs and AGPRs for its result or data.
    pub fn chooses_bank(self) -> bool {
        matches!(self, Self::Gfx90a | Self::Gfx942)
    }

    /// Each table replaces the lines of those before it.
    fn tables(self) -> &'static [&'static str] {
        match self {
            Self::Gfx8 => &[GFX8],
            Self::Gfx90a => &[GFX8, GFX90A],
            Self::Gfx942 => &[GFX8, GFX90A, GFX942],
            Self::Gfx10 => &[GFX10],
            Self::Gfx11 | Self::Gfx1170 => &[GFX11],
            Self::Gfx12 => &[GFX12],
            Self::Gfx1250 => &[GFX12, GFX1250],
        }
    }
}

/// What is particular to an opcode, besides the widths of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Plain,
    /// It reads its first operand, which others write.
    Stores,
    /// It has a result only if a bit asks for one.
    Atomic,
    /// It also writes its source.
    Swaps,
    /// Bits choose between VGPRs and AGPRs for its operands.
    Matrix,
    /// It may write registers that it does not name, or its operands are not known.
    Indexed,
    /// It branches, calls, or reads the program counter.
    Flow,
    /// It may set an offset, copy a pointer, add to one, or load through one.
    Pointer,
}

/// The registers of one operand. It has none if the width is 0.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub bank: Bank,
    pub width: u32,
    /// The top bit of its number picks a half of the register.
    pub is_half: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub operands: [Size; 5],
    pub kind: Kind,
}

/// The shapes of one family, for one size of wave.
pub(super) struct Shapes {
    pub rows: Vec<Shape>,
    /// For each encoding and opcode, the position in `rows`.
    positions: [Vec<Option<u16>>; Encoding::COUNT],
}

impl Shapes {
    pub fn new(family: Family, lanes: u32) -> Self {
        let mut shapes = Self { rows: Vec::new(), positions: Default::default() };
        let lines = family.tables().iter().flat_map(|table| table.lines());
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            shapes.add_line(line, lanes).expect("the tables are well formed");
        }
        if family == Family::Gfx1170 {
            shapes.positions[Encoding::Vop3p as usize].truncate(FIRST_MATRIX_OPCODE);
        }
        shapes
    }

    #[inline]
    pub fn position(&self, encoding: Encoding, opcode: usize) -> Option<usize> {
        self.positions[encoding as usize].get(opcode)?.map(usize::from)
    }

    fn add_line(&mut self, line: &str, lanes: u32) -> Option<()> {
        let mut words = line.split_ascii_whitespace();
        let positions = &mut self.positions[encoding_named(words.next()?)? as usize];
        let mut size = || size_named(words.next()?, lanes);
        let operands = [size()?, size()?, size()?, size()?, size()?];
        let kind = kind_named(words.next()?)?;
        for range in words.skip(1) {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let first = usize::from_str_radix(first, 16).ok()?;
            let last = usize::from_str_radix(last, 16).ok()?;
            positions.resize(positions.len().max(last + 1), None);
            positions[first..=last].fill(Some(self.rows.len() as u16));
        }
        self.rows.push(Shape { operands, kind });
        Some(())
    }
}

fn encoding_named(name: &str) -> Option<Encoding> {
    Some(match name {
        "VOP1" => Encoding::Vop1,
        "VOP2" => Encoding::Vop2,
        "VOPC" => Encoding::Vopc,
        "VOP3" => Encoding::Vop3,
        "VOP3P" => Encoding::Vop3p,
        "SOP1" => Encoding::Sop1,
        "SOP2" => Encoding::Sop2,
        "SOPC" => Encoding::Sopc,
        "SOPK" => Encoding::Sopk,
        "SOPP" => Encoding::Sopp,
        "SMEM" => Encoding::Smem,
        "DS" => Encoding::Ds,
        "FLAT" => Encoding::Flat,
        "BUFFER" => Encoding::Buffer,
        _ => return None,
    })
}

fn kind_named(name: &str) -> Option<Kind> {
    Some(match name {
        "plain" => Kind::Plain,
        "stores" => Kind::Stores,
        "atomic" => Kind::Atomic,
        "swaps" => Kind::Swaps,
        "matrix" => Kind::Matrix,
        "indexed" => Kind::Indexed,
        "flow" => Kind::Flow,
        "pointer" => Kind::Pointer,
        _ => return None,
    })
}

fn size_named(name: &str, lanes: u32) -> Option<Size> {
    let (letter, widths) = name.split_at(1);
    let bank = match letter {
        "-" => return Some(Size { bank: Bank::Vector, width: 0, is_half: false }),
        "h" => return Some(Size { bank: Bank::Vector, width: 1, is_half: true }),
        "s" => Bank::Scalar,
        "v" => Bank::Vector,
        "a" => Bank::Accumulator,
        _ => return None,
    };
    let (in_wave32, in_wave64) = widths.split_once('/').unwrap_or((widths, widths));
    let width = if lanes == 32 { in_wave32 } else { in_wave64 };
    Some(Size { bank, width: width.parse().ok()?, is_half: false })
}
