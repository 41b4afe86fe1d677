//! Rules that need the enqueue graph.

use super::findings::Findings;
use crate::analysis::graph::Graph;
use crate::code_object::Kernel;
use crate::diagnostic::{Rule, fault};
use crate::loader::Loaded;

pub(super) fn check(loaded: &Loaded, findings: &mut Findings) {
    let is_wanted = findings.wants(Rule::HandleUnused) || findings.wants(Rule::EnqueueArguments);
    if loaded.handles.is_empty() || !is_wanted {
        return;
    }
    let mut graph = Graph::new(loaded);
    for id in graph.unused() {
        let handle = loaded.handle(id);
        let name = handle.symbol.quoted();
        findings.add(fault!(HandleUnused, "no code uses handle {name}").about(handle));
    }
    for kernel in &loaded.object.kernels {
        let Some(missing) = missing_arguments(kernel) else { continue };
        let reach = graph.reach(kernel.descriptor);
        let Some(&id) = reach.handles.first() else { continue };
        let handle = loaded.handle(id);
        let fault = fault!(
            EnqueueArguments,
            "kernel {} reaches handle {}, but lacks {missing}",
            kernel.quoted(),
            handle.symbol.quoted()
        );
        findings.add(fault.about(handle));
    }
}

/// Names the hidden arguments that the kernel would need to enqueue another, and does not have.
fn missing_arguments(kernel: &Kernel) -> Option<&'static str> {
    let arguments = &kernel.entry.arguments;
    let lacks_queue = !arguments.has_default_queue && !arguments.has_queue;
    let lacks_action = !arguments.has_completion_action;
    if lacks_action && lacks_queue {
        Some("the arguments hidden_completion_action and hidden_default_queue")
    } else if lacks_action {
        Some("the argument hidden_completion_action")
    } else if lacks_queue {
        Some("the argument hidden_default_queue")
    } else {
        None
    }
}
