//! Tests that need clang, lld and AMD's runtimes: `cargo test --test toolchain`. `.ci/run` installs
//! the tools, and `release.rs` unpacks the runtimes. A missing tool fails the test; nothing skips.

#[path = "../support/mod.rs"]
mod support;

mod bundlers;
mod children;
mod compilers;
mod differential;
mod graph;
mod hip;
mod linker_scripts;
mod lld;
mod loader;
mod oracle;
mod program_binary;
mod recipes;
mod release;
mod savings;
mod source_lines;
mod wrapper;
