//! Which files are opened, and in which order.
//!
//! A *start* is a linked file that has device code or needs a library of ROCm. Many a library opens only
//! below the one that brings it in, whose `DT_RPATH` it inherits. So the files that need a start come
//! before it, and a start is opened by itself only if none of them has loaded it.

use hashbrown::HashMap;

use crate::container::Linkage;
use crate::text::slash_path::last_name;
use crate::tree::{InstalledMember, LibraryIndex};

pub(crate) fn is_start(member: &InstalledMember, linkage: &Linkage) -> bool {
    !member.contents.hosts().is_empty() || linkage.uses_rocm()
}

enum Step {
    /// Put the files that need this one into the order, and then itself.
    Visit(usize),
    Append(usize),
}

/// The starts and the files that lead to them, by their positions in `LibraryIndex::linked`.
pub(crate) fn users_first(index: &LibraryIndex) -> Vec<usize> {
    let mut users_by_name: HashMap<String, Vec<usize>> = HashMap::new();
    let mut steps = Vec::new();
    for (position, file) in index.linked.iter().enumerate().rev() {
        for name in &file.linkage.needed {
            users_by_name.entry(last_name(name).to_ascii_lowercase()).or_default().push(position);
        }
        if is_start(&file.member, file.linkage) {
            steps.push(Step::Visit(position));
        }
    }
    let mut is_visited = vec![false; index.linked.len()];
    let mut order = Vec::new();
    while let Some(step) = steps.pop() {
        match step {
            Step::Append(position) => order.push(position),
            Step::Visit(position) if is_visited[position] => {}
            Step::Visit(position) => {
                is_visited[position] = true;
                steps.push(Step::Append(position));
                let file = &index.linked[position];
                for name in file.names() {
                    let users = users_by_name.remove(&name.to_ascii_lowercase());
                    steps.extend(users.into_iter().flatten().map(Step::Visit));
                }
            }
        }
    }
    order
}
