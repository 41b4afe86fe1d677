//! Works out from lld's arguments where its output goes, and sends it elsewhere.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::elf;

use super::response_file::{self, PastLimit, Quoting, Word, path};
use super::script::{self, NamedFile, Scripts};
use crate::container;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::files::contents::read_start;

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

/// One-letter options whose value may be joined to them, and matters here.
const LETTERS_WITH_A_JOINED_VALUE: &[u8] = b"oLTl";

const ELF_HEADER_LEN: u64 = 64;

#[derive(Default)]
pub(super) struct Destination {
    /// The file that lld writes. It is `None` if lld only prints something.
    pub output: Option<PathBuf>,
    /// An option or a script names the output, which is otherwise `a.out`.
    pub is_named: bool,
    /// A response file that may name another output. It is a pipe or a device, and what kdbind read
    /// of it, lld would miss.
    pub unread: Option<PathBuf>,
    /// The text files in which lld spells out the output's name: the map and the dependencies.
    pub listings: Vec<PathBuf>,
    /// The objects, libraries and scripts that the arguments name.
    inputs: Vec<PathBuf>,
    /// Whether the emulation that `-m` names is for AMDGPU. It is `None` without that option.
    is_for_amdgpu: Option<bool>,
    /// An option asks for something other than a linked file.
    is_partial: bool,
    has_soname: bool,
    version_scripts: Vec<PathBuf>,
}

impl Destination {
    /// Whether the output is a linked code object. That is false for a host link or no link at all,
    /// and `None` if neither the arguments nor the first object tell.
    pub fn is_code_object(&self) -> Option<bool> {
        if self.is_partial || (self.inputs.is_empty() && self.unread.is_none()) {
            return Some(false);
        }
        if self.is_for_amdgpu.is_some() {
            return self.is_for_amdgpu;
        }
        let header = self.inputs.iter().find_map(|input| elf_header(input))?;
        Some(container::is_code_object(&header))
    }

    /// Whether lld writes the output's path into the output. It does so with symbol versions, the
    /// first of which is named after the file if there is no SONAME.
    pub fn holds_its_own_path(&self) -> bool {
        !self.has_soname
            && (self.version_scripts.iter().any(|file| script::may_name_versions(file))
                || self.inputs.iter().any(|file| script::has_version_command(file)))
    }
}

/// Reads the start of a regular file, if it is ELF.
fn elf_header(file: &Path) -> Option<Vec<u8>> {
    if !file.is_file() {
        return None;
    }
    let start = read_start(file, ELF_HEADER_LEN)?;
    start.starts_with(&elf::ELFMAG).then_some(start)
}

enum Argument<'w> {
    /// The name has no dashes before it. The value is empty if there is none.
    Option {
        name: &'w [u8],
        value: &'w [u8],
    },
    Input(&'w [u8]),
}

fn parse(words: &[Word]) -> Vec<Argument<'_>> {
    let mut words = words.iter().map(Vec::as_slice);
    let mut arguments = Vec::new();
    while let Some(word) = words.next() {
        arguments.push(parse_one(word, &mut words));
    }
    arguments
}

/// Parses one argument. An option may take its value from the `following` words.
fn parse_one<'w>(word: &'w [u8], following: &mut impl Iterator<Item = &'w [u8]>) -> Argument<'w> {
    let body = word.strip_prefix(b"--").or(word.strip_prefix(b"-")).unwrap_or_default();
    let [letter, joined @ ..] = body else { return Argument::Input(word) };
    let has_one_dash = !word.starts_with(b"--");
    let mut parts = body.splitn(2, |&byte| byte == b'=');
    let name = parts.next().unwrap_or_default();
    let after_equals = parts.next();

    // With one dash, whatever starts with `o` is an output, but for this one option.
    let is_short_output = has_one_dash && *letter == b'o' && name != b"orphan-handling";
    if !is_short_output && takes_a_value(name) {
        let value = after_equals.or_else(|| following.next()).unwrap_or_default();
        return Argument::Option { name, value };
    }
    if has_one_dash && joined.is_empty() && LETTERS_WITH_A_VALUE.contains(letter) {
        return Argument::Option { name: body, value: following.next().unwrap_or_default() };
    }
    if has_one_dash && LETTERS_WITH_A_JOINED_VALUE.contains(letter) {
        return Argument::Option { name: &body[..1], value: joined };
    }
    Argument::Option { name, value: after_equals.unwrap_or_default() }
}

