//! MessagePack metadata.
//!
//! A walk over the markers finds where each kernel and key lies, which `serde` does not tell.
//! `rmp-serde` then decodes the values that have structure.

use std::borrow::Cow;

use rmp::Marker;
use serde::Deserialize;

use super::arguments::{self, Arguments};
use super::entry::{Format, KernelEntry, Key, Outline, Span, Unreadable};
use crate::bytes::fields::big_endian;
use crate::resources::limits::MAX_METADATA_DEPTH;

const TRUNCATED: Unreadable = Unreadable::Malformed("it ends inside a value");

/// The fewest bytes that an entry with all required keys can have.
const SMALLEST_ENTRY: usize = 128;

/// How many argument lists are remembered.
const REMEMBERED_LISTS: usize = 16;

/// The values of the outermost map lie inside that map alone.
const TOP_DEPTH: usize = 1;

/// The values of a kernel's entry lie inside the outermost map, the list of kernels and the entry.
const ENTRY_DEPTH: usize = 3;

pub(super) fn read<'a>(
    bytes: &'a [u8],
    known_arguments: &mut Vec<KnownArguments<'a>>,
    entries: &mut Vec<impl From<KernelEntry<'a>>>,
) -> Result<Outline<'a>, Unreadable> {
    let mut walk = Walk { bytes, at: 0, known_arguments };
    let Token::Map(len) = walk.token()? else {
        return Err(Unreadable::Malformed("it is not a map"));
    };
    let mut outline = Outline::default();
    for _ in 0..len {
        let key = walk.value(TOP_DEPTH)?;
        let start = walk.at;
        let value = walk.token()?;
        if let (Token::Text(b"amdhsa.kernels"), Token::List(len)) = (key, value) {
            if outline.kernels_header.is_some() {
                return Err(Unreadable::Malformed("it has two lists of kernels"));
            }
            outline.kernels_header = Some(Span::new(start..walk.at));
            entries.reserve((len as usize).min(bytes.len() / SMALLEST_ENTRY));
            for _ in 0..len {
                entries.push(walk.kernel()?.into());
            }
            continue;
        }
        walk.skip_contents(value, TOP_DEPTH)?;
        let encoded = &bytes[start..walk.at];
        match (key, value) {
            (Token::Text(b"amdhsa.version"), Token::List(2)) => {
                outline.version = rmp_serde::from_slice(encoded).ok();
            }
            (Token::Text(b"amdhsa.target"), Token::Text(target)) => outline.target = Some(target),
            (Token::Text(b"amdhsa.printf"), _) => outline.printf = Some(encoded),
            _ => {}
        }
    }
    Ok(outline)
}

/// A whole scalar, or the start of a list or map with its length.
#[derive(Clone, Copy)]
enum Token<'a> {
    Text(&'a [u8]),
    Number(u64),
    List(u32),
    Map(u32),
    Other,
}

impl<'a> Token<'a> {
    // comgr hands the runtime every scalar as a string, so a number may stand for text, and text
    // for a number.

    #[inline(always)]
    fn as_text(self) -> Option<Cow<'a, [u8]>> {
        match self {
            Token::Text(text) => Some(Cow::Borrowed(text)),
            Token::Number(number) => Some(Cow::Owned(number.to_string().into_bytes())),
            _ => None,
        }
    }

    #[inline(always)]
    fn as_number(self) -> Option<u32> {
        match self {
            Token::Number(number) => number.try_into().ok(),
            Token::Text(text) => str::from_utf8(text).ok()?.parse().ok(),
            _ => None,
        }
    }
}

#[derive(Deserialize)]
struct Argument<'a> {
    #[serde(rename = ".offset")]
    offset: u32,
    #[serde(rename = ".size")]
    size: u32,
    #[serde(rename = ".value_kind")]
    value_kind: &'a [u8],
}

/// An argument list that has been decoded before.
pub(super) struct KnownArguments<'a> {
    encoded: &'a [u8],
    decoded: Option<Arguments>,
}

struct Walk<'a, 'k> {
    bytes: &'a [u8],
    at: usize,
    /// The latest argument lists. Such lists make up most of a library's metadata, and
    /// instances of one template repeat them byte for byte. The notes of an object share them, since
    /// Tensile gives each kernel a note of its own.
    known_arguments: &'k mut Vec<KnownArguments<'a>>,
}

