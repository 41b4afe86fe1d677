//! The code of each kernel, and what the kernel declares for it.

use hashbrown::HashMap;

use crate::abi::{Agprs, Descriptor, Gpu};
use crate::analysis::usage::Launch;
use crate::code_object::metadata::{KernelEntry, Key};
use crate::code_object::symbols::SymbolId;
use crate::code_object::{Address, CodeObject};
use crate::isa::forms::Forms;

/// Many descriptors may have the same code, which is then read once.
pub(super) struct Code<'a> {
    pub entry: Address,
    pub bytes: &'a [u8],
    pub launch: Launch,
    pub forms: &'static Forms,
    /// A compiler has signed the object. An assembler leaves only the linker's mark.
    pub is_compiled: bool,
    pub kernels: Vec<Kernel>,
}

/// What one kernel declares. A size is `None` if it sets no limit.
#[derive(Clone, Copy)]
pub(super) struct Kernel {
    pub id: SymbolId,
    pub allocation: Option<Allocation>,
    pub kernarg_size: Option<u32>,
    pub scratch_size: Option<u32>,
    /// It is of a code object version before 5, and its segment has all the arguments that it lists.
    pub has_old_hidden_arguments: bool,
}

/// The vector registers that a descriptor allocates.
#[derive(Clone, Copy)]
pub(super) struct Allocation {
    pub all: u32,
    pub agprs: u32,
    /// Where VGPRs and AGPRs share `all`, the AGPRs start here.
    pub accum_offset: Option<u32>,
}

impl Allocation {
    fn of(descriptor: Descriptor, gpu: &Gpu) -> Option<Self> {
        let all = descriptor.vgprs(gpu);
        let accum_offset = descriptor.accum_offset(gpu);
        let agprs = match gpu.simd.agprs {
            Agprs::None => 0,
            Agprs::Apart | Agprs::AfterVgprs => all.saturating_sub(accum_offset.unwrap_or(0)),
        };
        (!descriptor.has_further_vgprs(gpu)).then_some(Self { all, agprs, accum_offset })
    }
}

/// Leaves out the kernels without code. It gives `None` if kdbind does not know the GPU's instructions.
pub(super) fn list<'a>(object: &CodeObject<'a>, starts: &[Address]) -> Option<Vec<Code<'a>>> {
    let gpu = object.target.gpu()?;
    let code_sizes = object.code_sizes();
    let listed = object.kernels.iter().filter_map(|it| Some((it.descriptor?, &it.entry)));
    let listed = HashMap::<SymbolId, &KernelEntry>::from_iter(listed);
    // `patch` and `strip` can remove `.comment`, so only one that names no compiler shows assembly.
    let comment = object.elf.section_named(b".comment");
    let is_compiled =
        comment.is_none_or(|it| memchr::memmem::find(it.bytes, b"clang version").is_some());

    let mut codes = Vec::new();
    for &(_, id) in &object.descriptors {
        let symbol = &object.symbols[id];
        let Some(descriptor) = object.descriptor(symbol) else { continue };
        let launch = Launch::of(descriptor, gpu);
        let forms = Forms::of(gpu, launch.lanes)?;
        let Some(entry) = object.entry_point(symbol) else { continue };
        let Some(mut bytes) = object.code_from(entry, starts) else { continue };
        if let Some(&size) = code_sizes.get(&id) {
            bytes = &bytes[..bytes.len().min(size as usize)];
        }
        let kernels = vec![declared(object.version, id, descriptor, gpu, listed.get(&id).copied())];
        if !bytes.is_empty() {
            codes.push(Code { entry, bytes, launch, forms, is_compiled, kernels });
        }
    }
    codes.sort_by_key(|code| (code.entry, code.launch));
    codes.dedup_by(|later, first| {
        let is_same = (later.entry, later.launch) == (first.entry, first.launch);
        if is_same {
            first.kernels.append(&mut later.kernels);
        }
        is_same
    });
    Some(codes)
}

fn declared(
    version: u8,
    id: SymbolId,
    descriptor: Descriptor,
    gpu: &Gpu,
    entry: Option<&KernelEntry>,
) -> Kernel {
    let listed = |key: Key| entry.and_then(|entry| entry.number(key));
    // Assembly often leaves the descriptor's size of the arguments 0, so that value says nothing.
    let own_kernarg_size = Some(descriptor.kernarg_size()).filter(|&size| size != 0);
    // A runtime may take either size.
    let scratch_size = descriptor.sizes().private.max(listed(Key::PrivateSize).unwrap_or(0));
    let is_dynamic = descriptor.has_dynamic_stack() || entry.is_some_and(|it| it.has_dynamic_stack);
    let kernarg_size = listed(Key::KernargSize).or(own_kernarg_size);
    let has_all_arguments =
        entry.zip(kernarg_size).is_some_and(|(it, size)| it.arguments.end <= size);
    Kernel {
        id,
        allocation: Allocation::of(descriptor, gpu),
        kernarg_size,
        has_old_hidden_arguments: version < 5 && has_all_arguments,
        scratch_size: (!is_dynamic).then_some(scratch_size),
    }
}
