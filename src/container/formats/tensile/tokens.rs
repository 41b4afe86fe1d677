//! MessagePack from a stream, one token at a time.
//!
//! An index is nearly all tuning data that kdbind steps over. serde would copy each string of it, and
//! take one of any length into memory.

use std::io::{self, Read};

use rmp::Marker;

/// The longest text that is kept. Tensile's names have about 600 bytes.
const LONGEST_TEXT: u64 = 16 << 10;

const BUFFER_LEN: usize = 64 << 10;

/// The start of a value. What belongs to a map, a list, text or bytes is still to be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Token {
    Map { entries: u64 },
    List { items: u64 },
    Text { len: u64 },
    Bytes { len: u64 },
    True,
    Other,
}

/// It has a buffer of its own, because most tokens have a byte or two, and a call to a reader for
/// each would take longer than all the rest.
pub(super) struct Tokens<R> {
    reader: R,
    buffer: Vec<u8>,
    /// The offset of the first unread byte in the buffer.
    at: usize,
    /// The position of the buffer's start in the stream.
    start: u64,
}

impl<R: Read> Tokens<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, buffer: Vec::with_capacity(BUFFER_LEN), at: 0, start: 0 }
    }

    pub fn position(&self) -> u64 {
        self.start + self.at as u64
    }

    #[inline(always)]
    pub fn next(&mut self) -> io::Result<Token> {
        let ignored = match Marker::from_u8(self.number::<1>()? as u8) {
            Marker::FixMap(entries) => return Ok(Token::Map { entries: entries.into() }),
            Marker::Map16 => return Ok(Token::Map { entries: self.number::<2>()? }),
            Marker::Map32 => return Ok(Token::Map { entries: self.number::<4>()? }),
            Marker::FixArray(items) => return Ok(Token::List { items: items.into() }),
            Marker::Array16 => return Ok(Token::List { items: self.number::<2>()? }),
            Marker::Array32 => return Ok(Token::List { items: self.number::<4>()? }),
            Marker::FixStr(len) => return Ok(Token::Text { len: len.into() }),
            Marker::Str8 => return Ok(Token::Text { len: self.number::<1>()? }),
            Marker::Str16 => return Ok(Token::Text { len: self.number::<2>()? }),
            Marker::Str32 => return Ok(Token::Text { len: self.number::<4>()? }),
            Marker::Bin8 => return Ok(Token::Bytes { len: self.number::<1>()? }),
            Marker::Bin16 => return Ok(Token::Bytes { len: self.number::<2>()? }),
            Marker::Bin32 => return Ok(Token::Bytes { len: self.number::<4>()? }),
            Marker::True => return Ok(Token::True),
            Marker::Reserved => {
                return Err(io::Error::other("it has a byte that is no MessagePack"));
            }
            Marker::FixPos(_) | Marker::FixNeg(_) | Marker::Null | Marker::False => 0,
            Marker::U8 | Marker::I8 => 1,
            Marker::U16 | Marker::I16 | Marker::FixExt1 => 2,
            Marker::FixExt2 => 3,
            Marker::U32 | Marker::I32 | Marker::F32 => 4,
            Marker::FixExt4 => 5,
            Marker::U64 | Marker::I64 | Marker::F64 => 8,
            Marker::FixExt8 => 9,
            Marker::FixExt16 => 17,

            Marker::Ext8 => self.number::<1>()? + 1,
            Marker::Ext16 => self.number::<2>()? + 1,
            Marker::Ext32 => self.number::<4>()? + 1,
        };
        self.skip_bytes(ignored)?;
        Ok(Token::Other)
    }

    /// Reads a value into `text`, which is left empty if the value is no text or is too long.
    pub fn text(&mut self, text: &mut Vec<u8>) -> io::Result<()> {
        let token = self.next()?;
        self.finish_text(token, text)
    }

    /// Does the same for a value whose token has been read.
    pub fn finish_text(&mut self, token: Token, text: &mut Vec<u8>) -> io::Result<()> {
        text.clear();
        match token {
            Token::Text { len: len @ ..=LONGEST_TEXT } => {
                text.extend_from_slice(self.take(len as usize)?);
                Ok(())
            }
            _ => self.skip_rest(token),
        }
    }

    pub fn skip_value(&mut self) -> io::Result<()> {
        let token = self.next()?;
        self.skip_rest(token)
    }

    /// Steps over what belongs to a token. It only counts, so any depth will do.
    pub fn skip_rest(&mut self, mut token: Token) -> io::Result<()> {
        let mut values_left = 0_u64;
        loop {
            match token {
                Token::Map { entries } => values_left = values_left.saturating_add(2 * entries),
                Token::List { items } => values_left = values_left.saturating_add(items),
                Token::Text { len } | Token::Bytes { len } => self.skip_bytes(len)?,
                Token::True | Token::Other => {}
            }
            if values_left == 0 {
                return Ok(());
            }
            values_left -= 1;
            token = self.next()?;
        }
    }

    /// Reads a big-endian number of `N` bytes.
    #[inline(always)]
    fn number<const N: usize>(&mut self) -> io::Result<u64> {
        let mut bytes = [0; 8];
        bytes[8 - N..].copy_from_slice(self.take(N)?);
        Ok(u64::from_be_bytes(bytes))
    }

    #[inline(always)]
    fn skip_bytes(&mut self, mut count: u64) -> io::Result<()> {
        while count > LONGEST_TEXT {
            self.take(LONGEST_TEXT as usize)?;
            count -= LONGEST_TEXT;
        }
        self.take(count as usize)?;
        Ok(())
    }

    /// Reads `len` bytes, which must be at most `LONGEST_TEXT`.
    #[inline(always)]
    fn take(&mut self, len: usize) -> io::Result<&[u8]> {
        if self.at + len > self.buffer.len() {
            self.refill(len)?;
        }
        self.at += len;
        Ok(&self.buffer[self.at - len..self.at])
    }

    #[cold]
    fn refill(&mut self, needed: usize) -> io::Result<()> {
        self.buffer.drain(..self.at);
        self.start += std::mem::take(&mut self.at) as u64;
        let room = BUFFER_LEN - self.buffer.len();
        self.reader.by_ref().take(room as u64).read_to_end(&mut self.buffer)?;
        if self.buffer.len() < needed {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(())
    }
}
