//! Patched samples on the real OpenCL runtime, and proof that the comparison can fail.

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};

use crate::compilers::{Library, build, link};
use crate::oracle::{
    Load, Metadata, compare, compare_with, is_refused_as_too_old, load, load_both,
};
use crate::release::{Feature, RELEASE};
use crate::support::{Scratch, project, sample};

/// The samples that load, each with its number of handles.
const SAMPLES: [(&str, usize); 20] = [
    ("bss", 2),
    ("declared", 0),
    ("emit-relocs", 2),
    ("enqueue", 3),
    ("generic", 3),
    ("gfx1030", 3),
    ("helper", 3),
    ("indirect", 1),
    ("lines-only", 3),
    ("nested", 4),
    ("none", 0),
    ("query", 1),
    ("relr", 2),
    ("rodata", 3),
    ("stripped", 3),
    ("two-notes", 2),
    ("version2", 3),
    ("version2-build-id", 3),
    ("version3", 3),
    ("xnack", 0),
];
const REFUSED: [&str; 2] = ["based", "rel"];

/// The samples that some release refuses, with what it says then.
const DEMANDING: [(&str, &[Feature], &str); 4] = [
    ("emit-relocs", &[Feature::EmittedRelocations], "INVALID_CODE_OBJECT"),
    ("generic", &[Feature::Version6, Feature::GenericTarget], "failed to get code object ISA name"),
    ("stripped", &[Feature::Stripped], "clCreateProgramWithBinary returns -42"),
    ("version2-build-id", &[Feature::SecondNoteSection], "INVALID_CODE_OBJECT"),
];

fn adaptations(sample: &str) -> Vec<Load> {
    let rows = DEMANDING.iter().filter(|(name, ..)| *name == sample);
    rows.flat_map(|(_, features, _)| features.iter().copied().map(Load::Adapting)).collect()
}

#[test]
fn a_sample_is_adapted_only_for_a_release_that_refuses_it() {
    for (name, features, refusal) in DEMANDING {
        let file = project(&format!("testdata/{name}.hsaco"));
        if is_refused_as_too_old(&file) {
            continue;
        }
        let is_adapted = features.iter().any(|&feature| RELEASE.refuses(feature));
        match load(&file, &[]) {
            Ok(_) => assert!(!is_adapted, "{name} loads as it is"),
            Err(why) => assert!(is_adapted && why.contains(refusal), "{name} {why}"),
        }
    }
}

fn assert_samples_bind(options: &str, metadata: Metadata) {
    for (name, handles) in SAMPLES {
        let file = format!("{name}.hsaco");
        let scratch = Scratch::with(&[&file]);
        let how = adaptations(name);
        let compare = |patched: &str| {
            compare_with(&scratch.path(&file), &scratch.path(patched), metadata, &how)
        };
        scratch.kdbind(&format!("patch {file} -o patched {options}")).exits(0);
        let readelf = scratch.run("llvm-readelf-22", "--all --dyn-relocations patched").exits(0);
        assert_eq!(readelf.stderr, "", "{name}");
        if is_refused_as_too_old(&scratch.path(&file)) {
            assert!(is_refused_as_too_old(&scratch.path("patched")), "{name}");
            continue;
        }

        assert_eq!(compare("patched"), Ok(handles), "{name}");
        scratch.run("llvm-strip-22", "--strip-debug patched -o lean").exits(0);
        assert_eq!(compare("lean"), Ok(handles), "{name} after llvm-strip");
    }
}

#[test]
fn no_sample_is_left_out() {
    let mut listed: Vec<&str> = SAMPLES.iter().map(|&(name, _)| name).chain(REFUSED).collect();
    let mut present: Vec<String> = (project("testdata").read_dir().unwrap())
        .filter_map(|e| Some(e.unwrap().file_name().to_str()?.strip_suffix(".hsaco")?.to_owned()))
        .collect();
    listed.sort_unstable();
    present.sort_unstable();
    assert_eq!(listed, present);
}

#[test]
fn the_loader_alone_fills_the_handles_of_each_sample() {
    assert_samples_bind("", Metadata::KeysGone);
}

#[test]
fn each_sample_binds_with_its_metadata_kept() {
    assert_samples_bind("--keep-metadata", Metadata::KeysKept);
}

#[test]
fn each_sample_binds_with_its_handles_hidden() {
    assert_samples_bind("--hide handles", Metadata::KeysGone);
}

#[test]
fn each_sample_binds_with_its_enqueued_kernels_hidden() {
    assert_samples_bind("--hide kernels", Metadata::EnqueuedKernelsGone);
}

#[test]
fn hiding_works_on_an_object_that_is_already_bound() {
    for name in ["enqueue", "version2", "emit-relocs", "query"] {
        let (scratch, file) = (Scratch::new(), format!("{name}.hsaco"));
        scratch.write("k", sample(&file));
        if is_refused_as_too_old(&scratch.path("k")) {
            continue;
        }
        let compare = |metadata| {
            compare_with(&scratch.path("k"), &scratch.path("patched"), metadata, &adaptations(name))
        };
        scratch.kdbind("patch k -o patched").exits(0);
        let handles = compare(Metadata::KeysGone).unwrap();
        scratch.kdbind("patch patched --hide handles").exits(0);
        assert_eq!(compare(Metadata::KeysGone), Ok(handles), "{name}");
        scratch.kdbind("patch patched --hide kernels").exits(0);
        assert_eq!(compare(Metadata::EnqueuedKernelsGone), Ok(handles), "{name}");
    }
}

