//! Holds the model of the dynamic loader to glibc's own, on generated trees.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use rayon::prelude::*;

use crate::library_trees::{self, FIRST};
use crate::random::{Random, setting};
use crate::support::{Scratch, project};

/// What the first failure of `dlopen` is, and a part of the finding that must tell it.
fn expectation(error: &str) -> (&'static str, String) {
    let (name, reason) = error.trim().split_once(": ").unwrap();
    if reason.starts_with("cannot open") || reason.starts_with("wrong ELF class") {
        // The loader has put the folder in the place of `$ORIGIN`.
        ("not found", format!("{}'", name.rsplit('/').next().unwrap()))
    } else if reason.starts_with("version `") {
        ("version", format!("'{}'", reason.split(['`', '\'']).nth(1).unwrap()))
    } else {
        assert!(["file too short", "invalid ELF header"].contains(&reason), "{error}");
        ("no library", format!("{}', which is no library", name.rsplit('/').next().unwrap()))
    }
}

/// The files that `ldd` loads, as paths below the tree without links.
fn loaded_by_ldd(scratch: &Scratch) -> BTreeSet<String> {
    let listing = scratch.shell(&format!("ldd \"$PWD/tree/{FIRST}\"")).exits(0).stdout;
    let top = fs::canonicalize(scratch.path("tree")).unwrap();
    let mut files = BTreeSet::from([FIRST.to_owned()]);
    for word in listing.split_whitespace().filter(|word| word.contains("/tree/")) {
        let real = fs::canonicalize(word).unwrap();
        files.insert(real.strip_prefix(&top).unwrap().display().to_string());
    }
    files
}

/// `verify` warns of each such library that it takes to be loaded, and so shows which those are.
fn ask_for_executable_stacks(scratch: &Scratch) {
    const STACK_HEADER: [u8; 8] = [0x51, 0xe5, 0x74, 0x64, 6, 0, 0, 0];
    let entries = walkdir::WalkDir::new(scratch.path("tree")).into_iter().map(Result::unwrap);
    for entry in entries.filter(|entry| entry.file_type().is_file()) {
        let mut bytes = fs::read(entry.path()).unwrap();
        if let Some(at) = memchr::memmem::find(&bytes, &STACK_HEADER) {
            bytes[at + 4] = 7;
            fs::write(entry.path(), bytes).unwrap();
        }
    }
}

struct Model {
    loaded: BTreeSet<String>,
    failures: Vec<String>,
}

fn model(scratch: &Scratch) -> Model {
    let mut model = Model { loaded: BTreeSet::new(), failures: Vec::new() };
    for object in scratch.kdbind("verify tree --format json").json()["objects"].as_array().unwrap()
    {
        for finding in object["findings"].as_array().unwrap() {
            if finding["rule"] == "host-executable-stack" {
                model.loaded.insert(object["path"].as_str().unwrap()["tree/".len()..].to_owned());
            } else {
                model.failures.push(format!("{}: {}", finding["rule"], finding["message"]));
            }
        }
    }
    model
}

/// Gives the kind of the outcome.
fn compare(script: &str, parts: &Scratch) -> &'static str {
    let scratch = Scratch::new();
    scratch.shell(&format!("P='{}'\n{script}", parts.path("").display())).exits(0);
    let opener = parts.path("open");
    let error = scratch.shell(&format!("'{}' \"$PWD/tree/{FIRST}\"", opener.display())).stdout;
    // A library that has another's SONAME lacks its symbols, which is beyond the model and comes last.
    let has_loaded = error.is_empty() || error.contains("undefined symbol");
    let loaded = has_loaded.then(|| loaded_by_ldd(&scratch));
    ask_for_executable_stacks(&scratch);
    let model = model(&scratch);
    let context = format!("{script}\ndlopen: {error}\nverify: {:#?}", model.failures);
    if let Some(loaded) = loaded {
        assert!(model.failures.is_empty(), "{context}");
        assert_eq!(model.loaded, loaded, "{context}");
        return "opens";
    }
    let (kind, text) = expectation(&error);
    let rule = match kind {
        "not found" => "\"host-library-",
        "version" => "\"host-symbol-undefined",
        _ => "\"host-unloadable",
    };
    assert!(
        model.failures.iter().any(|it| it.starts_with(rule) && it.contains(&text)),
        "{context}"
    );
    kind
}

#[test]
fn the_model_agrees_with_dlopen_and_ldd_on_generated_trees() {
    let parts = library_trees::parts();
    let source = project("tests/product/installations/open_library.c");
    parts.shell(&format!("cc '{}' -ldl -o open", source.display())).exits(0);
    let mut random = Random::from_environment();
    let count = setting("KDBIND_TREES", 1000);
    let scripts = Vec::from_iter((0..count).map(|_| library_trees::script(&mut random)));
    let kinds: Vec<_> = scripts.par_iter().map(|script| compare(script, &parts)).collect();

    let mut counts = BTreeMap::new();
    for kind in kinds {
        *counts.entry(kind).or_insert(0) += 1;
    }
    println!("{counts:?}");
    assert!(counts.len() == 4 && counts["opens"] > count / 5, "{counts:?}");
}
