//! Parses YAML into a tree whose nodes know where in the text they start.

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::{Marker, ScanError};

use super::entry::Unreadable;
use crate::resources::limits::MAX_METADATA_DEPTH;

/// The parser takes characters, but names are bytes. Each byte from 0x80 up goes through it as a
/// character of the private use area, which also makes its columns count bytes.
const HIGH_BYTES: u32 = 0xf700;

pub(super) struct Node {
    contents: Contents,
    pub start: Marker,
}

enum Contents {
    Scalar(Vec<u8>),
    List(Vec<Node>),
    Map(Vec<Pair>),
}

pub(super) struct Pair {
    pub key: Node,
    pub value: Node,
}

impl Node {
    pub fn text(&self) -> Option<&[u8]> {
        if let Contents::Scalar(text) = &self.contents { Some(text) } else { None }
    }

    pub fn number(&self) -> Option<u32> {
        let text = str::from_utf8(self.text()?).ok()?;
        text.parse().ok()
    }

    pub fn list(&self) -> Option<&[Node]> {
        if let Contents::List(items) = &self.contents { Some(items) } else { None }
    }

    pub fn is_map(&self) -> bool {
        matches!(self.contents, Contents::Map(_))
    }

    /// A node that is not a map has no pairs.
    pub fn pairs(&self) -> &[Pair] {
        if let Contents::Map(pairs) = &self.contents { pairs } else { &[] }
    }

    pub fn pair(&self, key: &str) -> Option<&Pair> {
        self.pairs().iter().find(|pair| pair.key.text() == Some(key.as_bytes()))
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.pair(key).map(|pair| &pair.value)
    }
}

/// A list or map whose end the parser has not reached yet.
struct Unfinished {
    start: Marker,
    children: Vec<Node>,
}

/// Parses the first document of `text`.
pub(super) fn parse(text: &[u8]) -> Result<Node, Unreadable> {
    let mut parser = Parser::new(text.iter().copied().map(to_char));
    let mut unfinished = Vec::new();
    loop {
        let (event, start) = parser.next_token().map_err(to_unreadable)?;
        let node = match event {
            Event::Scalar(text, ..) => Node { contents: Contents::Scalar(to_bytes(&text)), start },
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                if unfinished.len() == MAX_METADATA_DEPTH {
                    return Err(Unreadable::TooDeep);
                }
                unfinished.push(Unfinished { start, children: Vec::new() });
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(Unfinished { start, children }) = unfinished.pop() else {
                    return Err(Unreadable::Malformed("it is unbalanced"));
                };
                let contents = match event {
                    Event::SequenceEnd => Contents::List(children),
                    _ => Contents::Map(into_pairs(children)),
                };
                Node { contents, start }
            }
            Event::Alias(_) => return Err(Unreadable::Alias),
            Event::StreamEnd => return Err(Unreadable::Malformed("it is empty")),
            _ => continue,
        };
        match unfinished.last_mut() {
            Some(parent) => parent.children.push(node),
            None => return Ok(node),
        }
    }
}

/// The parser gives a map's keys and values alternately.
fn into_pairs(nodes: Vec<Node>) -> Vec<Pair> {
    let mut pairs = Vec::with_capacity(nodes.len() / 2);
    let mut nodes = nodes.into_iter();
    while let Some(key) = nodes.next()
        && let Some(value) = nodes.next()
    {
        pairs.push(Pair { key, value });
    }
    pairs
}

fn to_unreadable(error: ScanError) -> Unreadable {
    match error.info() {
        "recursion limit exceeded" => Unreadable::TooDeep,
        _ => Unreadable::Malformed("it is not valid YAML"),
    }
}

fn to_char(byte: u8) -> char {
    if byte.is_ascii() {
        return char::from(byte);
    }
    char::from_u32(HIGH_BYTES + u32::from(byte)).unwrap_or_default()
}

fn to_bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for c in text.chars() {
        match u32::from(c).checked_sub(HIGH_BYTES) {
            Some(byte @ 0x80..=0xff) => bytes.push(byte as u8),
            _ => bytes.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}
