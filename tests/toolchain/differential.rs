//! Holds `verify` to the real OpenCL runtime: whatever one flipped bit breaks there, it must fail.
//!
//! `KDBIND_FLIPS` sets the number of flips, and `KDBIND_SEED` picks others. `--nocapture` shows the
//! totals.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use object::read::elf::{ElfFile64, FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol, elf};
use rayon::prelude::*;

use crate::oracle::{Load, Loaded, is_refused_as_too_old, load, symbol_range};
use crate::random::{Random, setting};
use crate::release::RELEASE;
use crate::support::{Scratch, project, sample};

/// A sample, how to patch it, and the GPU that loads it.
const SUBJECTS: [(&str, &str, &str); 6] = [
    ("bss.hsaco", "", "gfx900:xnack-"),
    ("enqueue.hsaco", "", "gfx900:xnack-"),
    ("version2.hsaco", "", "gfx900:xnack+"),
    ("two-notes.hsaco", "", "gfx900:xnack-"),
    // It has no `.rela.dyn`, so the patch appends a segment.
    ("query.hsaco", "", "gfx900:xnack-"),
    ("rodata.hsaco", "--hide kernels", "gfx900:xnack-"),
];

struct Subject {
    name: &'static str,
    gpu: &'static str,
    bytes: Vec<u8>,
    handles: Vec<String>,
    loaded: Loaded,
    /// For each kind of structure, where its instances are in the file.
    parts: BTreeMap<&'static str, Vec<Range<u64>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    /// An error, a crash or a hang.
    Rejected,
    /// A handle or the list of kernels changed.
    Different,
    /// Other code or data changed, such as the GOT. The file may be a sound one of another
    /// program, so only `--against` can tell.
    OtherMemory,
    Same,
    /// A larger GPU than the fake one may hold the image, so either verdict will do.
    TooLarge,
}

fn subjects() -> Vec<Subject> {
    let is_loadable = |name: &str| !is_refused_as_too_old(&project("testdata").join(name));
    SUBJECTS.into_iter().filter(|(name, ..)| is_loadable(name)).map(Subject::new).collect()
}

/// What the runtime and `verify` make of a file.
struct Verdict {
    outcome: Outcome,
    /// The runtime's refusal, or what differs.
    detail: String,
    /// The first error of `verify`.
    error: Option<String>,
}

impl Subject {
    fn new((name, options, gpu): (&'static str, &str, &'static str)) -> Self {
        let scratch = Scratch::with(&[name]);
        let handles = load(&scratch.path(name), &[Load::Gpu(gpu)]).unwrap().fills;
        scratch.kdbind(&format!("patch {name} {options}")).exits(0);
        let bytes = scratch.read(name);
        let loaded = load(&scratch.path(name), &[Load::Gpu(gpu)]).unwrap();
        let subject = Self { name, gpu, parts: parts(&bytes, &handles), bytes, handles, loaded };
        let verdict = subject.judge(&subject.bytes);
        assert_eq!((verdict.outcome, verdict.error), (Outcome::Same, None), "{name}");
        assert_eq!(subject.first_error(&subject.bytes, "--against original"), None, "{name}");
        subject
    }

    fn judge(&self, bytes: &[u8]) -> Verdict {
        let scratch = Scratch::new();
        scratch.write("k", bytes);
        let (outcome, detail) = match load(&scratch.path("k"), &[Load::Gpu(self.gpu)]) {
            Err(why) if is_too_large(bytes, &why) => (Outcome::TooLarge, why),
            Err(why) => (Outcome::Rejected, why),
            Ok(loaded) => self.compare(&loaded),
        };
        let options = if outcome == Outcome::OtherMemory { "--against original" } else { "" };
        Verdict { outcome, detail, error: self.first_error(bytes, options) }
    }

