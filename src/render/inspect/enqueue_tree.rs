//! The enqueue graph as a tree of text.

use std::borrow::Cow;
use std::io;
use std::iter::Peekable;

use hashbrown::{HashMap, HashSet};

use crate::render::toolkit::page::Page;
use crate::report::{Kernel, Object};
use crate::text::demangle::readable;

/// Deeper levels are not indented further, which keeps the tree's size linear.
const DEEPEST_INDENT: usize = 32;

/// A kernel whose branches are being written.
struct Level<B: Iterator> {
    remaining: Peekable<B>,
    /// This stands before each of the branches.
    indent: String,
}

/// The kernels that have branches, by name. An entry becomes `None` once its kernel is shown.
type Unshown<'k> = HashMap<&'k str, Option<&'k Kernel>>;

/// Each kernel's children stand under it once; a second mention refers back.
pub(super) fn write(page: &mut Page, object: &Object) -> io::Result<()> {
    let parents: Vec<_> =
        object.kernels.iter().filter(|kernel| branches(kernel).next().is_some()).collect();
    if parents.is_empty() {
        return Ok(());
    }
    page.start_paragraph()?;
    page.verbatim("ENQUEUES")?;
    let mut unshown: Unshown =
        parents.iter().map(|&kernel| (&*kernel.name, Some(kernel))).collect();
    let children: HashSet<&String> = parents.iter().flat_map(|kernel| &kernel.enqueues).collect();
    let roots = parents.iter().filter(|kernel| !children.contains(&kernel.name));
    // After the true roots come kernels that only a cycle leads to.
    for candidate in roots.chain(&parents) {
        if let Some(root) = unshown.get_mut(&*candidate.name).and_then(Option::take) {
            write_from(page, root, &mut unshown)?;
        }
    }
    Ok(())
}

fn write_from(page: &mut Page, root: &Kernel, unshown: &mut Unshown) -> io::Result<()> {
    page.verbatim(&readable(&root.name))?;
    let mut levels = vec![Level { remaining: branches(root).peekable(), indent: String::new() }];
    while let Some(level) = levels.last_mut() {
        let Some(name) = level.remaining.next() else {
            levels.pop();
            continue;
        };
        let is_last = level.remaining.peek().is_none();
        let fork = if is_last { "└─ " } else { "├─ " };
        let entry = unshown.get_mut(&*name);
        let was_shown = matches!(entry, Some(None));
        let note = if was_shown { " (see above)" } else { "" };
        page.verbatim(&format!("{}{fork}{}{note}", level.indent, readable(&name)))?;

        if let Some(child) = entry.and_then(Option::take) {
            let mut indent = level.indent.clone();
            if levels.len() <= DEEPEST_INDENT {
                indent += if is_last { "   " } else { "│  " };
            }
            levels.push(Level { remaining: branches(child).peekable(), indent });
        }
    }
    Ok(())
}

fn branches(kernel: &Kernel) -> impl Iterator<Item = Cow<'_, str>> {
    let unknown = kernel.enqueues_unknown.iter().map(|why| format!("unknown: {why}").into());
    kernel.enqueues.iter().map(Cow::from).chain(unknown)
}
