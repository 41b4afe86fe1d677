//! Generated programs of ordinary code. Each must be patched, alone and in a host library, and then
//! have the right memory on the real runtime, also in the notes and tables that some of them read.
//!
//! `KDBIND_PROGRAMS` sets their number, and `KDBIND_SEED` picks others.

use std::ops::Range;

use object::read::elf::ElfFile64;
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol, SymbolKind, elf};
use rayon::prelude::*;

use crate::compilers::{Library, compile};
use crate::container_builder::bundle;
use crate::oracle::{Load, load_both, symbol_range};
use crate::placements::TABLES_SCRIPT;
use crate::random::{Random, setting};
use crate::release::RELEASE;
use crate::support::{Scratch, project};

/// `ordinary.cl` has this many blocks.
const HANDLES: usize = 2;

/// The places at which the folded index into `lut` is aimed.
const TARGETS: [&str; 7] = [
    "the ELF header",
    "the program headers",
    ".note",
    ".note.gnu.build-id",
    ".dynsym",
    ".dynstr",
    ".rela.dyn",
];

#[derive(Debug)]
struct Program {
    llvm: u32,
    gpu: &'static str,
    compiler_flags: String,
    linker_flags: &'static str,
    strip_flags: &'static str,
    has_cpp_global: bool,
    is_sanitized: bool,
    /// It has a kernel that reads its build id, a note of its own, `.dynamic` and `.dynsym`.
    reads_tables: bool,
    target: &'static str,
    /// How far into the target the address lies.
    target_offset: u64,
}

impl Program {
    fn generate(random: &mut Random, number: usize) -> Self {
        let llvm = random.one_of(&[15, 16, 19, 22]);
        let is_sanitized = llvm >= 19 && number % 5 == 4;
        // The runtimes after ROCm 5 have no device for gfx803.
        let oldest = if RELEASE.version.starts_with("5.") { "gfx803" } else { "gfx900" };
        let gpus = [oldest, "gfx900", "gfx906", "gfx90a", "gfx1030", "gfx1100"];
        let mut compiler_flags = random.one_of(&["-O1", "-O2", "-O3", "-Os"]).to_owned();
        compiler_flags += &format!(" -DCOUNTS_BASE={}", random.pick(0..4000));
        for feature in [" -DCONSTRUCTOR", " -DDESTRUCTOR", " -DPRINTF", " -DPOINTER=97", " -g"] {
            compiler_flags += random.one_of(&[feature, "", ""]);
        }
        // The sanitizer would pad the note as it pads any variable.
        let reads_tables = !is_sanitized && !number.is_multiple_of(3);
        if reads_tables {
            compiler_flags += &format!(" -DFOLD={}", random.one_of(&[0, 10, 97, 4000]));
        }
        // Each input with a constructor defines the kernel that runs them all, so only one may have any.
        let has_cpp_global =
            !compiler_flags.contains("CONSTRUCTOR") && random.one_of(&[true, false]);
        let target = TARGETS[number % TARGETS.len()];
        let other_links =
            ["", "--build-id=sha1", "--gc-sections", "-Bsymbolic", "--hash-style=gnu"];
        Self {
            llvm,
            gpu: if is_sanitized { "gfx90a:xnack+" } else { random.one_of(&gpus) },
            compiler_flags,
            linker_flags: match target {
                ".note.gnu.build-id" => "--build-id=sha1",
                _ if reads_tables => "--build-id=sha1",
                _ => random.one_of(&other_links),
            },
            strip_flags: random.one_of(&["", "--strip-debug", "--discard-all", "--discard-all"]),
            has_cpp_global,
            is_sanitized,
            reads_tables,
            target,
            target_offset: random.one_of(&[0, 0, 4, 16, 32]),
        }
    }