    fn first_error(&self, bytes: &[u8], options: &str) -> Option<String> {
        let scratch = Scratch::new();
        scratch.write("k", bytes);
        scratch.write("original", sample(self.name));
        // A flip can make a sound object for another GPU or a later ROCm, so name the ones in use.
        let machine = format!("--rocm {} --expect-target {}", RELEASE.version, self.gpu);
        // OpenCL loses a kernel that the metadata does not list, although plain HSA would not.
        let ran = scratch
            .kdbind(&format!("verify k --format json --deny kernel-unlisted {machine} {options}"));
        match ran.status.code() {
            Some(0) => None,
            Some(1 | 2) => {
                let report = ran.json();
                let findings = report["objects"][0]["findings"].as_array();
                let first = findings.into_iter().flatten().find(|f| f["severity"] == "error");
                Some(first.map_or("unreadable", |f| f["rule"].as_str().unwrap()).to_owned())
            }
            _ => panic!("verify crashed on a flip of {}: {}", self.name, ran.stderr),
        }
    }

    /// Flips a bit of the instance `index` of a kind of structure.
    fn flip(&self, kind: &str, index: usize, byte: usize, bit: u8) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        bytes[self.parts[kind][index].start as usize + byte] ^= 1 << bit;
        bytes
    }

    fn compare(&self, other: &Loaded) -> (Outcome, String) {
        let sound = &self.loaded;
        if other.kernels != sound.kernels || other.descriptors() != sound.descriptors() {
            return (Outcome::Different, format!("{:?} {:x?}", other.kernels, other.descriptors()));
        }
        for handle in &self.handles {
            if let Err(why) = sound.same_at(other, symbol_range(&self.bytes, handle)) {
                return (Outcome::Different, format!("{handle}{why}"));
            }
        }
        match sound.same_code_and_data(other, &self.bytes) {
            Ok(()) => (Outcome::Same, String::new()),
            Err(why) => (Outcome::OtherMemory, why),
        }
    }
}

/// Whether a refusal is only for the size of an image that a larger GPU could hold.
fn is_too_large(bytes: &[u8], why: &str) -> bool {
    const BEYOND_THE_FAKE_GPU: Range<u64> = 256 << 20..1 << 40;
    let size = || {
        let header = elf::FileHeader64::<LE>::parse(bytes).ok()?;
        let segments = header.program_headers(LE, bytes).ok()?;
        let last = segments.iter().rfind(|segment| segment.p_type(LE) == elf::PT_LOAD)?;
        last.p_vaddr(LE).checked_add(last.p_memsz(LE))
    };
    (why.contains("too large for the fake GPU") || why.contains("OUT_OF_RESOURCES"))
        && size().is_some_and(|size| BEYOND_THE_FAKE_GPU.contains(&size))
}

fn parts(bytes: &[u8], handles: &[String]) -> BTreeMap<&'static str, Vec<Range<u64>>> {
    let file = ElfFile64::<LE>::parse(bytes).unwrap();
    let header = file.elf_header();
    let mut parts: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut add = |kind: &'static str, start: u64, size: u64, count: u64| {
        parts
            .entry(kind)
            .or_default()
            .extend((0..count).map(|n| start + n * size..start + (n + 1) * size));
    };
    add("ELF header", 0, 64, 1);
    add("program header", header.e_phoff(LE), 56, file.elf_program_headers().len() as u64);
    add("section header", header.e_shoff(LE), 64, file.elf_section_table().len() as u64);
    for section in file.elf_section_table().iter() {
        let (mut at, size) = (section.sh_offset(LE), section.sh_size(LE));
        let end = at + size;
        match section.sh_type(LE) {
            elf::SHT_SYMTAB | elf::SHT_DYNSYM => add("symbol", at, 24, size / 24),
            elf::SHT_RELA => add("relocation", at, 24, size / 24),
            elf::SHT_NOTE => {
                let padded = |at: u64| {
                    let size = u32::from_le_bytes(*bytes[at as usize..].first_chunk().unwrap());
                    u64::from(size).next_multiple_of(4)
                };
                while at < end {
                    add("note header", at, 12 + padded(at), 1);
                    at += 12 + padded(at) + padded(at + 4);
                }
            }
            _ => {}
        }
    }
    for handle in handles.iter().map(|name| file.symbol_by_name(name).unwrap()) {
        let section = file.section_by_index(handle.section_index().unwrap()).unwrap();
        if let Some((start, _)) = section.file_range() {
            add("handle", start + handle.address() - section.address(), handle.size(), 1);
        }
    }
    parts
}

