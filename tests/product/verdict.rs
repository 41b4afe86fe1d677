//! The four properties of a verdict, over generated trees and settings.

use std::collections::BTreeSet;
use std::fs;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};

use crate::container_builder::*;
use crate::package_builder::*;
use crate::support::{KDBIND, Ran, Scratch, sample};

/// What a generated file holds.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Content {
    Text,
    Sound,
    ForGfx1030,
    Unbound,
    Bundle,
    SplitLibrary,
    Archive,
    CutBundle,
    BundleOfUnknownVersion,
    CutZip,
}

const UNREAD: [Content; 3] = [Content::CutBundle, Content::BundleOfUnknownVersion, Content::CutZip];

impl Content {
    fn bytes(self) -> Vec<u8> {
        let sound = sample("none.hsaco");
        let in_bundle = bundle(1, &[("gfx900", &sound)]);
        match self {
            Self::Text => b"no code\n".to_vec(),
            Self::Sound => sound,
            Self::ForGfx1030 => sample("gfx1030.hsaco"),
            Self::Unbound => sample("enqueue.hsaco"),
            Self::Bundle => in_bundle,
            Self::SplitLibrary => split_library("a.so", 1, &["k_@GFXARCH@.kpack"]),
            Self::Archive => kpack("gfx900", true, &[("a.so#0", &sound)]),
            Self::CutBundle => in_bundle[..200].to_vec(),
            Self::BundleOfUnknownVersion => {
                with(&compressed(3, Method::Zstd(3), &in_bundle), 4, 2, 9)
            }
            Self::CutZip => zip(STORED, &[("k", &in_bundle)])[..200].to_vec(),
        }
    }
}

#[derive(Clone, Debug)]
struct GeneratedFile {
    path: &'static str,
    content: Content,
}

fn trees() -> impl Strategy<Value = Vec<GeneratedFile>> {
    use Content::*;
    let paths =
        vec!["a.so", "gfx1030/k", "k-gfx900.co", "lib/b", "lib/c", "tests/d", "k_gfx900.kpack"];
    let kinds =
        [&[Text, Sound, Sound, ForGfx1030, Unbound, Bundle, SplitLibrary][..], &UNREAD].concat();
    let contents = prop::collection::vec(select(kinds), 7);
    (subsequence(paths, 1..6), contents).prop_map(|(paths, contents)| {
        let file = |(path, content): (&'static str, Content)| GeneratedFile {
            path,
            content: if path.ends_with(".kpack") { Archive } else { content },
        };
        paths.into_iter().zip(contents).map(file).collect()
    })
}

#[derive(Clone, Debug)]
struct Settings {
    flags: Vec<&'static str>,
    /// Each is a rule, and perhaps a path.
    exceptions: Vec<&'static str>,
}

/// None of these names `target-missing`.
fn settings() -> impl Strategy<Value = Settings> {
    let flags = vec![
        "--allow code-unread",
        "--allow entry-bounds,kpack-missing",
        "--allow handle-unbound",
        "--deny warnings",
        "--exclude tests/**",
        "--exclude *test*",
        "--expect-target gfx900",
        "--expect-target gfx1030",
    ];
    let exceptions = vec![
        "rule = 'code-unread'",
        "rule = 'entry-bounds'\npath = 'lib/*'",
        "rule = 'handle-unbound'\npath = '*test*'",
    ];
    (subsequence(flags, 0..4), subsequence(exceptions, 0..3))
        .prop_map(|(flags, exceptions)| Settings { flags, exceptions })
}

impl Settings {
    /// The flags, with a configuration that is written into `scratch`.
    fn words(&self, scratch: &Scratch) -> String {
        let entry = |keys: &&str| format!("[[exception]]\n{keys}\nreason = 'generated'\n");
        scratch.write("settings.toml", String::from_iter(self.exceptions.iter().map(entry)));
        let config = scratch.path("settings.toml");
        format!("{} --format json --config {}", self.flags.join(" "), config.display())
    }
}

fn write_tree(scratch: &Scratch, folder: &str, files: &[GeneratedFile]) {
    for file in files {
        scratch.write(&format!("{folder}/{}", file.path), file.content.bytes());
    }
}

/// Writes the same tree, with a hard link wherever two files have the same bytes.
fn write_linked_tree(scratch: &Scratch, folder: &str, files: &[GeneratedFile]) {
    write_tree(scratch, folder, files);
    let path = |file: &GeneratedFile| scratch.path(&format!("{folder}/{}", file.path));
    for file in files {
        let first = files.iter().find(|other| other.content == file.content).unwrap();
        if first.path != file.path {
            fs::remove_file(path(file)).unwrap();
            fs::hard_link(path(first), path(file)).unwrap();
        }
    }
}

/// Each finding as one line, with its path below `root` and without its severity. Unread code is an
/// error in a file that was named, and a warning in a folder.
fn findings(ran: &Ran, root: &str) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for object in ran.json()["objects"].as_array().unwrap() {
        let path =
            object["path"].as_str().unwrap().trim_start_matches(root).replace(['(', ')'], "");
        for finding in object["findings"].as_array().unwrap() {
            lines.insert(format!("{} {}", path.trim_start_matches('/'), finding["rule"]));
        }
    }
    lines
}

