//! MessagePack metadata.
//!
//! A walk over the markers finds where each kernel and key lies, which `serde` does not tell.
//! `rmp-serde` then decodes the values that have structure.

use std::borrow::Cow;

use rmp::Marker;
use serde::Deserialize;

use super::arguments::Arguments;
use super::entry::{Entry, Format, Key, Outline, Span, Unreadable};
use crate::bytes::fields::big_endian;
use crate::bytes::limits::MAX_METADATA_DEPTH;

const TRUNCATED: Unreadable = Unreadable::Malformed("it ends inside a value");

/// The fewest bytes that an entry with all required keys can have.
const SMALLEST_ENTRY: usize = 128;

/// How many argument lists are remembered.
const REMEMBERED: usize = 16;

pub(super) fn read<'a>(
    bytes: &'a [u8],
    entries: &mut Vec<impl From<Entry<'a>>>,
) -> Result<Outline<'a>, Unreadable> {
    let mut walk = Walk { bytes, at: 0, known_arguments: Vec::new() };
    let Token::Map(len) = walk.token()? else {
        return Err(Unreadable::Malformed("it is not a map"));
    };
    let mut outline = Outline::default();
    for _ in 0..len {
        let key = walk.value(1)?;
        let start = walk.at;
        let value = walk.token()?;
        if let (Token::Text(b"amdhsa.kernels"), Token::List(len)) = (key, value) {
            if outline.kernels_header.replace(Span::new(start..walk.at)).is_some() {
                return Err(Unreadable::Malformed("it has two lists of kernels"));
            }
            entries.reserve((len as usize).min(bytes.len() / SMALLEST_ENTRY));
            for _ in 0..len {
                entries.push(walk.kernel()?.into());
            }
            continue;
        }
        walk.skip_contents(value, 1)?;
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

#[derive(Deserialize)]
struct Argument<'a> {
    #[serde(rename = ".offset")]
    offset: u32,
    #[serde(rename = ".size")]
    size: u32,
    #[serde(rename = ".value_kind")]
    value_kind: &'a [u8],
}

struct Walk<'a> {
    bytes: &'a [u8],
    at: usize,
    /// The latest argument lists, as encoded and as decoded. They make up most of a library's
    /// metadata, and instances of one template repeat them byte for byte.
    known_arguments: Vec<(&'a [u8], Option<Arguments>)>,
}

impl<'a> Walk<'a> {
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
        let mut signed = |width: usize| -> Result<Token, Unreadable> {
            let number = self.unsigned(width)?;
            Ok(if number >> (width * 8 - 1) == 0 { Token::Number(number) } else { Token::Other })
        };
        Ok(match marker {
            Marker::I8 => signed(1)?,
            Marker::I16 => signed(2)?,
            Marker::I32 => signed(4)?,
            Marker::I64 => signed(8)?,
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
        (0..values).try_for_each(|_| self.value(depth + 1).map(drop))
    }

    fn kernel(&mut self) -> Result<Entry<'a>, Unreadable> {
        let start = self.at;
        let Token::Map(len @ 1..) = self.token()? else {
            return Err(Unreadable::Malformed("a kernel is not a map with keys"));
        };
        let body = self.at;
        let mut entry = Entry::default();
        for _ in 0..len {
            self.field(&mut entry)?;
        }
        if entry.present == 0 {
            return Err(Unreadable::Malformed("a kernel has none of the required keys"));
        }
        (entry.header, entry.body) = (Span::new(start..body), Span::new(body..self.at));
        Ok(entry)
    }

    #[inline(always)]
    fn field(&mut self, entry: &mut Entry<'a>) -> Result<(), Unreadable> {
        let start = self.at;
        let key = match self.value(3)? {
            Token::Text(text) => Key::spelled(text, Format::MessagePack),
            _ => None,
        };
        let Some(key) = key else {
            return self.value(3).map(drop);
        };
        let text = match key {
            Key::Name => &mut entry.name,
            Key::Symbol => &mut entry.symbol,
            Key::Handle => &mut entry.handle,
            Key::RequiredSize => return self.value(3).and_then(|_| entry.meet(key, true)),
            Key::Arguments => {
                let arguments = self.arguments()?;
                entry.meet(key, arguments.is_some())?;
                entry.arguments = arguments.unwrap_or_default();
                return Ok(());
            }
            _ => {
                return match self.value(3)? {
                    Token::Number(number) => entry.set_number(key, number.try_into().ok()),
                    // comgr hands the runtime every scalar as a string.
                    Token::Text(text) => entry.set_number(
                        key,
                        str::from_utf8(text).ok().and_then(|text| text.parse().ok()),
                    ),
                    _ => entry.set_number(key, None),
                };
            }
        };
        match self.value(3)? {
            Token::Text(value) => *text = Cow::Borrowed(value),
            Token::Number(value) => *text = Cow::Owned(value.to_string().into_bytes()),
            _ => return entry.meet(key, false),
        }
        if key == Key::Handle {
            entry.handle_key = Span::new(start..self.at);
        }
        entry.meet(key, true)
    }

    /// `None` if the value is no list of maps with the required keys.
    fn arguments(&mut self) -> Result<Option<Arguments>, Unreadable> {
        let rest = &self.bytes[self.at..];
        // No value is a prefix of another, so equal first bytes are an equal value.
        if let Some((encoded, arguments)) =
            self.known_arguments.iter().rfind(|(encoded, _)| rest.starts_with(encoded))
        {
            self.at += encoded.len();
            return Ok(arguments.clone());
        }
        let start = self.at;
        self.value(3)?;
        let encoded = &self.bytes[start..self.at];
        let arguments = rmp_serde::from_slice(encoded).ok().map(|list: Vec<Argument>| {
            let mut arguments = Arguments::default();
            list.iter().for_each(|one| arguments.add(one.offset, one.size, one.value_kind));
            arguments
        });
        if self.known_arguments.len() == REMEMBERED {
            self.known_arguments.remove(0);
        }
        self.known_arguments.push((encoded, arguments.clone()));
        Ok(arguments)
    }
}