fn takes_a_value(long_name: &[u8]) -> bool {
    long_name == b"output" || TAKE_A_VALUE.split(' ').any(|known| known.as_bytes() == long_name)
}

pub(super) fn destination(arguments: &[OsString]) -> Result<Destination> {
    let mut destination = Destination::default();
    let words: Vec<_> = arguments.iter().map(|word| word.as_bytes().to_vec()).collect();
    let quoting = quoting(&words);
    let mut read = |name: &[u8]| read_response_file(path(name), &mut destination.unread);
    let words = response_file::expand(words, quoting, &mut read).map_err(to_error)?;

    let mut output: &[u8] = b"";
    let mut scripts = Scripts::default();
    for argument in parse(&words) {
        match argument {
            Argument::Input(file) => scripts.named.push(NamedFile::Input(path(file).into())),
            Argument::Option { name, value } => match name {
                b"version" | b"help" => return Ok(Destination::default()),
                b"o" | b"output" => output = value,
                b"Map" | b"dependency-file" => destination.listings.push(path(value).into()),
                b"h" | b"soname" => destination.has_soname = !value.is_empty(),
                b"version-script" => destination.version_scripts.push(path(value).into()),
                b"T" | b"script" => scripts.named.push(NamedFile::Script(path(value).into())),
                b"dT" | b"default-script" => scripts.default = Some(path(value)),
                b"L" | b"library-path" => scripts.search.push(path(value).into()),
                b"l" | b"library" => scripts.add_library(value),
                b"m" => destination.is_for_amdgpu = Some(value.ends_with(b"amdgpu")),
                b"plugin-opt" => destination.is_partial |= is_partial_link(value),
                _ => destination.is_partial |= is_partial_link(name),
            },
        }
    }
    let named = if output.is_empty() { scripts.output() } else { Some(path(output).to_owned()) };
    destination.is_named = named.is_some();
    destination.output = Some(named.unwrap_or_else(|| "a.out".into()));
    destination.inputs = scripts.named_files();
    if let Some(default) = scripts.default {
        destination.inputs.push(default.to_owned());
    }
    Ok(destination)
}

/// Returns arguments that make lld write `output`, and that differ from the given ones in nothing else.
pub(super) fn with_output(
    arguments: &[OsString],
    old: &Destination,
    output: &Path,
) -> Option<Vec<OsString>> {
    let writes_output = |arguments: &Vec<OsString>| {
        destination(arguments).is_ok_and(|new| new.output.as_deref() == Some(output))
    };
    // A script around lld may expect its `-o` in the usual place, and only once.
    let old_output = old.output.as_deref()?.as_os_str();
    if let Some(at) = arguments.windows(2).rposition(|two| two[0] == "-o" && two[1] == old_output) {
        let mut replaced = arguments.to_vec();
        replaced[at + 1] = output.into();
        if writes_output(&replaced) {
            return Some(replaced);
        }
    }
    // The last `-o` counts, so it would also overrule one in a response file that was not read.
    let appended = [arguments, &["-o".into(), output.into()]].concat();
    (old.unread.is_none() && writes_output(&appended)).then_some(appended)
}

/// The last `--rsp-quoting` on the command line itself says how response files are split.
fn quoting(words: &[Word]) -> Quoting {
    let mut quoting = Quoting::Posix;
    for argument in parse(words) {
        if let Argument::Option { name: b"rsp-quoting", value } = argument {
            quoting = if value == b"windows" { Quoting::Windows } else { Quoting::Posix };
        }
    }
    quoting
}

/// Reads only a regular file. A pipe or a device is left to lld, and is noted in `unread`.
fn read_response_file(file: &Path, unread: &mut Option<PathBuf>) -> Option<Vec<u8>> {
    let metadata = fs::metadata(file).ok()?;
    if metadata.is_file() {
        return fs::read(file).ok();
    }
    if !metadata.is_dir() && file != Path::new("/dev/null") {
        *unread = Some(file.to_owned());
    }
    None
}

fn to_error(PastLimit { file, why }: PastLimit) -> Error {
    let text = format!("{why}. Correct the build's link command.");
    Error::new(ErrorKind::LimitExceeded, text).in_file(path(&file))
}

fn is_partial_link(option: &[u8]) -> bool {
    let name = option.strip_prefix(b"lto-").unwrap_or(option);
    matches!(name, b"r" | b"relocatable" | b"emit-asm" | b"emit-llvm")
        || name.starts_with(b"thinlto-index-only")
        || name.starts_with(b"thinlto-single-module")
}
