//! A kernel's arguments, and what the rules need to know of them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde::Serialize;

use crate::text::name::{printable, shown};

/// One argument of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Argument {
    /// Where it starts in the kernarg segment.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
    /// Such as `by_value`, `global_buffer` or `hidden_block_count_x`.
    pub kind: String,
    /// Its name in the source, if the compiler has kept that.
    pub name: Option<String>,
    /// Its type in the source, if the compiler has kept that.
    pub type_name: Option<String>,
}

pub(super) fn text(bytes: &[u8]) -> String {
    printable(shown(bytes))
}

#[derive(Clone, Default)]
pub(crate) struct Arguments {
    /// Where the last argument ends in the kernarg segment.
    pub end: u32,
    pub has_completion_action: bool,
    pub has_default_queue: bool,
    /// The host passes a queue, so the kernel may have no use for the default one.
    pub has_queue: bool,
    pub has_hostcall: bool,
    pub has_dynamic_lds_size: bool,
    /// The first kind that CLR does not know.
    pub unknown_kind: Option<Arc<[u8]>>,
    /// A hash of the offset, the size and the kind of each.
    pub layout: u64,
    /// YAML is slow to read twice, so its list is kept. MessagePack's is decoded when it is wanted.
    pub(super) from_yaml: Option<Arc<[Argument]>>,
}

impl Arguments {
    pub(super) fn add(&mut self, offset: u32, size: u32, kind: &[u8]) {
        self.end = self.end.max(offset.saturating_add(size));
        let mut hasher = DefaultHasher::new();
        (self.layout, offset, size, kind).hash(&mut hasher);
        self.layout = hasher.finish();
        match kind {
            b"hidden_completion_action" => self.has_completion_action = true,
            b"hidden_default_queue" => self.has_default_queue = true,
            b"queue" => self.has_queue = true,
            b"hidden_hostcall_buffer" => self.has_hostcall = true,
            b"hidden_dynamic_lds_size" => self.has_dynamic_lds_size = true,
            _ => {
                if !is_plain(kind) && self.unknown_kind.is_none() {
                    self.unknown_kind = Some(kind.into());
                }
            }
        }
    }
}

/// Whether this is one of the kinds that CLR knows and that no rule asks about.
fn is_plain(kind: &[u8]) -> bool {
    match kind.strip_prefix(b"hidden_") {
        None => matches!(
            kind,
            b"by_value"
                | b"global_buffer"
                | b"dynamic_shared_pointer"
                | b"sampler"
                | b"image"
                | b"pipe"
        ),
        Some([name @ .., b'_', b'x'..=b'z']) => {
            matches!(name, b"global_offset" | b"block_count" | b"group_size" | b"remainder")
        }
        Some(name) => matches!(
            name,
            b"none"
                | b"printf_buffer"
                | b"multigrid_sync_arg"
                | b"heap_v1"
                | b"grid_dims"
                | b"private_base"
                | b"shared_base"
                | b"queue_ptr"
        ),
    }
}
