//! Tells formats apart by their first bytes, never by a file's name.

use object::elf;

use super::format::{Content, Format};
use super::formats::aks2::{self, Aks2};
use super::formats::archive::{self, Archive};
use super::formats::data::{self, Data};
use super::formats::host::elf::{ElfHost, is_host};
use super::formats::host::loading;
use super::formats::host::windows::{self, Windows};
use super::formats::kpack::archive::{Kpack, is_kpack};
use super::formats::offload::bitcode::{self, Bitcode};
use super::formats::offload::embedded;
use super::formats::offload::sequence::{self, Sequence};
use super::formats::offload::{bundle, signature};
use super::formats::package::compressed_file::{self, CompressedFile};
use super::formats::package::deb::{self, Deb};
use super::formats::package::foreign::{self, Foreign};
use super::formats::package::rpm::{self, Rpm};
use super::formats::package::tar::Tar;
use super::formats::package::tar_header;
use super::formats::package::zip::{self, Zip};
use super::linkage::LoaderRole;
use crate::abi::ELFOSABI_AMDGPU_HSA;
use crate::bytes::fields::has_magic;
use crate::code_object::elf::Elf;
use crate::diagnostic::{Fault, fault};

/// Enough of a file's start to tell whether it is in a known format.
pub(crate) const MAGIC_LEN: usize = 1024;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    CodeObject,
    Container(&'static dyn Format),
}

/// A kind of file, and the test that recognizes its bytes.
struct Recognizer {
    test: fn(&[u8]) -> bool,
    kind: Kind,
}

/// The first test that passes decides.
const RECOGNIZERS: &[Recognizer] = &[
    // A tar archive starts with a member's name, which may look like any magic number.
    Recognizer { test: tar_header::is_sound, kind: Kind::Container(&Tar) },
    Recognizer { test: is_concatenation, kind: Kind::Container(&Data) },
    Recognizer { test: is_code_object, kind: Kind::CodeObject },
    Recognizer { test: is_host, kind: Kind::Container(&ElfHost) },
    Recognizer { test: deb::is_deb, kind: Kind::Container(&Deb) },
    Recognizer { test: archive::is_archive, kind: Kind::Container(&Archive) },
    Recognizer { test: sequence::is_sequence, kind: Kind::Container(&Sequence::Bundles) },
    Recognizer { test: is_kpack, kind: Kind::Container(&Kpack) },
    Recognizer { test: aks2::is_aks2, kind: Kind::Container(&Aks2) },
    Recognizer { test: bitcode::is_bitcode, kind: Kind::Container(&Bitcode) },
    Recognizer { test: rpm::is_rpm, kind: Kind::Container(&Rpm) },
    Recognizer { test: tar_header::is_tar, kind: Kind::Container(&Tar) },
    Recognizer { test: compressed_file::is_compressed, kind: Kind::Container(&CompressedFile) },
    Recognizer { test: foreign::is_foreign, kind: Kind::Container(&Foreign) },
    Recognizer { test: windows::is_windows, kind: Kind::Container(&Windows) },
    Recognizer { test: zip::is_zip, kind: Kind::Container(&Zip) },
];

pub(super) fn kind(bytes: &[u8]) -> Kind {
    for recognizer in RECOGNIZERS {
        if (recognizer.test)(bytes) {
            return recognizer.kind;
        }
    }
    Kind::Container(&Data)
}

