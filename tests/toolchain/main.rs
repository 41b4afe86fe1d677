//! Tests that need clang, lld, ROCr and comgr: `cargo test --test toolchain`. `.ci/run` installs
//! those. A tool that is missing fails the test; nothing here skips.

#[path = "../support/mod.rs"]
mod support;

mod bundlers;
mod compilers;
mod differential;
mod graph;
mod lld;
mod loader;
mod oracle;
mod recipes;
mod wrapper;