    /// Makes the code object `k`, with `lut[c - lut_base]` in it.
    fn build(&self, scratch: &Scratch, lut_base: u64) {
        let Self { llvm, gpu, compiler_flags, linker_flags, .. } = self;
        let mut flags = format!("-mcpu={gpu} {compiler_flags} -DLUT_BASE={lut_base}");
        if self.is_sanitized {
            flags += " -fsanitize=address -fgpu-sanitize";
        }
        compile(scratch, *llvm, Library::Stubs, "ordinary", &flags, "k");
        let mut inputs = "k.o".to_owned();
        if self.has_cpp_global {
            let source = project("testdata/src/global-object.cpp");
            let version = if *llvm < 19 { 4 } else { 5 };
            let flags = format!(
                "-c -O2 -target amdgcn-amd-amdhsa -mcpu={gpu} -mcode-object-version={version} -nogpulib {} -o global.o",
                source.display()
            );
            scratch.run(&format!("clang-{llvm}"), &flags).exits(0);
            inputs += " global.o";
        }
        if self.reads_tables {
            scratch.write("script", TABLES_SCRIPT);
            inputs += " script";
        }
        if self.is_sanitized {
            self.assemble_missing_symbols(scratch);
            inputs += " runtime.o";
        }
        scratch
            .run(&format!("ld.lld-{llvm}"), &format!("-shared {inputs} {linker_flags} -o k"))
            .exits(0);
    }

    /// The sanitizer's runtime is not at hand for every compiler, and nothing here is launched. So
    /// `runtime.o` has an empty function for each symbol that the instrumented code needs.
    fn assemble_missing_symbols(&self, scratch: &Scratch) {
        let bytes = scratch.read("k.o");
        let object = ElfFile64::<LE>::parse(&*bytes).unwrap();
        let mut source = String::new();
        for symbol in
            object.symbols().filter(|it| it.is_undefined() && it.kind() != SymbolKind::Section)
        {
            let name = symbol.name().unwrap();
            if name.starts_with("__asan") {
                source += &format!(".globl {name}\n.type {name},@function\n{name}: s_endpgm\n");
            }
        }
        assert!(!source.is_empty(), "the sanitizer has left no call");
        scratch.write("runtime.s", source);
        let flags = format!(
            "-c -target amdgcn-amd-amdhsa -mcpu={} -mcode-object-version=5 runtime.s",
            self.gpu
        );
        scratch.run("clang-22", &flags).exits(0);
    }

    /// Builds twice, since only the first link tells which index leads from `lut` to the target.
    fn build_and_strip(&self, scratch: &Scratch) {
        self.build(scratch, 97);
        let bytes = scratch.read("k");
        let file = ElfFile64::<LE>::parse(&*bytes).unwrap();
        let target = match self.target {
            "the ELF header" => 0,
            "the program headers" => 64,
            name => file.section_by_name(name).unwrap().address(),
        };
        self.build(scratch, (symbol_range(&bytes, "lut").start - target - self.target_offset) / 4);
        if !self.strip_flags.is_empty() {
            scratch.run("llvm-strip-22", &format!("{} k", self.strip_flags)).exits(0);
        }
        // The runtime launches the constructors as it loads, and the fake GPU cannot run these. Under
        // another key than `.kind`, their kernels are loaded like any other.
        let mut bytes = scratch.read("k");
        for key in Vec::from_iter(memchr::memmem::find_iter(&bytes, b"\xa5.kind")) {
            bytes[key + 2] = b'K';
        }
        scratch.write("k", bytes);
    }

    fn check_alone(&self, scratch: &Scratch) -> Result<(), String> {
        check_patch(scratch, "k", &[Load::Gpu(self.gpu)])
    }