/// What to do with a part of a container, or with a file that nobody has named.
pub(super) enum Recognized {
    Read(Kind),
    /// It has no code that is meant to load on an AMD GPU. The text completes "it is ...".
    Skip(&'static str),
}

pub(super) fn recognize_part(content: Content, bytes: &[u8]) -> Result<Recognized, Fault> {
    let may_be_code = [is_code_object, sequence::is_sequence, archive::is_archive, is_intermediate];
    match content {
        Content::Container(format) => Ok(Recognized::Read(Kind::Container(format))),
        Content::Leftover => Ok(Recognized::Skip("what kpack has left of the old bundles")),
        Content::AmdgpuCode if !may_be_code.iter().any(|test| test(bytes)) => Err(fault!(
            ContainerDamaged,
            "the entry is for AMDGPU, but holds neither a code object nor bitcode"
        )),
        Content::OtherCode | Content::Anything if is_at_most_a_magic_number(bytes) => {
            Ok(Recognized::Skip(Data.noun(bytes)))
        }
        Content::AmdgpuCode | Content::OtherCode | Content::Anything => Ok(match kind(bytes) {
            Kind::Container(format)
                if format.is_package() && matches!(content, Content::OtherCode) =>
            {
                Recognized::Skip(noun(bytes))
            }
            Kind::CodeObject if is_unloadable_object(bytes) => Recognized::Skip(noun(bytes)),
            kind => Recognized::Read(kind),
        }),
    }
}

/// A file that was named and ends within its magic number counts as truncated. Any other such file
/// is far more likely a few bytes of data, and says no more than an empty one.
fn is_at_most_a_magic_number(bytes: &[u8]) -> bool {
    const MOST_MAGIC_NUMBERS: usize = 4;
    bytes.len() <= MOST_MAGIC_NUMBERS
        || archive::MAGIC.starts_with(bytes)
        || bundle::MAGIC.starts_with(bytes)
}

/// Describes bytes that hold no loadable code object. The text completes "it is ...".
pub(super) fn noun(bytes: &[u8]) -> &'static str {
    match kind(bytes) {
        Kind::Container(format) => format.noun(bytes),
        // What the HSAIL finalizer writes is relocatable and yet has segments.
        Kind::CodeObject if is_relocatable(bytes) && bytes.get(56..58) != Some(&[0, 0]) => {
            "a code object of version 1, which kdbind does not check"
        }
        Kind::CodeObject if is_relocatable(bytes) => "an unlinked AMDGPU object",
        Kind::CodeObject => "the debug information of a code object",
    }
}

/// What the dynamic loader makes of a file. It is `None` for one that is no linked ELF file.
pub(crate) fn role_of_elf(bytes: &[u8]) -> Option<LoaderRole> {
    if data::is_of_other_class(bytes) {
        return Some(LoaderRole::OtherClass);
    }
    loading::linkage(bytes).map(|linkage| LoaderRole::Linked(linkage.into()))
}

pub(crate) fn is_recognized(start: &[u8]) -> bool {
    RECOGNIZERS.iter().any(|recognizer| (recognizer.test)(start))
}

fn is_concatenation(bytes: &[u8]) -> bool {
    is_code_object(bytes) && signature::follows_first_object(bytes)
}

fn is_relocatable(bytes: &[u8]) -> bool {
    bytes.get(16..18) == Some(&elf::ET_REL.0.to_le_bytes())
}

pub(crate) fn is_code_object(start: &[u8]) -> bool {
    if !has_magic(start, &elf::ELFMAG, 1) {
        return false;
    }
    // A file that ends before its OS ABI counts as a truncated code object.
    let Some(&os_abi) = start.get(7) else { return true };
    let is_amdgpu = start.get(18..20) == Some(&elf::EM_AMDGPU.0.to_le_bytes());
    if os_abi == ELFOSABI_AMDGPU_HSA.0 {
        // A 32-bit machine uses the same number for another OS ABI.
        is_amdgpu || is_host(start)
    } else {
        // HSA metadata shows that the OS ABI is wrong, and that this is no code for PAL or Mesa.
        is_amdgpu && memchr::memmem::find(start, b"\xaeamdhsa.version").is_some()
    }
}

/// Whether it is a sound AMDGPU file that is not meant to load: unlinked, or debug information only.
pub(crate) fn is_unloadable_object(bytes: &[u8]) -> bool {
    let loads_nothing = |elf: &Elf| elf.segments_of(elf::PT_LOAD).next().is_none();
    is_code_object(bytes)
        && Elf::parse(bytes).is_ok_and(|elf| {
            elf.why_unloadable().is_some() && is_relocatable(bytes) == loads_nothing(&elf)
        })
}

/// Whether it is what a compiler has yet to finish.
fn is_intermediate(bytes: &[u8]) -> bool {
    embedded::intermediate_form(bytes).is_some()
}
