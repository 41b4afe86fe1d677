//! Patched samples on the real comgr and ROCr.

use crate::oracle::compare;
use crate::support::Scratch;

#[test]
fn the_loader_alone_fills_the_handles_of_a_patched_sample() {
    let scratch = Scratch::with(&["enqueue.hsaco"]);
    scratch.kdbind("patch enqueue.hsaco -o patched").exits(0);
    assert_eq!(compare(&scratch.path("enqueue.hsaco"), &scratch.path("patched")), Ok(3));
}
