//! Tests that need only Rust and a C compiler.

#[path = "../support/mod.rs"]
mod support;

mod c_interface;
mod changing_files;
mod configuration;
mod container_builder;
mod containers;
mod diff;
mod doctor;
mod elf;
mod files;
mod fuzz_findings;
mod generated;
mod inspect;
mod installation_builder;
mod installations;
mod large_packages;
mod layers;
mod limits;
mod link;
mod machine_faults;
mod manual;
mod one_kernel;
mod options;
mod package_builder;
mod patch;
mod paths;
mod properties;
mod pull_request;
mod released;
mod reports;
mod resources;
mod rules;
mod terminal;
mod typed;
mod unchecked;
mod unmoved;
mod verdict;
