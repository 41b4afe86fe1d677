//! The YAML metadata of code object version 2.
//!
//! LLVM writes block style, with each key on a line of its own, so a key is cut by dropping lines.
//! Anything written otherwise is read all the same, but gets no span, and a patch is refused.

use std::borrow::Cow;

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::Marker;

use super::arguments::Arguments;
use super::entry::{Entry, Format, Key, NUMBERS, Outline, Span, Unreadable};
use crate::bytes::limits::MAX_METADATA_DEPTH;

/// The parser takes characters, but names are bytes. Each byte from 0x80 up goes through it as a
/// character of the private use area, which also makes its columns count bytes.
const HIGH_BYTES: u32 = 0xf700;

enum Node {
    Scalar(Vec<u8>),
    List(Vec<Placed>),
    Map(Vec<(Placed, Placed)>),
}

struct Placed {
    node: Node,
    start: Marker,
}

impl Placed {
    fn text(&self) -> Option<&[u8]> {
        if let Node::Scalar(text) = &self.node { Some(text) } else { None }
    }

    fn number(&self) -> Option<u32> {
        str::from_utf8(self.text()?).ok()?.parse().ok()
    }

    fn list(&self) -> Option<&[Placed]> {
        if let Node::List(items) = &self.node { Some(items) } else { None }
    }

    fn pairs(&self) -> &[(Placed, Placed)] {
        if let Node::Map(pairs) = &self.node { pairs } else { &[] }
    }

    fn pair(&self, key: &str) -> Option<&(Placed, Placed)> {
        self.pairs().iter().find(|(other, _)| other.text() == Some(key.as_bytes()))
    }

    fn get(&self, key: &str) -> Option<&Placed> {
        self.pair(key).map(|(_, value)| value)
    }
}

pub(super) fn read<'a>(
    bytes: &'a [u8],
    entries: &mut Vec<impl From<Entry<'a>>>,
) -> Result<Outline<'a>, Unreadable> {
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    let root = parse(text)?;
    if root.pairs().is_empty() {
        return Err(Unreadable::Malformed("it is not a map"));
    }
    let lines = Lines::new(text);
    let mut outline = Outline::default();
    if let Some(version) = root.get("Version").and_then(Placed::list) {
        outline.version = version.iter().map(|part| part.number().map(u64::from)).collect();
    }
    if let Some((key, _)) = root.pair("Printf") {
        outline.printf = Some(&text[lines.block(key.start, b"").range()]);
    }
    if let Some((key, kernels)) = root.pair("Kernels") {
        let kernels = kernels.list().ok_or(Unreadable::Malformed("Kernels is not a list"))?;
        outline.kernels_header = Some(lines.line(key.start.line() - 1));
        for kernel in kernels {
            entries.push(entry(kernel, &lines)?.into());
        }
    }
    Ok(outline)
}

fn entry<'a>(kernel: &Placed, lines: &Lines) -> Result<Entry<'a>, Unreadable> {
    let (first_key, _) =
        kernel.pairs().first().ok_or(Unreadable::Malformed("a kernel is not a map with keys"))?;
    let mut entry = Entry { body: lines.block(first_key.start, b"-"), ..Entry::default() };
    let owned = |value: &Placed| Cow::Owned(value.text().unwrap_or_default().to_vec());
    if let Some(name) = kernel.get(Key::Name.spelling(Format::Yaml)) {
        (entry.name, entry.symbol) = (owned(name), owned(name));
        entry.meet(Key::Name, name.text().is_some())?;
        entry.meet(Key::Symbol, name.text().is_some())?;
    }
    for (key, value) in kernel.get("CodeProps").map_or(&[][..], Placed::pairs) {
        if let Some(key) = key.text().and_then(|text| Key::spelled(text, Format::Yaml))
            && (key as usize) < NUMBERS
        {
            // Old compilers wrote the logarithm, as `amd_kernel_code_t` has it.
            let number = value.number().map(|number| match (key, number) {
                (Key::WaveSize, 5 | 6) => 1 << number,
                _ => number,
            });
            entry.set_number(key, number)?;
        }
    }
    if let Some(list) = kernel.get(Key::Arguments.spelling(Format::Yaml)) {
        let arguments = arguments(list);
        entry.meet(Key::Arguments, arguments.is_some())?;
        entry.arguments = arguments.unwrap_or_default();
    }
    if let Some((attributes_key, attributes)) = kernel.pair("Attrs") {
        if attributes.get(Key::RequiredSize.spelling(Format::Yaml)).is_some() {
            entry.meet(Key::RequiredSize, true)?;
        }
        if let Some((key, handle)) = attributes.pair(Key::Handle.spelling(Format::Yaml)) {
            entry.handle = owned(handle);
            entry.meet(Key::Handle, handle.text().is_some())?;
            // An `Attrs` without keys is no map, and the runtime would reject the kernel.
            let doomed = if attributes.pairs().len() == 1 { attributes_key } else { key };
            let span = lines.block(doomed.start, b"");
            if entry.body.start <= span.start && span.end <= entry.body.end {
                entry.handle_key = span;
            }
        } else if !matches!(attributes.node, Node::Map(_)) {
            return Err(Unreadable::Malformed("a kernel's Attrs is not a map"));
        }
    }
    Ok(entry)
}

