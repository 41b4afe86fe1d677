//! The enqueue graph as a tree of text.

use std::borrow::Cow;
use std::io;

use hashbrown::{HashMap, HashSet};

use super::page::Page;
use crate::bytes::demangle::readable;
use crate::report::{Kernel, Object};

/// Deeper levels are not indented further, which keeps the tree's size linear.
const DEEPEST_INDENT: usize = 32;

/// Each kernel's children stand under it once; a second mention refers back.
pub(super) fn write(page: &mut Page, object: &Object) -> io::Result<()> {
    let parents: Vec<_> =
        object.kernels.iter().filter(|kernel| branches(kernel).next().is_some()).collect();
    if parents.is_empty() {
        return Ok(());
    }
    page.start_paragraph()?;
    page.verbatim("ENQUEUES")?;
    let mut unshown: HashMap<&str, _> =
        parents.iter().map(|&kernel| (&*kernel.name, Some(kernel))).collect();
    let children: HashSet<&String> = parents.iter().flat_map(|kernel| &kernel.enqueues).collect();
    // After the true roots come kernels that only a cycle leads to.
    for root in parents.iter().filter(|kernel| !children.contains(&kernel.name)).chain(&parents) {
        let Some(root) = unshown.get_mut(&*root.name).and_then(Option::take) else { continue };
        page.verbatim(&readable(&root.name))?;
        // For each level, its branches to come, and what stands before them.
        let mut levels = vec![(branches(root).peekable(), String::new())];
        while let Some((rest, indent)) = levels.last_mut() {
            let Some(text) = rest.next() else {
                levels.pop();
                continue;
            };
            let (fork, stem) =
                if rest.peek().is_none() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            let parent = unshown.get_mut(&*text).map(Option::take);
            let note = if matches!(parent, Some(None)) { " (see above)" } else { "" };
            page.verbatim(&format!("{indent}{fork}{}{note}", readable(&text)))?;
            let indent = indent.clone() + if levels.len() <= DEEPEST_INDENT { stem } else { "" };
            levels.extend(parent.flatten().map(|kernel| (branches(kernel).peekable(), indent)));
        }
    }
    Ok(())
}

fn branches(kernel: &Kernel) -> impl Iterator<Item = Cow<'_, str>> {
    let unknown = kernel.enqueues_unknown.iter().map(|why| format!("unknown: {why}").into());
    kernel.enqueues.iter().map(Cow::from).chain(unknown)
}
