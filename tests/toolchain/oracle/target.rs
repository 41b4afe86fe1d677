//! What the ELF header of a code object says of its version and its GPU.

pub const EI_ABIVERSION: usize = 8;
pub const ABI_VERSION_2: u8 = 0;
pub const ABI_VERSION_3: u8 = 1;
pub const ABI_VERSION_5: u8 = 3;
/// The offset of `e_flags`, whose first byte is the machine.
pub const FLAGS: usize = 48;
pub const GFX1100: u8 = 0x41;

/// A GPU that runs this code object.
pub fn gpu_for(object: &[u8]) -> String {
    let features = object[FLAGS + 1];
    let needs_xnack = match object[EI_ABIVERSION] {
        // Version 2 has no machine in its flags. LLVM labels it as needing XNACK.
        ABI_VERSION_2 => return "gfx900:xnack+".into(),
        ABI_VERSION_3 => features & 1 == 1,
        _ => features & 3 == 3,
    };
    let name = match object[FLAGS] {
        0x2c => "gfx900",
        0x36 => "gfx1030",
        0x3f => "gfx90a",
        // The second is gfx11-generic.
        GFX1100 | 0x54 => "gfx1100",
        machine => panic!("name a GPU for machine {machine:#x} with Load::Gpu"),
    };
    if needs_xnack { format!("{name}:xnack+") } else { name.into() }
}