/// Version 2 gives no offsets: each argument follows the last at its own alignment.
fn arguments(list: &Placed) -> Option<Arguments> {
    let mut arguments = Arguments::default();
    for argument in list.list()? {
        let offset = arguments.end.checked_next_multiple_of(argument.get("Align")?.number()?)?;
        arguments.add(
            offset,
            argument.get("Size")?.number()?,
            &snake_case(argument.get("ValueKind")?.text()?),
        );
    }
    Some(arguments)
}

/// `HiddenGlobalOffsetX` as later versions spell it.
fn snake_case(name: &[u8]) -> Vec<u8> {
    let words = name.chunk_by(|_, next| !next.is_ascii_uppercase());
    match name {
        b"HiddenMultiGridSyncArg" => b"hidden_multigrid_sync_arg".into(),
        _ => Vec::from_iter(words).join(&b'_').to_ascii_lowercase(),
    }
}

fn parse(text: &[u8]) -> Result<Placed, Unreadable> {
    let characters = text.iter().map(|&byte| match byte {
        0..0x80 => char::from(byte),
        _ => char::from_u32(HIGH_BYTES + u32::from(byte)).unwrap_or_default(),
    });
    let mut parser = Parser::new(characters);
    // The lists and maps that are still open, each with the nodes so far.
    let mut open = Vec::new();
    loop {
        let (event, start) = parser.next_token().map_err(|error| match error.info() {
            "recursion limit exceeded" => Unreadable::TooDeep,
            _ => Unreadable::Malformed("it is not valid YAML"),
        })?;
        let placed = match event {
            Event::Scalar(text, ..) => Placed { node: Node::Scalar(to_bytes(&text)), start },
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                if open.len() == MAX_METADATA_DEPTH {
                    return Err(Unreadable::TooDeep);
                }
                open.push((start, Vec::new()));
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let (start, nodes) = open.pop().ok_or(Unreadable::Malformed("it is unbalanced"))?;
                if event == Event::SequenceEnd {
                    Placed { node: Node::List(nodes), start }
                } else {
                    let mut nodes = nodes.into_iter();
                    let pairs = std::iter::from_fn(|| nodes.next().zip(nodes.next()));
                    Placed { node: Node::Map(pairs.collect()), start }
                }
            }
            Event::Alias(_) => return Err(Unreadable::Alias),
            Event::StreamEnd => return Err(Unreadable::Malformed("it is empty")),
            _ => continue,
        };
        match open.last_mut() {
            Some((_, nodes)) => nodes.push(placed),
            None => return Ok(placed),
        }
    }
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

struct Lines<'a> {
    text: &'a [u8],
    /// Where each line starts, and last the end of the text.
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    fn new(text: &'a [u8]) -> Self {
        let breaks = memchr::memchr_iter(b'\n', text).map(|at| at + 1);
        Self { text, starts: [0].into_iter().chain(breaks).chain([text.len()]).collect() }
    }

    fn line(&self, index: usize) -> Span {
        match self.starts.get(index..=index + 1) {
            Some(&[start, end]) => Span::new(start..end),
            _ => Span::default(),
        }
    }

    /// The line of a key and the deeper ones after it, if only `lead` stands before the key.
    fn block(&self, key: Marker, lead: &[u8]) -> Span {
        /// No key in block style stands further right, and to look would take time.
        const WIDEST_INDENT: usize = 256;
        let index = key.line() - 1;
        let text = |index: usize| &self.text[self.line(index).range()];
        let before_key = text(index).get(..key.col());
        if key.col() > WIDEST_INDENT || before_key.map(<[u8]>::trim_ascii) != Some(lead) {
            return Span::default();
        }
        let indent = |index: usize| text(index).iter().take_while(|&&byte| byte == b' ').count();
        let deeper = (index + 1..).take_while(|&next| indent(next) > indent(index)).count();
        Span { start: self.line(index).start, end: self.line(index + deeper).end }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_required_size_is_among_the_attributes() {
        let text = b"---\nKernels:\n  - Name: a\n    Attrs:\n      ReqdWorkGroupSize: [ 64, 1, 1 ]\n  - Name: b\n";
        let mut entries = Vec::<Entry>::new();
        assert!(read(text, &mut entries).is_ok());
        assert_eq!(
            Vec::from_iter(entries.iter().map(|it| it.has(Key::RequiredSize))),
            [true, false]
        );
    }
}
