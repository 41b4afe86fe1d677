//! Works out from lld's arguments where its output goes.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::elf;

use super::response_file::{self, Quoting, Word, path};
use super::script::Scripts;
use crate::cli::contents::read_start;
use crate::cli::problem::{FAULT, Problem};
use crate::container;

/// Long options whose value may be the next word, with one dash or two.
const TAKE_A_VALUE: &str = "\
    Map Tbss Tdata Ttext Ttext-segment android-memtag-mode auxiliary bp-compression-sort-section \
    call-graph-ordering-file compress-debug-sections compress-sections dT default-script defsym \
    dependency-file dynamic-linker dynamic-list entry error-handling-script error-limit \
    exclude-libs export-dynamic-symbol export-dynamic-symbol-list filter fini flavor format \
    hash-style image-base in-implib init irpgo-profile just-symbols keep-unique library \
    library-path load-pass-plugin lto-basic-block-sections lto-known-safe-vtables mips-got-size \
    mllvm oformat opt-remarks-filename opt-remarks-format opt-remarks-hotness-threshold \
    opt-remarks-passes orphan-handling out-implib pack-dyn-relocs package-metadata plugin \
    plugin-opt print-symbol-order randomize-section-padding remap-inputs remap-inputs-file \
    reproduce retain-symbols-file rpath rpath-link rsp-quoting script section-start \
    shuffle-sections soname sort-section split-stack-adjust-size symbol-ordering-file sysroot \
    target2 thinlto-cache-policy thinlto-distributor-arg thinlto-remote-compiler-arg \
    thinlto-remote-compiler-prepend-arg threads time-trace-granularity trace-symbol undefined \
    undefined-glob unresolved-symbols version-script warn-backrefs-exclude why-live wrap";

/// One-letter options whose value may be the next word.
const LETTERS_WITH_A_VALUE: &[u8] = b"FGLORTbefhlmouyz";

#[derive(Default)]
pub(super) struct Destination {
    /// `None` if lld only prints something.
    pub output: Option<PathBuf>,
    /// A response file that may name another output. It is a pipe or a device, and what kdbind read
    /// of it, lld would miss.
    pub unread: Option<PathBuf>,
    /// Objects, libraries and scripts.
    inputs: Vec<PathBuf>,
    /// By `-m`, if that is given.
    is_for_amdgpu: Option<bool>,
    /// An option asks for something other than a linked file.
    is_partial: bool,
}

impl Destination {
    /// False if the arguments or the first object show a host link, or none at all.
    pub fn may_be_code_object(&self) -> bool {
        let is_for_amdgpu = |input: &PathBuf| {
            let start = input.is_file().then(|| read_start(input, 64))??;
            start.starts_with(&elf::ELFMAG).then(|| container::is_code_object(&start))
        };
        let by_inputs = || self.inputs.iter().find_map(is_for_amdgpu);
        !self.is_partial
            && !self.inputs.is_empty()
            && self.is_for_amdgpu.or_else(by_inputs).unwrap_or(true)
    }
}

/// An option's name without dashes and its value, or an input file.
enum Argument<'w> {
    Option(&'w [u8], &'w [u8]),
    Input(&'w [u8]),
}

fn parse(words: &[Word]) -> Vec<Argument<'_>> {
    let mut words = words.iter().map(Vec::as_slice);
    let mut arguments = Vec::new();
    while let Some(word) = words.next() {
        let Some(body @ [letter, joined @ ..]) =
            word.strip_prefix(b"--").or(word.strip_prefix(b"-"))
        else {
            arguments.push(Argument::Input(word));
            continue;
        };
        let has_one_dash = !word.starts_with(b"--");
        let (name, value) = match body.iter().position(|&byte| byte == b'=') {
            Some(at) => (&body[..at], Some(&body[at + 1..])),
            None => (body, None),
        };
        // With one dash, whatever starts with `o` is an output, but for this one option.
        let is_long = match name {
            b"orphan-handling" => true,
            [b'o', ..] if has_one_dash => false,
            b"output" => true,
            _ => TAKE_A_VALUE.split(' ').any(|known| known.as_bytes() == name),
        };
        let mut next = || words.next().unwrap_or_default();
        arguments.push(match joined {
            _ if is_long => Argument::Option(name, value.unwrap_or_else(next)),
            [] if has_one_dash && LETTERS_WITH_A_VALUE.contains(letter) => {
                Argument::Option(body, next())
            }
            _ if has_one_dash && b"oLTl".contains(letter) => Argument::Option(&body[..1], joined),
            _ => Argument::Option(name, value.unwrap_or_default()),
        });
    }
    arguments
}

pub(super) fn destination(arguments: &[OsString]) -> Result<Destination, Problem> {
    let words: Vec<_> = arguments.iter().map(|word| word.as_bytes().to_vec()).collect();
    let quoting = parse(&words).into_iter().rev().find_map(|argument| match argument {
        Argument::Option(b"rsp-quoting", style) => Some(style),
        _ => None,
    });
    let quoting = if quoting == Some(b"windows") { Quoting::Windows } else { Quoting::Posix };
    let mut unread = None;
    let words = response_file::expand(words, quoting, &mut |name| {
        let file = fs::metadata(path(name)).ok()?;
        if !file.is_file() && !file.is_dir() && path(name) != Path::new("/dev/null") {
            unread = Some(path(name).to_owned());
        }
        file.is_file().then(|| fs::read(path(name)).ok())?
    })
    .map_err(|(name, why)| Problem {
        status: FAULT,
        ..Problem::about(path(&name), format!("{why}. Correct the build's link command."))
    })?;

    let mut output = None;
    let mut scripts = Scripts::default();
    let (mut is_for_amdgpu, mut is_partial) = (None, false);
    for argument in parse(&words) {
        match argument {
            Argument::Option(b"version" | b"help", _) => return Ok(Destination::default()),
            Argument::Option(b"o" | b"output", file) => output = Some(file),
            Argument::Option(b"T" | b"script", file) => {
                scripts.named.push((path(file).into(), true))
            }
            Argument::Option(b"dT" | b"default-script", file) => scripts.default = Some(path(file)),
            Argument::Option(b"L" | b"library-path", directory) => {
                scripts.search.push(path(directory).to_owned())
            }
            // An input that is neither an object nor an archive is read as a script.
            Argument::Input(file) => scripts.named.push((path(file).into(), false)),
            Argument::Option(b"l" | b"library", name) => scripts.add_library(name),
            Argument::Option(b"m", emulation) => {
                is_for_amdgpu = Some(emulation.ends_with(b"amdgpu"))
            }
            Argument::Option(b"plugin-opt", value) => is_partial |= is_partial_link(value),
            Argument::Option(name, _) => is_partial |= is_partial_link(name),
        }
    }
    let output = match output.filter(|file| !file.is_empty()) {
        Some(file) => path(file).to_owned(),
        None => scripts.output().unwrap_or_else(|| "a.out".into()),
    };
    let inputs = scripts.named.into_iter().map(|(file, _)| file);
    let inputs = inputs.chain(scripts.default.map(Path::to_owned)).collect();
    Ok(Destination { output: Some(output), unread, inputs, is_for_amdgpu, is_partial })
}

fn is_partial_link(option: &[u8]) -> bool {
    let name = option.strip_prefix(b"lto-").unwrap_or(option);
    matches!(name, b"r" | b"relocatable" | b"emit-asm" | b"emit-llvm")
        || name.starts_with(b"thinlto-index-only")
        || name.starts_with(b"thinlto-single-module")
}
