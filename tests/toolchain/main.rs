//! Tests that need clang, lld and AMD's runtimes: `cargo test --test toolchain`. `.ci/run` installs
//! the tools, and `release.rs` unpacks the runtimes. A missing tool fails the test; nothing skips.

#[allow(dead_code, reason = "the other test program uses the rest")]
#[path = "../product/container_builder.rs"]
mod container_builder;
#[path = "../support/mod.rs"]
mod support;

mod agreement;
mod archivers;
mod bases;
mod bundlers;
mod children;
mod compilers;
mod decoder;
mod differential;
mod doctor;
mod doctor_machines;
mod dynamic_loader;
mod graph;
mod hip;
mod hosts;
mod installations;
mod instructions;
mod library_trees;
mod linker_scripts;
mod lld;
mod loader;
mod occupancy;
mod oracle;
mod placements;
mod program_binary;
mod programs;
mod random;
mod random_functions;
mod rebuilds;
mod recipes;
mod release;
mod savings;
mod slim;
mod source_lines;
mod wrapper;
