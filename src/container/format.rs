//! The one interface of all containers.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use super::formats::kpack::split::{Index, Split};
use super::formats::tensile::TensileIndex;
use super::hashes::{HashTime, PendingHash};
use super::linkage::LoaderRole;
use super::place::{Name, Step};
use super::surroundings::{Compression, Host, Registry};
use crate::abi::Target;
use crate::bytes::pieces::Pieces;
use crate::diagnostic::{Error, Fault, Result, Unread};
use crate::resources::allowance::Allowance;
use crate::resources::budget::Meter;
use crate::resources::context::Watcher;
use crate::resources::threads::Threads;
use crate::resources::unpack::{UnpackError, Unpacked};
use crate::text::name::{printable, shown};
use crate::text::pattern::PathPatterns;

/// A container that is being read.
#[derive(Clone, Copy)]
pub(super) struct Reading<'r> {
    pub bytes: &'r [u8],
    pub watcher: &'r dyn Watcher,
    pub meter: Meter<'r>,
    pub threads: &'r Threads,
    pub needs: Needs,
    /// The members of a package that are not to be read.
    pub excluded: &'r PathPatterns,
}

#[derive(Default)]
pub(super) struct Listing {
    /// In file order.
    pub parts: Vec<Part>,
    pub facts: Vec<Fact>,
    pub registry: Option<Registry>,
    /// The members of a package that have been left out, since they are excluded.
    pub excluded: Vec<Name>,
    pub stubs: Vec<NamedStub>,
}

/// A member of a package that has no bytes to read. Another file may still need it to be there.
#[derive(Clone)]
pub(crate) enum Stub {
    Empty,
    /// A symbolic link to this path.
    Link(String),
    /// A hard link to the member at this path, which has no device code.
    HardLink(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SkipReason {
    /// `--exclude` matches it.
    Excluded,
    /// It has no code that is meant to load. The text completes "it is ...".
    NoCode(&'static str),
}

impl SkipReason {
    /// It completes "it is ...".
    pub fn text(self) -> &'static str {
        match self {
            Self::Excluded => "excluded",
            Self::NoCode(noun) => noun,
        }
    }
}

pub(super) struct NamedStub {
    pub name: Name,
    pub stub: Stub,
}

impl NamedStub {
    pub fn link(name: Name, target: &[u8]) -> Self {
        Self { name, stub: Stub::Link(printable(shown(target))) }
    }

    pub fn empty(name: Name) -> Self {
        Self { name, stub: Stub::Empty }
    }
}

impl Listing {
    pub fn may_lead_to_code(&self) -> bool {
        !self.parts.is_empty() || self.facts.iter().any(|fact| matches!(fact, Fact::Split(_)))
    }
}

/// What a container says besides its parts.
pub(crate) enum Fact {
    /// A runtime picks one of the code objects in it, for its GPU. There may be none.
    Choice,
    /// It is a bundle, with this table.
    Bundle(Vec<Label>),
    Compressed(Compression),
    /// Its device code is elsewhere.
    Split(Split),
    /// It has the device code of other files.
    Index(Arc<Index>),
    /// It is a linked library or program.
    Host(Host),
    /// It takes a part when a library is opened.
    Role(LoaderRole),
    /// It names the kernels of other files.
    TensileIndex(Arc<TensileIndex>),
    Stub(Stub),
}

/// One entry of a bundle's table.
pub(crate) struct Label {
    /// Where the bundle records this entry's offset and size.
    pub record: usize,
    pub id: Box<[u8]>,
    pub is_empty: bool,
}

/// What a job needs besides the code objects. Each changes the time, or what counts as code.
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs {
    /// The names that a host file registers.
    pub registrations: bool,
    /// Bundles that have no code object are wanted too.
    pub all_bundles: bool,
    pub hashes: HashTime,
    /// What lies around the code objects is wanted too: indexes, links, and how host files load.
    pub installation: bool,
}

/// A container, and what has changed in it.
pub(super) struct Rebuild<'a, 'p> {
    pub bytes: &'a [u8],
    pub parts: &'p [Part],
    /// For each part, its new bytes if it has any. They fit the size limit that it was given.
    pub changes: Vec<Option<Pieces<'a>>>,
    pub size_limit: SizeLimit,
}

pub(super) trait Format: Sync {
    /// Completes "it is ...".
    fn noun(&self, bytes: &[u8]) -> &'static str;

    /// Adds the parts, up to the first fault. It goes by the sizes in the headers, because a magic
    /// number can recur inside the data.
    fn list(&self, from: Reading, listing: &mut Listing) -> Result<(), Fault>;

    /// Whether the objects in a part may be patched.
    fn is_writable(&self, _part: &Part) -> bool {
        false
    }

    fn rebuild<'a>(&self, _old: Rebuild<'a, '_>) -> Result<Pieces<'a>> {
        Err(read_only())
    }

    /// Returns the size limit of a part. If the container has a limit itself, `padded` is the part's
    /// size with the padding after it.
    fn size_limit(&self, _part: &Part, padded: SizeLimit) -> SizeLimit {
        padded
    }

    /// What the bytes may hold, if they cannot be read.
    fn when_unread(&self) -> Unread {
        if self.is_package() { Unread::Package } else { Unread::DeviceCode }
    }

    /// Whether its parts are files of their own, as in a folder.
    fn is_package(&self) -> bool {
        false
    }
}

/// Takes what a codec decodes: either the plain bytes as a whole, or the members of an archive.
pub(super) trait Visitor {
    fn visit(&mut self, plain: &[u8], allowance: &mut Allowance);

    /// Does the same for a whole file, which may be too large for memory.
    fn visit_file(&mut self, file: &Unpacked, allowance: &mut Allowance);

    /// Takes the hash that the plain bytes should have.
    fn note_hash(&mut self, hash: PendingHash);

    /// Visits the members that `read` gives. For each call of `MemberSink::add`, it tells whether
    /// anything was found in that member, such as code or a fault.
    fn visit_members(
        &mut self,
        allowance: &mut Allowance,
        read: &mut dyn FnMut(&mut dyn MemberSink) -> Result<(), Fault>,
    ) -> Result<Vec<bool>, Fault>;
}

/// Takes the members of a streamed archive, in their order.
pub(super) trait MemberSink {
    /// Reads a member, which is then visited under each of its names.
    fn add(
        &mut self,
        names: Vec<Name>,
        contents: &mut dyn Read,
        size: u64,
    ) -> Result<(), UnpackError>;

    /// `reason` completes "it is ...".
    fn skip(&mut self, name: Name, reason: SkipReason);

    fn note_stub(&mut self, member: NamedStub);
}

/// How an encoded part becomes plain bytes, and back. `encoded` is always the part as it was read.
pub(super) trait Codec: Sync {
    /// Visits the plain bytes, or one member of them after another, so that few are in memory.
    fn decode(
        &self,
        encoded: Reading,
        allowance: &mut Allowance,
        visitor: &mut dyn Visitor,
    ) -> Result<(), Fault>;

    /// Whether it tells its watcher how many of the encoded bytes it has finished.
    fn reports_progress(&self) -> bool {
        false
    }

    /// What a runtime must know to read it.
    fn compression(&self, _encoded: &[u8]) -> Option<Compression> {
        None
    }

    fn encode(
        &self,
        _encoded: &[u8],
        _plain: &Pieces,
        _size_limit: SizeLimit,
    ) -> Result<Pieces<'static>> {
        Err(read_only())
    }
}

/// The advice for code that cannot be patched where it is.
pub(crate) const BIND_AT_LINK_TIME: &str =
    "Bind it at link time instead, with `kdbind shim` or `kdbind link`.";

fn read_only() -> Error {
    Error::refused("kdbind does not write this format", BIND_AT_LINK_TIME)
}

/// How large the new bytes of something may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SizeLimit {
    Any,
    /// It is inside a host file, whose code and data hold its address and those of its neighbours.
    AtMost(usize),
}

