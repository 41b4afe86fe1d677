//! The YAML metadata of code object version 2.
//!
//! LLVM writes block style, with each key on a line of its own, so a key is cut by dropping lines.
//! Anything written otherwise is read all the same, but gets no span, and a patch is refused.

use std::borrow::Cow;

use yaml_rust2::scanner::Marker;

use super::arguments::{Argument, Arguments, text};
use super::entry::{Format, KernelEntry, Key, Outline, Span, Unreadable};
use super::yaml_tree::{self, Node, Pair};

pub(super) fn read<'a>(
    bytes: &'a [u8],
    entries: &mut Vec<impl From<KernelEntry<'a>>>,
) -> Result<Outline<'a>, Unreadable> {
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    let root = yaml_tree::parse(text)?;
    if root.pairs().is_empty() {
        return Err(Unreadable::Malformed("it is not a map"));
    }
    let lines = Lines::new(text);
    let mut outline = Outline::default();
    if let Some(version) = root.get("Version").and_then(Node::list) {
        outline.version = version.iter().map(|part| part.number().map(u64::from)).collect();
    }
    if let Some(printf) = root.pair("Printf") {
        let span = lines.block(printf.key.start, b"");
        outline.printf = Some(&text[span.range()]);
    }
    if let Some(Pair { key, value }) = root.pair("Kernels") {
        let kernels = value.list().ok_or(Unreadable::Malformed("Kernels is not a list"))?;
        outline.kernels_header = Some(lines.span(line_index(key.start)));
        for kernel in kernels {
            entries.push(entry(kernel, &lines)?.into());
        }
    }
    Ok(outline)
}

fn entry<'a>(kernel: &Node, lines: &Lines) -> Result<KernelEntry<'a>, Unreadable> {
    let Some(first) = kernel.pairs().first() else {
        return Err(Unreadable::Malformed("a kernel is not a map with keys"));
    };
    let mut entry =
        KernelEntry { body: lines.block(first.key.start, b"-"), ..KernelEntry::default() };
    if let Some(name) = kernel.get(Key::Name.spelling(Format::Yaml)) {
        entry.name = entry.add_value(Key::Name, owned_text(name))?;
        entry.symbol = entry.add_value(Key::Symbol, owned_text(name))?;
    }
    if let Some(properties) = kernel.get("CodeProps") {
        read_code_properties(properties, &mut entry)?;
    }
    if let Some(list) = kernel.get(Key::Arguments.spelling(Format::Yaml)) {
        entry.set_arguments(arguments(list))?;
    }
    if let Some(attributes) = kernel.pair("Attrs") {
        read_attributes(attributes, lines, &mut entry)?;
    }
    Ok(entry)
}

fn owned_text<'a>(node: &Node) -> Option<Cow<'a, [u8]>> {
    Some(Cow::Owned(node.text()?.to_vec()))
}

fn read_code_properties(properties: &Node, entry: &mut KernelEntry) -> Result<(), Unreadable> {
    for pair in properties.pairs() {
        if let Some(text) = pair.key.text()
            && let Some(key) = Key::spelled(text, Format::Yaml)
            && key.is_numeric()
        {
            let number = match (key, pair.value.number()) {
                // Old compilers wrote the logarithm, as `amd_kernel_code_t` has it.
                (Key::WaveSize, Some(logarithm @ (5 | 6))) => Some(1 << logarithm),
                (_, number) => number,
            };
            entry.set_number(key, number)?;
        }
    }
    Ok(())
}

