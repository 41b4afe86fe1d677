//! Takes from an index the names that lead to other files.

use std::collections::BTreeSet;
use std::io::{self, Read};

use hashbrown::HashMap;

use super::tokens::{Token, Tokens};
use crate::resources::limits::{MAX_ENTRIES, MAX_INDEX_DEPTH};
use crate::text::name::{printable, shown};
use crate::text::name_set::NameHash;

/// How much of a kernel's name is kept for messages.
const SHOWN_NAME: usize = 80;

#[derive(Default)]
pub(crate) struct TensileIndex {
    /// The kernels of its own solutions, each once.
    pub kernels: Vec<IndexedKernel>,
    /// The file names, without a suffix, of the indexes that it leads to.
    pub placeholders: BTreeSet<String>,
}

pub(crate) struct IndexedKernel {
    pub hash: NameHash,
    /// The start of its name.
    pub shown: String,
    /// It was compiled from source, and so lies in a `.hsaco` file and not in a `.co` file.
    pub is_source: bool,
    /// How many solutions use it.
    pub solutions: usize,
}

pub(super) fn index(reader: impl Read) -> io::Result<Option<TensileIndex>> {
    let mut parser = Parser {
        tokens: Tokens::new(reader),
        index: TensileIndex::default(),
        positions: HashMap::new(),
        key: Vec::new(),
    };
    let mut has_library = false;
    for _ in 0..parser.start_map()? {
        parser.tokens.text(&mut parser.key)?;
        match &parser.key[..] {
            b"solutions" | b"solutions_blob" => parser.solutions()?,
            b"library" => {
                has_library = true;
                let token = parser.tokens.next()?;
                parser.node(token, 0)?;
            }
            _ => parser.tokens.skip_value()?,
        }
    }
    Ok(has_library.then_some(parser.index))
}

struct Parser<R> {
    tokens: Tokens<R>,
    index: TensileIndex,
    /// The position of each kernel in the index, by its name and by whether it is a source kernel.
    positions: HashMap<(NameHash, bool), usize>,
    /// The key of a map that was read last.
    key: Vec<u8>,
}

impl<R: Read> Parser<R> {
    /// Gives the number of entries of a map. Any other value is stepped over, and has none.
    fn start_map(&mut self) -> io::Result<u64> {
        match self.tokens.next()? {
            Token::Map { entries } => Ok(entries),
            other => self.tokens.skip_rest(other).map(|()| 0),
        }
    }

    fn solutions(&mut self) -> io::Result<()> {
        match self.tokens.next()? {
            Token::List { items } => (0..items).try_for_each(|_| self.solution()),
            Token::Bytes { len } => {
                let end = self.tokens.position() + len;
                while self.tokens.position() < end {
                    self.solution()?;
                }
                Ok(())
            }
            other => self.tokens.skip_rest(other),
        }
    }

    fn solution(&mut self) -> io::Result<()> {
        let mut name = Vec::new();
        let mut kernel_name = Vec::new();
        let mut is_source = false;
        for _ in 0..self.start_map()? {
            self.tokens.text(&mut self.key)?;
            match &self.key[..] {
                b"name" => self.tokens.text(&mut name)?,
                b"kernelName" => self.tokens.text(&mut kernel_name)?,
                b"sizeMapping" => is_source = self.says_source_kernel()?,
                _ => self.tokens.skip_value()?,
            }
        }
        // Only in hipBLASLt can several solutions share a kernel, which then has a name of its own.
        let kernel = if kernel_name.is_empty() { name } else { kernel_name };
        if kernel.is_empty() { Ok(()) } else { self.add_solution(&kernel, is_source) }
    }

    fn says_source_kernel(&mut self) -> io::Result<bool> {
        let mut is_source = false;
        for _ in 0..self.start_map()? {
            self.tokens.text(&mut self.key)?;
            let value = self.tokens.next()?;
            is_source |= self.key == b"sourceKernel" && value == Token::True;
            self.tokens.skip_rest(value)?;
        }
        Ok(is_source)
    }

    fn add_solution(&mut self, kernel: &[u8], is_source: bool) -> io::Result<()> {
        let kernels = &mut self.index.kernels;
        let hash = NameHash::of(kernel);
        let position = *self.positions.entry((hash, is_source)).or_insert(kernels.len());
        if position == kernels.len() {
            let shown = match kernel.split_at_checked(SHOWN_NAME) {
                Some((start, [_, ..])) => printable(start) + "...",
                _ => printable(kernel),
            };
            kernels.push(IndexedKernel { hash, shown, is_source, solutions: 0 });
        }
        kernels[position].solutions += 1;
        check_count(kernels.len(), "kernels")
    }

    /// Looks for placeholders in a value of the library's tree, whose token has been read.
    fn node(&mut self, token: Token, depth: usize) -> io::Result<()> {
        if depth > MAX_INDEX_DEPTH {
            return Err(past_limit(format!(
                "it is nested past the limit of {MAX_INDEX_DEPTH} levels"
            )));
        }
        match token {
            Token::Map { entries } => self.map_node(entries, depth),
            Token::List { items } => {
                for _ in 0..items {
                    let item = self.tokens.next()?;
                    self.node(item, depth + 1)?;
                }
                Ok(())
            }
            other => self.tokens.skip_rest(other),
        }
    }

    fn map_node(&mut self, entries: u64, depth: usize) -> io::Result<()> {
        let mut kind = Vec::new();
        let mut value = Vec::new();
        for _ in 0..entries {
            self.tokens.text(&mut self.key)?;
            match (&self.key[..], self.tokens.next()?) {
                (b"type", text @ Token::Text { .. }) => self.tokens.finish_text(text, &mut kind)?,
                (b"value", text @ Token::Text { .. }) => {
                    self.tokens.finish_text(text, &mut value)?
                }
                (_, other) => self.node(other, depth + 1)?,
            }
        }
        if kind == b"Placeholder" {
            self.index.placeholders.insert(printable(shown(&value)));
        }
        check_count(self.index.placeholders.len(), "placeholders")
    }
}

fn check_count(count: usize, things: &str) -> io::Result<()> {
    if count > MAX_ENTRIES {
        return Err(past_limit(format!(
            "the count of its {things} is past the limit of {MAX_ENTRIES}"
        )));
    }
    Ok(())
}

fn past_limit(text: String) -> io::Error {
    io::Error::new(io::ErrorKind::QuotaExceeded, text)
}