pub(super) enum Storage {
    Stored,
    Encoded(Box<dyn Codec>),
}

/// What a container says that a part is.
#[derive(Clone, Copy)]
pub(super) enum Content {
    /// The container does not say, so the part's own bytes must tell.
    Anything,
    /// It is AMDGPU code, either compiled or in an intermediate form.
    AmdgpuCode,
    /// It is code for another device, unless its own bytes tell otherwise. Its vendor may have packed
    /// it in any way.
    OtherCode,
    Container(&'static dyn Format),
    /// Bytes that nothing refers to any more.
    Leftover,
}

pub(super) struct Part {
    pub range: Range<usize>,
    /// This is `None` if the container has only this part, which then needs no name.
    pub step: Option<Step>,
    pub storage: Storage,
    pub content: Content,
    /// The target that its id gives.
    pub claim: Option<Target>,
    /// Where the container records this part's offset and size.
    pub record: usize,
}

impl Part {
    pub fn new(range: Range<usize>, name: impl Into<Option<Name>>, content: Content) -> Self {
        let step = name.into().map(Step::new);
        Self { range, step, storage: Storage::Stored, content, claim: None, record: 0 }
    }

    pub fn encoded(self, codec: impl Codec + 'static) -> Self {
        Self { storage: Storage::Encoded(Box::new(codec)), ..self }
    }

    /// Whether it is a member of a package, or of a zip archive behind a program.
    pub fn is_file(&self) -> bool {
        matches!(self.step, Some(Step { name: Name::File(_), .. }))
    }

    pub fn name(&self) -> String {
        self.step.as_ref().map_or_else(String::new, |step| step.name.to_string())
    }
}
