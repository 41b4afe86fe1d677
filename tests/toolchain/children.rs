//! Parents enqueue children through the real device library and the runtime's own scheduler, on an
//! interpreted GPU.

use std::path::Path;

use object::read::elf::ElfFile64;
use object::{LittleEndian as LE, Object, ObjectSection};
use serde::Deserialize;

use crate::compilers::{Library, build};
use crate::oracle::{Metadata, compare_with, load, symbol_range};
use crate::release;
use crate::support::Scratch;

const SEED: i32 = 7;
/// The enqueues in `family.cl`, of which one is made by a child.
pub const CHILDREN: usize = 5;
/// One for each place that handles have had: `.bss`, `.rodata`, and their own section.
const COMPILERS: [u32; 3] = [15, 19, 22];
pub const PATCHES: [(&str, Metadata); 3] = [
    ("", Metadata::KeysGone),
    ("--hide handles", Metadata::KeysGone),
    ("--hide kernels", Metadata::EnqueuedKernelsGone),
];

#[derive(Debug, PartialEq, Deserialize)]
pub enum Outcome {
    Results(Vec<i32>),
    Fault(String),
}

#[derive(Deserialize)]
pub struct Launch {
    pub outcome: Outcome,
    /// How many handles the runtime copied into, or tried to.
    pub fills: usize,
    /// The link-time address of each kernel of the file that ran, the parent too.
    pub launched: Vec<u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fill {
    Done,
    /// As in a runtime without the special case for handles.
    Dropped,
}

/// Runs `parent(out, SEED)`, where `out` has 16 zeros.
pub fn launch(file: &Path, fill: Fill) -> Launch {
    try_launch(file, fill).unwrap()
}

/// Fails with the runtime's refusal.
pub fn try_launch(file: &Path, fill: Fill) -> Result<Launch, String> {
    let seed = SEED.to_string();
    let mut arguments = vec![file.to_str().unwrap(), "--results", "16", "--seed", &seed];
    arguments.extend((fill == Fill::Dropped).then_some("--drop-fills"));
    release::run(&Scratch::new(), "launch.py", arguments)
}

/// What the source of `family.cl` says.
pub fn family_results() -> Vec<i32> {
    let children: [fn(i32) -> i32; 4] =
        [|id| SEED + id, |id| (SEED + id).pow(2), |id| SEED * (3 - id), |id| -SEED - id];
    children.iter().flat_map(|child| (0..4).map(child)).collect()
}

pub fn null_kernel() -> Outcome {
    Outcome::Fault("a packet has a null kernel object".into())
}

/// With the compiler's output as `k`.
fn compiled(llvm: u32, source: &str) -> Scratch {
    let scratch = Scratch::new();
    build(&scratch, llvm, Library::Device, source, "-mcode-object-version=4", "k");
    scratch
}

#[test]
fn an_original_runs_its_children_only_when_the_runtime_fills_its_handles() {
    for llvm in COMPILERS {
        let scratch = compiled(llvm, "family");
        let filled = launch(&scratch.path("k"), Fill::Done);
        assert_eq!(filled.outcome, Outcome::Results(family_results()), "clang {llvm}");
        assert_eq!((filled.fills, filled.launched.len()), (CHILDREN, 1 + CHILDREN), "clang {llvm}");
        assert_eq!(
            launch(&scratch.path("k"), Fill::Dropped).outcome,
            null_kernel(),
            "clang {llvm}"
        );
    }
}

#[test]
fn a_patched_object_has_the_same_memory_and_runs_the_same_children_with_no_fill() {
    for llvm in COMPILERS {
        let scratch = compiled(llvm, "family");
        let (original, patched) = (scratch.path("k"), scratch.path("patched"));
        let mut want = launch(&original, Fill::Done).launched;
        want.sort_unstable();
        for (options, metadata) in PATCHES {
            let what = format!("clang {llvm} {options}");
            scratch.kdbind(&format!("patch k -o patched {options}")).exits(0);
            assert_eq!(compare_with(&original, &patched, metadata, &[]), Ok(CHILDREN), "{what}");
            let mut got = launch(&patched, Fill::Dropped);
            got.launched.sort_unstable();
            assert_eq!(got.outcome, Outcome::Results(family_results()), "{what}");
            assert_eq!((got.fills, &got.launched), (0, &want), "{what}");
        }
    }
}

/// A handle of the original, as the runtime fills it. Addresses are those of the link.
struct Handle {
    address: u64,
    kernel: u64,
    private_size: u32,
    group_size: u32,
}

/// The handles of the children that lean on one field each.
struct Family {
    plain: Handle,
    with_private: Handle,
    with_group: Handle,
}

impl Family {
    fn of(scratch: &Scratch) -> Self {
        let (original, loaded) = (scratch.read("k"), load(&scratch.path("k"), &[]).unwrap());
        let handles = || {
            loaded.fills.iter().map(|name| {
                let held = loaded.contents(&original, name).unwrap();
                Handle {
                    address: symbol_range(&original, name).start,
                    kernel: u64::from_le_bytes(held[..8].try_into().unwrap()) - loaded.base,
                    private_size: u32::from_le_bytes(held[8..12].try_into().unwrap()),
                    group_size: u32::from_le_bytes(held[12..].try_into().unwrap()),
                }
            })
        };
        let first = loaded.descriptors()["__parent_block_invoke_kernel.kd"];
        Self {
            plain: handles().find(|handle| handle.kernel == first).unwrap(),
            with_private: handles().max_by_key(|handle| handle.private_size).unwrap(),
            with_group: handles().max_by_key(|handle| handle.group_size).unwrap(),
        }
    }
}

/// The bytes of a patched file, to be made wrong in a way that still loads.
struct Patched(Vec<u8>);

impl Patched {
    const ADDEND: usize = 16;