/// All that a report says but for its paths.
fn verdict(ran: &Ran) -> (Option<i32>, Vec<String>) {
    let report = ran.json();
    let objects = report["objects"].as_array().unwrap().iter();
    let all = objects.flat_map(|object| object["findings"].as_array().unwrap());
    let describe =
        |it: &serde_json::Value| format!("{} {} {}", it["rule"], it["severity"], it["fingerprint"]);
    (ran.status.code(), all.map(describe).collect())
}

proptest! {
    #![proptest_config(Config {
        cases: 120,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_tree_its_tar_and_its_zip_get_the_same_findings(files in trees(), settings in settings()) {
        let scratch = Scratch::new();
        let words = settings.words(&scratch);
        write_tree(&scratch, "tree", &files);
        let contents = Vec::from_iter(files.iter().map(|file| file.content.bytes()));
        let members = Vec::from_iter(files.iter().zip(&contents).map(|(file, it)| (file.path, &it[..])));
        scratch.write("p.tar", tar(&members));
        scratch.write("p.tgz", gzip(&tar(&members)));
        scratch.write("p.zip", zip(DEFLATED, &members));

        let in_tree = findings(&scratch.kdbind(&format!("verify tree {words}")), "tree");
        for package in ["p.tar", "p.tgz", "p.zip"] {
            let ran = scratch.kdbind(&format!("verify {package} {words}"));
            prop_assert_eq!(&findings(&ran, package), &in_tree, "{}", package);
        }
    }

    #[test]
    fn the_verdict_does_not_depend_on_where_a_tree_is_or_on_hard_links(
        files in trees(),
        settings in settings(),
        above in select(vec!["gfx900", "gfx1030/lib", "tests", "my-test-1"]),
    ) {
        let scratch = Scratch::new();
        let words = settings.words(&scratch);
        write_tree(&scratch, "tree", &files);
        let expected = verdict(&scratch.kdbind(&format!("verify tree {words}")));

        let moved = format!("up/{above}/tree");
        write_linked_tree(&scratch, &moved, &files);
        let absolute = scratch.path(&moved).display().to_string();
        for (folder, path) in [(".", &*moved), (".", &absolute), (&moved, "."), ("tree", &absolute)] {
            let mut command = scratch.command(KDBIND);
            command.current_dir(scratch.path(folder)).args(["verify", path]).args(words.split_whitespace());
            prop_assert_eq!(&verdict(&Ran::of(&mut command)), &expected, "{} in {}", path, folder);
        }
    }

    #[test]
    fn unread_code_never_covers_an_expected_gpu(
        mut files in trees(),
        settings in settings(),
        content in select(UNREAD.to_vec()),
    ) {
        let scratch = Scratch::new();
        let words = settings.words(&scratch);
        files.push(GeneratedFile { path: "lib/unread", content });
        write_tree(&scratch, "tree", &files);
        // A baseline of a run without the expected GPU accepts all but the gap.
        let without = scratch.kdbind("verify tree --format json");
        scratch.write("baseline.json", without.stdout);
        let ran = scratch.kdbind(&format!("verify tree {words} --expect-target gfx900 --baseline baseline.json"));
        let gap = |line: &String| line.starts_with("lib/unread") && line.contains("target-missing");
        prop_assert!(findings(&ran, "tree").iter().any(gap));
        prop_assert_eq!(ran.status.code(), Some(1));
    }

    #[test]
    fn what_passes_has_checked_or_compared_some_code(
        files in trees(),
        settings in settings(),
        selection in select(vec!["", "--target gfx1030", "--kernel nothing", "--exclude *"]),
        gate in select(vec!["spills", "kernels", "targets"]),
    ) {
        let scratch = Scratch::new();
        let words = settings.words(&scratch);
        write_tree(&scratch, "tree", &files);
        let ran = scratch.kdbind(&format!("verify tree {words}"));
        let has_object = |ran: &Ran| ran.json()["objects"].as_array().unwrap().iter().any(|it| it["target"].is_string());
        // A split library has no code object, but its reference to the archives has been checked.
        let is_split = files.iter().any(|file| file.content == Content::SplitLibrary);
        prop_assert!(!ran.status.success() || has_object(&ran) || is_split);

        if scratch.kdbind(&format!("diff tree tree --fail-on {gate} {selection}")).status.success() {
            // GPUs are compared whichever kernels are selected.
            let selection = if gate == "targets" && selection.starts_with("--kernel") { "" } else { selection };
            let seen = scratch.kdbind(&format!("inspect tree --format json {selection}"));
            prop_assert!(has_object(&seen) && !seen.stdout.contains("code-unread"));
            prop_assert!(gate == "targets" || seen.stdout.contains("\"vgpr_count\""));
        }
    }
}
