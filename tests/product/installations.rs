//! The faults between files. Each case is verified as a directory, as a wheel and as a compressed tar.

mod hosts;
mod kpack;
pub mod opening;
mod sets;
mod stores;
mod tensile;

use std::collections::BTreeMap;

use crate::container_builder::*;
use crate::installation_builder::*;
use crate::package_builder::*;
use crate::rules::assert_found;
use crate::support::{Scratch, sample};

/// These trip the rules about installations, for the test that every rule has a case.
pub const CASES: &[fn()] = &[
    tensile::one_missing_file_is_one_finding_with_its_cost,
    tensile::a_gpu_that_was_removed_whole_is_a_fault_only_if_it_is_expected,
    hosts::a_segment_that_dlopen_refuses_is_an_error,
    hosts::an_executable_stack_is_a_warning,
    hosts::another_releases_hip_is_an_error_without_a_copy_or_a_sibling,
    hosts::kernels_in_the_table_need_device_code,
    opening::a_missing_library_is_one_warning_with_its_chain,
    opening::a_library_out_of_reach_is_a_warning,
    opening::a_function_or_version_that_the_library_lacks_is_an_error,
    opening::two_copies_of_hip_are_a_warning,
    opening::a_wheel_must_open_on_the_glibc_of_its_tag,
    sets::a_wheel_without_code_stands_out_beside_another_build,
];

#[derive(Clone, Default)]
struct Tree(BTreeMap<String, Vec<u8>>);

impl Tree {
    fn with(mut self, path: &str, bytes: impl AsRef<[u8]>) -> Self {
        self.0.insert(path.into(), bytes.as_ref().into());
        self
    }

    /// Without the files whose path has this text in it.
    fn without(mut self, text: &str) -> Self {
        let before = self.0.len();
        self.0.retain(|path, _| !path.contains(text));
        assert!(self.0.len() < before, "no path has {text}");
        self
    }

    fn members(&self) -> Vec<(&str, &[u8])> {
        self.0.iter().map(|(path, bytes)| (&path[..], &bytes[..])).collect()
    }

    fn wheel(&self) -> Vec<u8> {
        zip(DEFLATED, &self.members())
    }

    fn written(&self) -> Scratch {
        let scratch = Scratch::new();
        for (path, bytes) in &self.0 {
            scratch.write(&format!("tree/{path}"), bytes);
        }
        scratch
    }

    /// Gives `PATH: RULE: MESSAGE` for each finding, which must be the same in all three forms. Paths are
    /// below the tree, with a slash before each member of a package.
    #[track_caller]
    fn findings(&self, flags: &str) -> Vec<String> {
        let scratch = self.written();
        scratch.write("tree.whl", self.wheel());
        scratch.write("tree.tgz", gzip(&tar(&self.members())));
        let in_folder = findings_in(&scratch, "tree", flags);
        for package in ["tree.whl", "tree.tgz"] {
            assert_eq!(findings_in(&scratch, package, flags), in_folder, "{package}");
        }
        in_folder
    }

    #[track_caller]
    fn rules(&self, flags: &str) -> Vec<String> {
        self.findings(flags)
            .iter()
            .map(|line| line.split(": ").nth(1).unwrap().to_owned())
            .collect()
    }
}

#[track_caller]
fn findings_in(scratch: &Scratch, path: &str, flags: &str) -> Vec<String> {
    let report = scratch.kdbind(&format!("verify {path} {flags} --format json")).json();
    assert_eq!(report["failures"], serde_json::json!([]));
    let mut lines = Vec::new();
    for object in report["objects"].as_array().unwrap() {
        let below =
            object["path"].as_str().unwrap()[path.len()..].replace('(', "/").replace(')', "");
        for finding in object["findings"].as_array().unwrap() {
            let [rule, message] = ["rule", "message"].map(|field| finding[field].as_str().unwrap());
            lines.push(format!("{}: {rule}: {message}", below.trim_start_matches('/')));
        }
    }
    lines.sort();
    lines
}

#[track_caller]
fn assert_trips(rule: &str, flags: &str, faulty: &Tree, sound: &Tree) {
    let [tripped, missed] = [faulty, sound].map(|tree| tree.rules(flags));
    let [tripped, missed] =
        [&tripped, &missed].map(|rules| Vec::from_iter(rules.iter().map(String::as_str)));
    assert_found(rule, &tripped, &missed);
}

const NOTHING: [&str; 0] = [];
