//! Rules that need the enqueue graph.

use super::findings::Findings;
use crate::analysis::graph::Graph;
use crate::diagnostic::{Rule, fault};
use crate::loader::Loaded;

pub(super) fn check(loaded: &Loaded, findings: &mut Findings) {
    let is_wanted = findings.wants(Rule::HandleUnused) || findings.wants(Rule::EnqueueArguments);
    if loaded.handles.is_empty() || !is_wanted {
        return;
    }
    let mut graph = Graph::new(loaded);
    for handle in graph.unused().into_iter().map(|id| loaded.handle(id)) {
        let name = handle.symbol.quoted();
        findings.add(fault!(HandleUnused, "no code uses handle {name}").about(handle));
    }
    for kernel in &loaded.object.kernels {
        let arguments = &kernel.entry.arguments;
        let has_queue = arguments.has_default_queue || arguments.has_queue;
        let missing = match (arguments.has_completion_action, has_queue) {
            (true, true) => continue,
            (true, false) => "the argument hidden_default_queue",
            (false, true) => "the argument hidden_completion_action",
            (false, false) => "the arguments hidden_completion_action and hidden_default_queue",
        };
        if let Some(handle) =
            graph.reach(kernel.descriptor).handles.first().map(|&id| loaded.handle(id))
        {
            let (kernel, name) = (kernel.quoted(), handle.symbol.quoted());
            let fault = fault!(
                EnqueueArguments,
                "kernel {kernel} reaches handle {name}, but lacks {missing}"
            );
            findings.add(fault.about(handle));
        }
    }
}