    /// The file offset of the relocation of an address.
    fn relocation(&self, address: u64) -> usize {
        let file = ElfFile64::<LE>::parse(&*self.0).unwrap();
        let table = file.section_by_name(".rela.dyn").unwrap();
        let mut entries = table.data().unwrap().chunks(24);
        let index = entries.position(|entry| entry[..8] == address.to_le_bytes()).unwrap();
        table.file_range().unwrap().0 as usize + 24 * index
    }

    /// The file offset of a handle's two sizes. For one in `.bss` they are an addend.
    fn sizes(&self, handle: &Handle) -> usize {
        let (file, address) = (ElfFile64::<LE>::parse(&*self.0).unwrap(), handle.address + 8);
        let in_file = file.sections().find_map(|section| {
            let (start, size) = section.file_range().filter(|_| section.address() != 0)?;
            Some(start + address.checked_sub(section.address()).filter(|&within| within < size)?)
        });
        in_file.map_or_else(|| self.relocation(address) + Self::ADDEND, |offset| offset as usize)
    }

    fn put(&mut self, offset: usize, bytes: &[u8]) {
        self.0[offset..][..bytes.len()].copy_from_slice(bytes);
    }
}

/// `spoil` makes a patch wrong, and says what must come of that.
fn assert_each_wrong_patch_fails(spoil: impl Fn(&mut Patched, &Family) -> Outcome) {
    for llvm in COMPILERS {
        let scratch = compiled(llvm, "family");
        let family = Family::of(&scratch);
        for (options, metadata) in PATCHES {
            let (wrong, what) = (scratch.path("wrong"), format!("clang {llvm} {options}"));
            scratch.kdbind(&format!("patch k -o wrong {options}")).exits(0);
            let mut patched = Patched(scratch.read("wrong"));
            let symptom = spoil(&mut patched, &family);
            scratch.write("wrong", patched.0);
            assert_eq!(launch(&wrong, Fill::Done).outcome, symptom, "{what}");
            let why = compare_with(&scratch.path("k"), &wrong, metadata, &[]).unwrap_err();
            assert!(why.contains(": want ["), "{what}: {why}");
        }
    }
}

#[test]
fn a_pointer_to_another_kernel_leaves_out_the_results_of_that_child() {
    assert_each_wrong_patch_fails(|patched, family| {
        let addend = patched.relocation(family.with_group.address) + Patched::ADDEND;
        patched.put(addend, &family.plain.kernel.to_le_bytes());
        let mut results = family_results();
        results[8..12].fill(0);
        Outcome::Results(results)
    });
}

#[test]
fn a_null_pointer_faults() {
    assert_each_wrong_patch_fails(|patched, family| {
        // The relocation then lands on the ELF header, after `e_ident`.
        patched.put(patched.relocation(family.plain.address), &16u64.to_le_bytes());
        null_kernel()
    });
}

#[test]
fn too_small_a_private_size_faults() {
    assert_each_wrong_patch_fails(|patched, family| {
        let half = family.with_private.private_size / 2;
        patched.put(patched.sizes(&family.with_private), &half.to_le_bytes());
        Outcome::Fault(format!("an access is past the {half} bytes of private memory"))
    });
}

#[test]
fn too_small_a_group_size_faults() {
    assert_each_wrong_patch_fails(|patched, family| {
        let half = family.with_group.group_size / 2;
        patched.put(patched.sizes(&family.with_group) + 4, &half.to_le_bytes());
        Outcome::Fault(format!("an access is past the {half} bytes of group memory"))
    });
}

#[test]
fn a_kernel_declared_in_source_runs_only_once_its_handle_is_bound() {
    for llvm in [19, 22] {
        let scratch = compiled(llvm, "declared-family");
        assert_eq!(launch(&scratch.path("k"), Fill::Done).outcome, null_kernel(), "clang {llvm}");

        let loaded = load(&scratch.path("k"), &[]).unwrap();
        let kernels = ["parent.kd", "child.kd"].map(|symbol| loaded.descriptors()[symbol]);
        let mut results: Vec<_> = (0..4).map(|id| (SEED + 3 - id).pow(2)).collect();
        results.resize(16, 0);
        for (options, _) in PATCHES {
            let what = format!("clang {llvm} {options}");
            scratch
                .kdbind(&format!("patch k -o bound --bind child_handle=child {options}"))
                .exits(0);
            let bound = launch(&scratch.path("bound"), Fill::Done);
            assert_eq!(bound.outcome, Outcome::Results(results.clone()), "{what}");
            assert_eq!((bound.fills, &bound.launched[..]), (0, &kernels[..]), "{what}");
        }
    }
}
