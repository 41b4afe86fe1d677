//! What the rules need to know of a kernel's arguments.

use std::sync::Arc;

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
}

impl Arguments {
    pub(super) fn add(&mut self, offset: u32, size: u32, kind: &[u8]) {
        self.end = self.end.max(offset.saturating_add(size));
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
