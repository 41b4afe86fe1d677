//! Whether each kernel gets a handle of its own, from the runtime or from a patch.

use object::elf;

use crate::bytes::name::Quoted;
use crate::code_object::CodeObject;
use crate::diagnostic::{Fault, fault};
use crate::loader::{Handle, Loaded, handle_stem};

/// A handle that takes up its bytes.
#[derive(Clone, Copy)]
pub(crate) struct Claim<'a> {
    pub handle: Handle<'a>,
    /// A key or `--bind` has it filled.
    pub is_filled: bool,
}

/// The faults of the metadata's keys, among themselves and with `others` that have no key.
pub(crate) fn faults<'a>(
    loaded: &Loaded<'a>,
    others: impl IntoIterator<Item = Claim<'a>>,
) -> Vec<Fault> {
    let object = &loaded.object;
    let (mut faults, mut claims) = (Vec::new(), Vec::from_iter(others));
    for kernel in object.kernels.iter().filter(|kernel| kernel.has_key()) {
        let (owner, name) = (kernel.quoted(), Quoted(&kernel.entry.handle));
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
    faults.extend(claims.windows(2).filter_map(|pair| clash(object, &pair[0], &pair[1])));
    faults
}

/// `first` starts no later than `second`.
fn clash(object: &CodeObject, first: &Claim, second: &Claim) -> Option<Fault> {
    let (one, other) = (&first.handle, &second.handle);
    if one.address().plus(one.len()) <= other.address() {
        return None;
    }
    let (name, address) = (other.symbol.quoted(), other.address());
    let fault = if let Some(keys) = one.key.zip(other.key) {
        let (owner, rival) = (object.kernel(keys.0), object.kernel(keys.1));
        // Each object file lists its copy of a weak kernel, and the linker keeps one of them.
        let is_weak = |id| object.symbols[id].raw.st_bind() == elf::STB_WEAK;
        let is_one_kernel = one.id == other.id
            && owner.descriptor == rival.descriptor
            && owner.descriptor.is_some_and(is_weak);
        let (owner, rival) = (owner.quoted(), rival.quoted());
        (!is_one_kernel).then(|| {
            fault!(HandleShared, "kernels {owner} and {rival} share handle {name} at {address}")
        })
    } else {
        // A second name for one handle is harmless, unless a compiler made each for a block of its own.
        let is_alias = one.address() == address
            && !(first.is_filled && second.is_filled)
            && handle_stem(one.symbol.name).and(handle_stem(other.symbol.name)).is_none();
        (!is_alias)
            .then(|| fault!(HandleShared, "handles {} and {name} overlap", one.symbol.quoted()))
    };
    Some(fault?.about(other))
}