impl<'a> Walk<'a, '_> {
    #[inline(always)]
    fn take(&mut self, len: usize) -> Result<&'a [u8], Unreadable> {
        let taken = self.bytes[self.at..].get(..len).ok_or(TRUNCATED)?;
        self.at += len;
        Ok(taken)
    }

    #[inline(always)]
    fn unsigned(&mut self, width: usize) -> Result<u64, Unreadable> {
        Ok(big_endian(self.take(width)?))
    }

    /// Nothing that kdbind reads can be negative, so such a number is `Token::Other`.
    #[inline(always)]
    fn signed(&mut self, width: usize) -> Result<Token<'a>, Unreadable> {
        let number = self.unsigned(width)?;
        let is_negative = number >> (width * 8 - 1) != 0;
        Ok(if is_negative { Token::Other } else { Token::Number(number) })
    }

    /// Reads a length of `width` bytes, and then that many bytes.
    #[inline(always)]
    fn counted_bytes(&mut self, width: usize) -> Result<&'a [u8], Unreadable> {
        let len = self.unsigned(width)? as usize;
        self.take(len)
    }

    /// Nearly all tokens are short strings and small numbers, which skip the general dispatch.
    #[inline(always)]
    fn token(&mut self) -> Result<Token<'a>, Unreadable> {
        match self.take(1)?[0] {
            number @ 0x00..=0x7f => Ok(Token::Number(number.into())),
            marker @ 0xa0..=0xbf => Ok(Token::Text(self.take(usize::from(marker & 0x1f))?)),
            marker => self.longer_token(Marker::from_u8(marker)),
        }
    }

    fn longer_token(&mut self, marker: Marker) -> Result<Token<'a>, Unreadable> {
        Ok(match marker {
            Marker::I8 => self.signed(1)?,
            Marker::I16 => self.signed(2)?,
            Marker::I32 => self.signed(4)?,
            Marker::I64 => self.signed(8)?,
            Marker::U8 => Token::Number(self.unsigned(1)?),
            Marker::U16 => Token::Number(self.unsigned(2)?),
            Marker::U32 => Token::Number(self.unsigned(4)?),
            Marker::U64 => Token::Number(self.unsigned(8)?),
            Marker::Str8 => Token::Text(self.counted_bytes(1)?),
            Marker::Str16 => Token::Text(self.counted_bytes(2)?),
            Marker::Str32 => Token::Text(self.counted_bytes(4)?),
            Marker::FixArray(len) => Token::List(len.into()),
            Marker::Array16 => Token::List(self.unsigned(2)? as u32),
            Marker::Array32 => Token::List(self.unsigned(4)? as u32),
            Marker::FixMap(len) => Token::Map(len.into()),
            Marker::Map16 => Token::Map(self.unsigned(2)? as u32),
            Marker::Map32 => Token::Map(self.unsigned(4)? as u32),
            Marker::Null | Marker::True | Marker::False | Marker::FixNeg(_) => Token::Other,
            Marker::F32 => self.take(4).map(|_| Token::Other)?,
            Marker::F64 => self.take(8).map(|_| Token::Other)?,
            Marker::Bin8 => self.counted_bytes(1).map(|_| Token::Other)?,
            Marker::Bin16 => self.counted_bytes(2).map(|_| Token::Other)?,
            Marker::Bin32 => self.counted_bytes(4).map(|_| Token::Other)?,
            _ => return Err(Unreadable::Malformed("it has a type that LLVM does not read")),
        })
    }

    /// Passes over a whole value, and returns its first token.
    #[inline(always)]
    fn value(&mut self, depth: usize) -> Result<Token<'a>, Unreadable> {
        let token = self.token()?;
        if matches!(token, Token::List(_) | Token::Map(_)) {
            self.skip_contents(token, depth)?;
        }
        Ok(token)
    }

    fn skip_contents(&mut self, token: Token, depth: usize) -> Result<(), Unreadable> {
        let values: u64 = match token {
            Token::List(len) => len.into(),
            Token::Map(len) => u64::from(len) * 2,
            _ => return Ok(()),
        };
        if depth >= MAX_METADATA_DEPTH {
            return Err(Unreadable::TooDeep);
        }
        for _ in 0..values {
            self.value(depth + 1)?;
        }
        Ok(())
    }

    fn kernel(&mut self) -> Result<KernelEntry<'a>, Unreadable> {
        let start = self.at;
        let Token::Map(len @ 1..) = self.token()? else {
            return Err(Unreadable::Malformed("a kernel is not a map with keys"));
        };
        let body = self.at;
        let mut entry = KernelEntry::default();
        for _ in 0..len {
            self.field(&mut entry)?;
        }
        if entry.present == 0 {
            return Err(Unreadable::Malformed("a kernel has none of the required keys"));
        }
        entry.header = Span::new(start..body);
        entry.body = Span::new(body..self.at);
        Ok(entry)
    }

    /// Reads one key of a kernel's entry, and its value.
    #[inline(always)]
    fn field(&mut self, entry: &mut KernelEntry<'a>) -> Result<(), Unreadable> {
        let start = self.at;
        let name = match self.value(ENTRY_DEPTH)? {
            Token::Text(text) => text,
            _ => &[],
        };
        let Some(key) = Key::spelled(name, Format::MessagePack) else {
            if name == b".uses_dynamic_stack" {
                let marker = self.bytes.get(self.at).copied().map(Marker::from_u8);
                entry.has_dynamic_stack = marker != Some(Marker::False);
            }
            self.value(ENTRY_DEPTH)?;
            return Ok(());
        };
        if key == Key::Arguments {
            return entry.set_arguments(self.arguments()?);
        }
        let value = self.value(ENTRY_DEPTH)?;
        match key {
            Key::Name => entry.name = entry.add_value(key, value.as_text())?,
            Key::Symbol => entry.symbol = entry.add_value(key, value.as_text())?,
            Key::Handle => {
                entry.handle = entry.add_value(key, value.as_text())?;
                if !entry.is_mistyped(key) {
                    entry.handle_key = Span::new(start..self.at);
                }
            }
            Key::RequiredSize => entry.add_key(key)?,
            _ => entry.set_number(key, value.as_number())?,
        }
        Ok(())
    }

    /// Reads a kernel's arguments. Gives `None` if they are not a list of maps with the required
    /// keys.
    fn arguments(&mut self) -> Result<Option<Arguments>, Unreadable> {
        let rest = &self.bytes[self.at..];
        // No value is a prefix of another, so equal first bytes are an equal value.
        for known in self.known_arguments.iter().rev() {
            if rest.starts_with(known.encoded) {
                self.at += known.encoded.len();
                return Ok(known.decoded.clone());
            }
        }
        let start = self.at;
        self.value(ENTRY_DEPTH)?;
        let encoded = &self.bytes[start..self.at];
        let decoded = decode_arguments(encoded);
        if self.known_arguments.len() == REMEMBERED_LISTS {
            self.known_arguments.remove(0);
        }
        self.known_arguments.push(KnownArguments { encoded, decoded: decoded.clone() });
        Ok(decoded)
    }
}