fn read_attributes(pair: &Pair, lines: &Lines, entry: &mut KernelEntry) -> Result<(), Unreadable> {
    let attributes = &pair.value;
    if !attributes.is_map() {
        return Err(Unreadable::Malformed("a kernel's Attrs is not a map"));
    }
    if attributes.get(Key::RequiredSize.spelling(Format::Yaml)).is_some() {
        entry.add_key(Key::RequiredSize)?;
    }
    if let Some(handle) = attributes.pair(Key::Handle.spelling(Format::Yaml)) {
        entry.handle = entry.add_value(Key::Handle, owned_text(&handle.value))?;
        // An `Attrs` without keys is no map, and the runtime would reject the kernel. So if the
        // handle is its only key, all of `Attrs` is cut out.
        let to_cut = if attributes.pairs().len() == 1 { pair } else { handle };
        let span = lines.block(to_cut.key.start, b"");
        if entry.body.start <= span.start && span.end <= entry.body.end {
            entry.handle_key = span;
        }
    }
    Ok(())
}

/// Version 2 gives no offsets: each argument follows the last at its own alignment.
fn arguments(list: &Node) -> Option<Arguments> {
    let mut arguments = Arguments::default();
    let mut all = Vec::new();
    for argument in list.list()? {
        let align = argument.get("Align")?.number()?;
        let size = argument.get("Size")?.number()?;
        let kind = snake_case(argument.get("ValueKind")?.text()?);
        let offset = arguments.end.checked_next_multiple_of(align)?;
        arguments.add(offset, size, &kind);
        let [name, type_name] =
            ["Name", "TypeName"].map(|key| argument.get(key).and_then(Node::text).map(text));
        all.push(Argument { offset, size, kind: text(&kind), name, type_name });
    }
    arguments.from_yaml = Some(all.into());
    Some(arguments)
}

/// Spells a kind such as `HiddenGlobalOffsetX` as later versions do: `hidden_global_offset_x`.
fn snake_case(name: &[u8]) -> Vec<u8> {
    if name == b"HiddenMultiGridSyncArg" {
        return b"hidden_multigrid_sync_arg".into();
    }
    let words: Vec<_> = name.chunk_by(|_, next| !next.is_ascii_uppercase()).collect();
    words.join(&b'_').to_ascii_lowercase()
}

/// The parser counts lines from 1, and `Lines` from 0.
fn line_index(marker: Marker) -> usize {
    marker.line() - 1
}

struct Lines<'a> {
    text: &'a [u8],
    /// Where each line starts, and last the end of the text.
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    fn new(text: &'a [u8]) -> Self {
        let mut starts = vec![0];
        for newline in memchr::memchr_iter(b'\n', text) {
            starts.push(newline + 1);
        }
        starts.push(text.len());
        Self { text, starts }
    }

    /// A line past the end of the text is empty.
    fn span(&self, index: usize) -> Span {
        match self.starts.get(index..=index + 1) {
            Some(&[start, end]) => Span::new(start..end),
            _ => Span::default(),
        }
    }

    fn line(&self, index: usize) -> &[u8] {
        &self.text[self.span(index).range()]
    }

    fn indent(&self, index: usize) -> usize {
        self.line(index).iter().take_while(|&&byte| byte == b' ').count()
    }

    /// The line of a key and the more deeply indented lines after it. The span is empty unless
    /// `lead` is all that stands before the key on its line.
    fn block(&self, key: Marker, lead: &[u8]) -> Span {
        /// No key in block style stands further right, and to look would take time.
        const WIDEST_INDENT: usize = 256;
        let first = line_index(key);
        let before_key = self.line(first).get(..key.col());
        if key.col() > WIDEST_INDENT || before_key.map(<[u8]>::trim_ascii) != Some(lead) {
            return Span::default();
        }
        let indent = self.indent(first);
        let mut last = first;
        while self.indent(last + 1) > indent {
            last += 1;
        }
        Span { start: self.span(first).start, end: self.span(last).end }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_required_size_is_among_the_attributes() {
        let text = b"---\nKernels:\n  - Name: a\n    Attrs:\n      ReqdWorkGroupSize: [ 64, 1, 1 ]\n  - Name: b\n";
        let mut entries = Vec::<KernelEntry>::new();
        assert!(read(text, &mut entries).is_ok());
        assert_eq!(
            Vec::from_iter(entries.iter().map(|it| it.has(Key::RequiredSize))),
            [true, false]
        );
    }
}