    /// The object is the last of its bundle, so it has no byte to grow into.
    fn check_in_host_library(&self, scratch: &Scratch) -> Result<(), String> {
        let object = scratch.read("k");
        scratch.write("k.hipfb", bundle(4096, &[(self.gpu, &object)]));
        let host = format!(
            "-x hip --offload-arch=gfx900 -nogpuinc -nogpulib -fPIC -O2 -c {} -DENTRY=parent \
             --offload-host-only -Xclang -fcuda-include-gpubinary -Xclang k.hipfb -o host.o",
            project("testdata/src/host.hip").display()
        );
        scratch.run("clang-22", &host).exits(0);
        scratch.run("clang-22", "-shared -Wl,-Bsymbolic host.o -o lib.so").exits(0);

        check_patch(scratch, "lib.so", &[Load::Hip("parent"), Load::Gpu(self.gpu)])
    }
}

/// `file` is the code object `k`, or holds it.
fn check_patch(scratch: &Scratch, file: &str, how: &[Load]) -> Result<(), String> {
    succeed(scratch, &format!("patch {file} -o patched"))?;
    succeed(scratch, &format!("verify patched --against {file}"))?;
    let (mut want, got) = load_both(&scratch.path(file), &scratch.path("patched"), how)?;
    assert_eq!((want.fills.len(), got.fills.len()), (HANDLES, 0));
    assert_eq!(want.descriptors(), got.descriptors());
    let object = scratch.read("k");
    want.clear_handle_padding(&object);
    want.same_code_and_data(&got, &object)?;
    for range in notes_and_tables(&object) {
        want.same_at(&got, range.clone()).map_err(|why| format!("{:#x}{why}", range.start))?;
    }
    Ok(())
}

/// The addresses of all tables and notes, but for the metadata and for the tags of the relocations.
fn notes_and_tables(object: &[u8]) -> Vec<Range<u64>> {
    const OWN_NOTE: &[u8] = b"\x04\0\0\0\x08\0\0\0\x01\0\0\0xyz\0";
    let file = ElfFile64::<LE>::parse(object).unwrap();
    let mut ranges = Vec::new();
    for name in [".note.gnu.build-id", ".dynsym", ".gnu.hash", ".hash", ".dynstr", ".rela.dyn"] {
        let section = file.section_by_name(name);
        ranges.extend(section.map(|it| it.address()..it.address() + it.size()));
    }
    let notes = file.section_by_name(".note").unwrap();
    if let Some(offset) = memchr::memmem::find(notes.data().unwrap(), OWN_NOTE) {
        let start = notes.address() + offset as u64;
        ranges.push(start..start + 24);
    }
    let dynamic = file.section_by_name(".dynamic").unwrap();
    for (start, entry) in (dynamic.address()..).step_by(16).zip(dynamic.data().unwrap().chunks(16))
    {
        let tag = elf::DynamicTag(i64::from_le_bytes(entry[..8].try_into().unwrap()));
        let has_new_value = matches!(tag, elf::DT_RELA | elf::DT_RELASZ | elf::DT_RELACOUNT);
        ranges.push(start..start + if has_new_value { 8 } else { 16 });
    }
    ranges
}

fn succeed(scratch: &Scratch, arguments: &str) -> Result<(), String> {
    let ran = scratch.kdbind(arguments);
    if ran.status.success() {
        Ok(())
    } else {
        Err(format!("{arguments}: {}{}", ran.stdout, ran.stderr))
    }
}

#[test]
fn ordinary_programs_are_patched_alone_and_in_a_host_library() {
    let mut random = Random::from_environment();
    let count = setting("KDBIND_PROGRAMS", 35);
    let programs = Vec::from_iter((0..count).map(|number| Program::generate(&mut random, number)));
    let check = |program: &Program| {
        let scratch = Scratch::new();
        program.build_and_strip(&scratch);
        let checked =
            program.check_alone(&scratch).and_then(|()| program.check_in_host_library(&scratch));
        checked.err().map(|why| format!("{program:?}\n{why}\n"))
    };
    let failures: Vec<String> = programs.par_iter().filter_map(check).collect();
    assert!(failures.is_empty(), "{} of {count} failed:\n{}", failures.len(), failures.join("\n"));
}