#[test]
fn verify_fails_every_flipped_bit_that_breaks_the_load() {
    let subjects = subjects();
    let all_parts = subjects.iter().flat_map(|subject| subject.parts.values().flatten());
    let bits: u64 = all_parts.map(|part| (part.end - part.start) * 8).sum();
    let count = setting("KDBIND_FLIPS", 300).min(bits as usize);
    let mut random = Random::from_environment();
    let mut flips = BTreeSet::new();
    while flips.len() < count {
        let subject = random.pick(0..subjects.len());
        let (&kind, instances) = random.pick(subjects[subject].parts.iter());
        let (index, part) = random.pick(instances.iter().enumerate());
        let byte = random.pick(0..(part.end - part.start) as usize);
        flips.insert((subject, kind, index, byte, random.pick(0..8)));
    }

    let judge = |(subject, kind, index, byte, bit): (usize, &str, usize, usize, u8)| {
        let subject = &subjects[subject];
        let place = format!("{}: {kind} {index}, byte {byte}, bit {bit}", subject.name);
        (place, subject.judge(&subject.flip(kind, index, byte, bit)))
    };
    let results: Vec<_> = flips.into_par_iter().map(judge).collect();

    let mut totals: BTreeMap<(Outcome, &str), usize> = BTreeMap::new();
    let mut misses = Vec::new();
    for (place, Verdict { outcome, detail, error }) in &results {
        *totals.entry((*outcome, error.as_deref().unwrap_or("(passed)"))).or_default() += 1;
        if !matches!(outcome, Outcome::Same | Outcome::TooLarge) && error.is_none() {
            misses.push(format!("{place}: {outcome:?} {detail}"));
        }
    }
    println!("{count} of {bits} bits; the runtime's outcome, and the first error of verify:");
    totals.iter().for_each(|((outcome, rule), n)| println!("{n:6} {outcome:?} {rule}"));
    assert!(misses.is_empty(), "verify passed these:\n{}", misses.join("\n"));
    // Neither a loader that takes everything nor a verifier that fails everything will do.
    assert!(totals.keys().any(|&(outcome, _)| outcome == Outcome::Rejected));
    assert!(totals.contains_key(&(Outcome::Same, "(passed)")));
}

#[test]
fn verify_fails_the_rare_kinds_of_flip_that_long_runs_found() {
    for (what, name, kind, index, byte, bit) in [
        ("an owner's name without its zero", "version2.hsaco", "note header", 0, 15, 1),
        ("a name out of bounds for symbol 0", "query.hsaco", "symbol", 0, 3, 2),
        ("an alignment past 32 bits", "bss.hsaco", "section header", 12, 53, 7),
    ] {
        if is_refused_as_too_old(&project("testdata").join(name)) {
            continue;
        }
        let subject = Subject::new(SUBJECTS.into_iter().find(|row| row.0 == name).unwrap());
        let Verdict { outcome, error, .. } = subject.judge(&subject.flip(kind, index, byte, bit));
        assert_ne!(outcome, Outcome::Same, "{what}");
        assert!(error.is_some(), "{what}");
    }
}

#[test]
fn only_an_image_that_no_gpu_could_hold_counts_as_rejected() {
    let subject = Subject::new(SUBJECTS[1]);
    // The size in memory of the last segment grows by 128 GiB, or by 32 TiB.
    let judge = |byte| subject.judge(&subject.flip("program header", 3, byte, 5));
    assert_eq!(judge(44).outcome, Outcome::TooLarge);
    let verdict = judge(45);
    assert_eq!(verdict.outcome, Outcome::Rejected);
    assert_eq!(verdict.error.as_deref(), Some("segment-bounds"));
}
