//! Tests that need only Rust and a C compiler.

#[path = "../support/mod.rs"]
mod support;

mod binding_options;
mod c_interface;
mod changing_files;
mod configuration;
mod container_builder;
mod containers;
mod diff;
mod doctor;
mod elf_editor;
mod file_handling;
mod fuzz_findings;
mod help;
mod inputs;
mod inspect;
mod inspect_resources;
mod installation_builder;
mod installations;
mod large_packages;
mod layers;
mod limits;
mod link;
mod machine_faults;
mod manual;
mod object_builder;
mod one_kernel;
mod package_builder;
mod patch;
mod path_functions;
mod properties;
mod pull_request;
mod released;
mod report_formats;
mod rules;
mod slim;
mod terminal;
mod typed_values;
mod unchecked_code;
mod unmoved;
mod verdict;
