//! What the rules need to know of a kernel's arguments.

#[derive(Clone, Copy, Default)]
pub(crate) struct Arguments {
    /// Where the last one ends in the kernarg segment.
    pub end: u32,
    pub has_completion_action: bool,
    pub has_default_queue: bool,
    /// The host passes a queue, so the kernel may have no use for the default one.
    pub has_queue: bool,
}

impl Arguments {
    pub(super) fn add(&mut self, offset: u32, size: u32, value_kind: &[u8]) {
        self.end = self.end.max(offset.saturating_add(size));
        match value_kind {
            b"hidden_completion_action" | b"HiddenCompletionAction" => {
                self.has_completion_action = true;
            }
            b"hidden_default_queue" | b"HiddenDefaultQueue" => self.has_default_queue = true,
            b"queue" | b"Queue" => self.has_queue = true,
            _ => {}
        }
    }
}