/// Decodes all that a kernel's whole entry says of each argument.
pub(super) fn list_arguments(entry: &[u8]) -> Option<Vec<arguments::Argument>> {
    #[derive(Deserialize)]
    struct Kernel<'a> {
        #[serde(rename = ".args", borrow, default)]
        arguments: Vec<Described<'a>>,
    }
    #[derive(Deserialize)]
    struct Described<'a> {
        #[serde(rename = ".offset")]
        offset: u32,
        #[serde(rename = ".size")]
        size: u32,
        #[serde(rename = ".value_kind")]
        kind: &'a [u8],
        #[serde(rename = ".name")]
        name: Option<&'a [u8]>,
        #[serde(rename = ".type_name")]
        type_name: Option<&'a [u8]>,
    }
    let describe = |it: Described| arguments::Argument {
        offset: it.offset,
        size: it.size,
        kind: arguments::text(it.kind),
        name: it.name.map(arguments::text),
        type_name: it.type_name.map(arguments::text),
    };
    let kernel: Kernel = rmp_serde::from_slice(entry).ok()?;
    Some(kernel.arguments.into_iter().map(describe).collect())
}

fn decode_arguments(encoded: &[u8]) -> Option<Arguments> {
    let list: Vec<Argument> = rmp_serde::from_slice(encoded).ok()?;
    let mut arguments = Arguments::default();
    for argument in &list {
        arguments.add(argument.offset, argument.size, argument.value_kind);
    }
    Some(arguments)
}