#[test]
fn a_handle_declared_in_source_gets_its_kernels_address_and_sizes() {
    let scratch = Scratch::with(&["declared.hsaco"]);
    scratch.kdbind("patch declared.hsaco -o patched --bind child_handle=child").exits(0);
    let original = scratch.read("declared.hsaco");
    let before = load(&scratch.path("declared.hsaco"), &[]).unwrap();
    assert_eq!(before.contents(&original, "child_handle").unwrap(), [0; 16]);

    let after = load(&scratch.path("patched"), &[Load::Unfilled]).unwrap();
    let child = after.kernel("child");
    // The source has 9 private and 12 local ints.
    assert!(child.private_size >= 36 && child.group_size == 48, "{child:?}");
    let handle = after.contents(&original, "child_handle").unwrap();
    assert_eq!(handle[..8], (after.base + after.descriptors()["child.kd"]).to_le_bytes());
    assert_eq!(handle[8..], [child.private_size, child.group_size].map(u32::to_le_bytes).concat());
}

const HANDLE_SECTION: &str = ".amdgpu.kernel.runtime.handle";

/// Why the comparison rejects a patch of a sample after `spoil` has picked a byte to change.
fn rejection(spoil: impl Fn(&ElfFile64<LittleEndian>) -> u64) -> String {
    let scratch = Scratch::with(&["enqueue.hsaco"]);
    scratch.kdbind("patch enqueue.hsaco -o patched").exits(0);
    let mut bytes = scratch.read("patched");
    let offset = spoil(&ElfFile64::parse(&*bytes).unwrap());
    bytes[offset as usize] ^= 0x40;
    scratch.write("patched", bytes);
    compare(&scratch.path("enqueue.hsaco"), &scratch.path("patched")).unwrap_err()
}

fn offset_of(file: &ElfFile64<LittleEndian>, section: &str) -> u64 {
    file.section_by_name(section).unwrap().file_range().unwrap().0
}

#[test]
fn the_comparison_fails_on_a_wrong_addend() {
    let why = rejection(|file| {
        let handle = file.symbol_by_name("__parent_block_invoke_kernel.runtime.handle").unwrap();
        let table = file.section_by_name(".rela.dyn").unwrap().data().unwrap();
        let index = table.chunks(24).position(|rela| rela[..8] == handle.address().to_le_bytes());
        offset_of(file, ".rela.dyn") + index.unwrap() as u64 * 24 + 16
    });
    assert!(why.starts_with(&format!("{HANDLE_SECTION}+0x0:")), "{why}");
}

#[test]
fn the_comparison_fails_on_a_wrong_size() {
    for field in [8, 12] {
        let why = rejection(|file| offset_of(file, HANDLE_SECTION) + field);
        assert!(why.starts_with(&format!("{HANDLE_SECTION}+0x8:")), "{why}");
    }
}

#[test]
fn the_comparison_fails_on_changed_code() {
    let why = rejection(|file| offset_of(file, ".text"));
    assert!(why.starts_with(".text+0x0:"), "{why}");
}

#[test]
fn the_comparison_fails_on_an_unpatched_object() {
    let original = project("testdata/enqueue.hsaco");
    let why = compare_with(&original, &original, Metadata::KeysKept, &[]).unwrap_err();
    assert!(why.starts_with(&format!("{HANDLE_SECTION}+0x0:")), "{why}");
}

#[test]
fn the_comparison_fails_on_a_key_that_should_be_gone() {
    let scratch = Scratch::with(&["enqueue.hsaco"]);
    scratch.kdbind("patch enqueue.hsaco -o patched --keep-metadata").exits(0);
    let why = compare(&scratch.path("enqueue.hsaco"), &scratch.path("patched")).unwrap_err();
    assert!(why.starts_with("the runtime fills"), "{why}");
}

#[test]
fn the_comparison_of_a_range_fails_on_a_changed_note() {
    let scratch = Scratch::new();
    build(&scratch, 22, Library::Stubs, "plain", "", "k");
    link(&scratch, 22, "k", "--build-id");
    let mut bytes = scratch.read("k");
    let file = ElfFile64::<LittleEndian>::parse(&*bytes).unwrap();
    let note = file.section_by_name(".note.gnu.build-id").unwrap();
    let range = note.address()..note.address() + note.size();
    let id = offset_of(&file, ".note.gnu.build-id") as usize + 16;
    let compare_note = |patched: &str| {
        let (want, got) = load_both(&scratch.path("k"), &scratch.path(patched), &[])?;
        want.same_at(&got, range.clone())
    };
    assert_eq!(compare_note("k"), Ok(()));

    bytes[id] ^= 1;
    scratch.write("changed", bytes);
    assert!(compare_note("changed").unwrap_err().starts_with("+0x10:"));
}
