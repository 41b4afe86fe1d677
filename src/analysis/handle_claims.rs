//! Whether each kernel gets a handle of its own, from the runtime or from a patch.

use object::elf;

use crate::code_object::{CodeObject, Kernel};
use crate::diagnostic::{Fault, fault};
use crate::loader::{Handle, Loaded, handle_stem};
use crate::text::name::Quoted;

/// A handle claims its bytes, which no other handle may share.
#[derive(Clone, Copy)]
pub(crate) struct Claim<'a> {
    pub handle: Handle<'a>,
    /// A key or `--bind` asks for the handle to be filled.
    pub is_filled: bool,
}

/// Finds keys that name no single handle, and handles that clash. The handles that keys name are
/// compared with each other and with `others`, which have no key.
pub(crate) fn faults<'a>(
    loaded: &Loaded<'a>,
    others: impl IntoIterator<Item = Claim<'a>>,
) -> Vec<Fault> {
    let object = &loaded.object;
    let mut faults = Vec::new();
    let mut claims = Vec::from_iter(others);
    for kernel in object.kernels.iter().filter(|kernel| kernel.has_key()) {
        let owner = kernel.quoted();
        let name = Quoted(&kernel.entry.handle);
        let Some(id) = kernel.handle else {
            let fault = fault!(HandleUndefined, "handle {name} of kernel {owner} is undefined");
            faults.push(fault.about(kernel));
            continue;
        };
        let handle = Handle { id, symbol: object.symbols[id], key: Some(kernel.id), target: None };
        if object.symbols.is_ambiguous(id) {
            let fault = fault!(
                HandleShared,
                "kernel {owner} names handle {name}, and several symbols have that name"
            );
            faults.push(fault.about(&handle));
        } else {
            claims.push(Claim { handle, is_filled: true });
        }
    }
    claims.sort_unstable_by_key(|&Claim { handle, is_filled }| {
        (handle.address(), !is_filled, handle.id, handle.key)
    });
    for pair in claims.windows(2) {
        if let Some(fault) = clash(object, &pair[0], &pair[1]) {
            faults.push(fault.about(&pair[1].handle));
        }
    }
    faults
}

/// Returns a fault if two handles share bytes and may not. `first` starts no later than `second`.
fn clash(object: &CodeObject, first: &Claim, second: &Claim) -> Option<Fault> {
    let one = &first.handle;
    let other = &second.handle;
    let address = other.address();
    if one.address().plus(one.len()) <= address {
        return None;
    }
    let name = other.symbol.quoted();
    if let Some(one_key) = one.key
        && let Some(other_key) = other.key
    {
        let owner = object.kernel(one_key);
        let rival = object.kernel(other_key);
        if one.id == other.id && are_one_weak_kernel(object, owner, rival) {
            return None;
        }
        return Some(fault!(
            HandleShared,
            "kernels {} and {} share handle {name} at {address}",
            owner.quoted(),
            rival.quoted()
        ));
    }
    if are_aliases(first, second) {
        return None;
    }
    Some(fault!(HandleShared, "handles {} and {name} overlap", one.symbol.quoted()))
}

/// Each object file lists its copy of a weak kernel, and the linker keeps one of them.
fn are_one_weak_kernel(object: &CodeObject, one: &Kernel, other: &Kernel) -> bool {
    let Some(id) = one.descriptor else { return false };
    other.descriptor == Some(id) && object.symbols[id].raw.st_bind() == elf::STB_WEAK
}

/// A second name for one handle is harmless, unless both names are to be filled, or a compiler made
/// each for a block of its own.
fn are_aliases(first: &Claim, second: &Claim) -> bool {
    let is_compilers = |claim: &Claim| handle_stem(claim.handle.symbol.name).is_some();
    let both_are_filled = first.is_filled && second.is_filled;
    let both_are_compilers = is_compilers(first) && is_compilers(second);
    first.handle.address() == second.handle.address() && !both_are_filled && !both_are_compilers
}
