//! What is read from a metadata note, in either format.

use std::borrow::Cow;
use std::ops::Range;

use super::arguments::Arguments;
use crate::abi::Sizes;
use crate::diagnostic::{Fault, fault};
use crate::resources::limits::MAX_METADATA_DEPTH;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    MessagePack,
    Yaml,
}

/// Makes `Key` from each key's spellings in MessagePack and in YAML.
macro_rules! keys {
    ($($key:ident $message_pack:literal $yaml:literal)*) => {
        /// The keys of a kernel's entry that kdbind reads.
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Key { $($key),* }

        impl Key {
            pub const ALL: &[Self] = &[$(Self::$key),*];

            pub const fn spelling(self, format: Format) -> &'static str {
                match (self, format) {
                    $((Self::$key, Format::MessagePack) => $message_pack,)*
                    $((Self::$key, Format::Yaml) => $yaml,)*
                }
            }

            #[inline(always)]
            pub(super) fn spelled(text: &[u8], format: Format) -> Option<Self> {
                $(if text == Self::$key.spelling(format).as_bytes() {
                    return Some(Self::$key);
                })*
                None
            }
        }
    };
}

// The keys whose values are numbers come first, since they index `Entry::numbers`.
keys! {
    KernargSize ".kernarg_segment_size" "KernargSegmentSize"
    KernargAlign ".kernarg_segment_align" "KernargSegmentAlign"
    GroupSize ".group_segment_fixed_size" "GroupSegmentFixedSize"
    PrivateSize ".private_segment_fixed_size" "PrivateSegmentFixedSize"
    WaveSize ".wavefront_size" "WavefrontSize"
    Sgprs ".sgpr_count" "NumSGPRs"
    Vgprs ".vgpr_count" "NumVGPRs"
    Agprs ".agpr_count" "NumAGPRs"
    SgprSpills ".sgpr_spill_count" "NumSpilledSGPRs"
    VgprSpills ".vgpr_spill_count" "NumSpilledVGPRs"
    MaxWorkGroupSize ".max_flat_workgroup_size" "MaxFlatWorkGroupSize"
    Name ".name" "Name"
    // In version 2 the kernel's symbol has its name; `SymbolName` is no real symbol.
    Symbol ".symbol" "Name"
    Handle ".device_enqueue_symbol" "RuntimeHandle"
    Arguments ".args" "Args"
    // An entry records whether it has this key, but not the value.
    RequiredSize ".reqd_workgroup_size" "ReqdWorkGroupSize"
}

const NUMERIC_KEYS: usize = Key::Name as usize;

impl Key {
    /// Whether LLVM requires the key. A runtime needs fewer keys than LLVM does.
    pub fn is_required(self, format: Format) -> bool {
        match self {
            Self::Handle
            | Self::Arguments
            | Self::RequiredSize
            | Self::Agprs
            | Self::SgprSpills
            | Self::VgprSpills => false,
            Self::Sgprs | Self::Vgprs => format == Format::MessagePack,
            _ => true,
        }
    }

    pub(super) fn is_numeric(self) -> bool {
        (self as usize) < NUMERIC_KEYS
    }

    fn bit(self) -> u16 {
        1 << self as u16
    }
}

/// A range of bytes in a note's contents. A note has less than 4 GiB, so 32 bits are enough.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub(super) start: u32,
    pub(super) end: u32,
}

impl Span {
    pub(super) fn new(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// Whether the span is unknown or absent.
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

/// What the metadata says of one kernel.
#[derive(Default)]
pub(crate) struct KernelEntry<'a> {
    pub name: Cow<'a, [u8]>,
    pub symbol: Cow<'a, [u8]>,
    /// The name of the handle, which is empty if the kernel names none.
    pub handle: Cow<'a, [u8]>,
    pub arguments: Arguments,
    pub has_dynamic_stack: bool,
    pub(super) numbers: [u32; NUMERIC_KEYS],
    /// Each key that the entry has sets its `Key::bit` here.
    pub(super) present: u16,
    /// Each key whose value has the wrong type sets its `Key::bit` here.
    pub(super) mistyped: u16,
    /// The MessagePack map's marker and count. In YAML the span is empty.
    pub header: Span,
    /// The rest of the entry.
    pub body: Span,
    /// The part of `body` that goes when the handle's key is cut out.
    pub handle_key: Span,
}

impl KernelEntry<'_> {
    pub fn has(&self, key: Key) -> bool {
        self.present & key.bit() != 0
    }

    pub fn is_mistyped(&self, key: Key) -> bool {
        self.mistyped & key.bit() != 0
    }

    pub fn number(&self, key: Key) -> Option<u32> {
        let number = *self.numbers.get(key as usize)?;
        (self.has(key) && !self.is_mistyped(key)).then_some(number)
    }

    pub fn sizes(&self) -> Option<Sizes> {
        Some(Sizes { private: self.number(Key::PrivateSize)?, group: self.number(Key::GroupSize)? })
    }

    /// Records that the entry has `key`. LLVM cannot read a map that has a key twice.
    #[inline(always)]
    pub(super) fn add_key(&mut self, key: Key) -> Result<(), Unreadable> {
        if self.has(key) {
            return Err(Unreadable::Malformed("a kernel has the same key twice"));
        }
        self.present |= key.bit();
        Ok(())
    }

    /// Records that the entry has `key`, and passes its value on. A value of `None` stands for one
    /// of the wrong type, and gives the default.
    #[inline(always)]
    pub(super) fn add_value<T: Default>(
        &mut self,
        key: Key,
        value: Option<T>,
    ) -> Result<T, Unreadable> {
        self.add_key(key)?;
        if value.is_none() {
            self.mistyped |= key.bit();
        }
        Ok(value.unwrap_or_default())
    }

    #[inline(always)]
    pub(super) fn set_number(&mut self, key: Key, number: Option<u32>) -> Result<(), Unreadable> {
        self.numbers[key as usize] = self.add_value(key, number)?;
        Ok(())
    }

    pub(super) fn set_arguments(&mut self, arguments: Option<Arguments>) -> Result<(), Unreadable> {
        self.arguments = self.add_value(Key::Arguments, arguments)?;
        Ok(())
    }
}

/// The keys at the top of a note.
#[derive(Default)]
pub(crate) struct Outline<'a> {
    /// This is `None` if the version is missing, or is not a list of numbers.
    pub version: Option<Vec<u64>>,
    pub target: Option<&'a [u8]>,
    /// The list of format strings, as it is encoded.
    pub printf: Option<&'a [u8]>,
    /// What starts the list of kernels: its marker and count, or in YAML the line of its key.
    pub kernels_header: Option<Span>,
}

pub(super) enum Unreadable {
    Malformed(&'static str),
    TooDeep,
    Alias,
}

impl Unreadable {
    pub(super) fn into_fault(self, offset: usize) -> Fault {
        let note = format!("the metadata note at offset {offset:#x}");
        match self {
            Self::Malformed(why) => fault!(MetadataInvalid, "{note} is damaged: {why}"),
            Self::TooDeep => fault!(
                LimitExceeded,
                "{note} is past the nesting limit of {MAX_METADATA_DEPTH} levels"
            ),
            Self::Alias => fault!(LimitExceeded, "{note} has a YAML alias, and the limit is none"),
        }
    }
}
