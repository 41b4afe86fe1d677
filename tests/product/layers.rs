//! The layers of `docs/contributing/architecture.md`: imports go down only, and no files import each other.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use crate::support::project;

/// From the bottom up. The layers of one row do not import each other.
const ROWS: [&[&str]; 19] = [
    &["text"],
    &["bytes"],
    &["resources"],
    &["abi"],
    &["diagnostic"],
    &["code_object"],
    &["isa", "container"],
    &["loader"],
    &["report"],
    &["analysis"],
    &["tree"],
    &["patch", "verify", "inspect", "diff"],
    &["policy", "files"],
    &["run"],
    &["render", "flags"],
    &["doctor", "link", "slim"],
    &["ffi", "cli"],
    &["fuzzing"],
    // `lib.rs`.
    &[""],
];

/// A file, by its module's path.
type Module = Vec<String>;
type Imports = BTreeMap<Module, BTreeSet<Module>>;

fn sources() -> BTreeMap<Module, String> {
    let files = walkdir::WalkDir::new(project("src")).into_iter().map(Result::unwrap);
    let files = files.filter(|entry| entry.path().extension().is_some_and(|it| it == "rs"));
    (files.filter(|entry| entry.file_name() != "main.rs"))
        .map(|entry| {
            let path = entry.path().strip_prefix(project("src")).unwrap().with_extension("");
            let names = path.iter().map(|name| name.to_str().unwrap().to_owned());
            let module = names.filter(|name| name != "mod" && name != "lib").collect();
            (module, fs::read_to_string(entry.path()).unwrap())
        })
        .collect()
}

/// Every path in the code, with the braces of a `use` multiplied out.
fn paths(code: &str) -> Vec<Vec<String>> {
    let code = code.replace("pub(super) mod tests", "mod tests");
    let code = code.split("#[cfg(test)]\nmod tests").next().unwrap();
    let code = String::from_iter(code.lines().flat_map(|l| [l.split("//").next().unwrap(), "\n"]));
    let code = code.replace("pub(in crate", "").replace("::{", "::⟨");
    let (mut paths, mut groups, mut path) = (Vec::new(), Vec::new(), String::new());
    for c in code.chars() {
        if c.is_alphanumeric() || "_:$".contains(c) {
            path.push(c);
            continue;
        }
        let whole = groups.last().cloned().unwrap_or_else(String::new) + &path;
        if c == '⟨' {
            groups.push(whole);
        } else if !path.is_empty() && whole.contains("::") {
            paths.push(whole.split("::").map(str::to_owned).collect());
        }
        if c == '}' {
            groups.pop();
        }
        path.clear();
    }
    paths
}

fn imports(sources: &BTreeMap<Module, String>) -> Imports {
    let resolve = |from: &Module, path: Vec<String>| {
        let ups = path.iter().take_while(|name| *name == "super").count();
        let whole = match &path[..] {
            [first, rest @ ..] if first == "crate" => rest.to_vec(),
            _ => [&from[..from.len() - ups], &path[ups..]].concat(),
        };
        (0..=whole.len()).rev().map(|len| whole[..len].to_vec()).find(|m| sources.contains_key(m))
    };
    let of = |(module, code): (&Module, &String)| {
        let targets = paths(code).into_iter().filter_map(|path| resolve(module, path));
        (module.clone(), targets.filter(|target| target != module).collect())
    };
    sources.iter().map(of).collect()
}

fn against_the_layers(imports: &Imports) -> Vec<String> {
    let layer = |module: &Module| module.first().cloned().unwrap_or_default();
    let row = |module: &Module| {
        ROWS.iter().position(|row| row.contains(&&*layer(module))).expect("a row for each layer")
    };
    let edges = imports.iter().flat_map(|(from, all)| all.iter().map(move |to| (from, to)));
    (edges.filter(|(from, to)| layer(from) != layer(to) && row(to) >= row(from)))
        .map(|(from, to)| format!("{} -> {}", from.join("::"), to.join("::")))
        .collect()
}

/// What is left when files that import nothing, or that nothing imports, are taken away in turn.
fn in_circles(mut imports: Imports) -> Vec<String> {
    loop {
        let before = imports.clone();
        imports.retain(|module, targets| {
            targets.iter().any(|target| before.contains_key(target))
                && before.values().any(|others| others.contains(module))
        });
        if imports.len() == before.len() {
            return imports.keys().map(|module| module.join("::")).collect();
        }
    }
}

/// The imports, with one more line in a file.
fn with(module: &str, line: &str) -> Imports {
    let mut sources = sources();
    let module = Vec::from_iter(module.split("::").map(str::to_owned));
    sources.get_mut(&module).unwrap().insert_str(0, &format!("{line}\n"));
    imports(&sources)
}

#[test]
fn each_layer_imports_only_from_lower_rows() {
    assert_eq!(against_the_layers(&imports(&sources())), [""; 0]);
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_eq!(in_circles(imports(&sources())), [""; 0]);
}

#[test]
fn nothing_up_to_the_policy_touches_files_and_processes() {
    assert_eq!(
        layers_that_use(&["fs", "process", "env"]),
        ["cli", "doctor", "files", "link", "run", "slim"]
    );
}

#[test]
fn the_command_line_opens_no_file_by_itself() {
    for (module, code) in sources().iter().filter(|(module, _)| module.starts_with(&["cli".into()]))
    {
        for opening in ["File::open", "File::create", "fs::read", "fs::write", "WalkDir"] {
            assert!(!code.contains(opening), "{module:?} has {opening}");
        }
    }
}

/// The stages find facts. Only `policy/` makes findings of them, and says what fails a run.
#[test]
fn only_the_policy_gives_a_severity() {
    let gives_severity = |code: &str| {
        let code = code.split("#[cfg(test)]\nmod tests").next().unwrap();
        code.contains("is_in_baseline: false") || code.contains(".severity = ")
    };
    let givers = sources().into_iter().filter(|(_, code)| gives_severity(code));
    assert_eq!(Vec::from_iter(givers.map(|(module, _)| module.join("::"))), ["policy::judge"]);
}

/// A stage that needs a fact gets it as a type, and does not search for it in the words of a message.
#[test]
fn nothing_searches_a_message() {
    for (module, code) in sources() {
        for search in ["contains(", "starts_with(", "ends_with(", "find(", "split", "strip_"] {
            assert!(!code.contains(&format!(".message.{search}")), "{module:?} has {search}");
        }
    }
}

fn layers_that_use(modules_of_std: &[&str]) -> Vec<String> {
    let is_meant = |path: &Vec<String>| path[0] == "std" && modules_of_std.contains(&&*path[1]);
    let users = sources().into_iter().filter(|(_, code)| paths(code).iter().any(is_meant));
    BTreeSet::from_iter(users.map(|(module, _)| module[0].clone())).into_iter().collect()
}

#[test]
fn an_import_upwards_or_sideways_is_found() {
    for (module, line, found) in [
        ("loader::clr", "use crate::{abi::Gpu, report::{self}};", "loader::clr -> report"),
        ("verify", "fn f() { crate::inspect::file() }", "verify -> inspect"),
        ("text::name", "use super::super::abi::Gpu;", "text::name -> abi"),
        ("abi::gpu", "use crate::Error;", "abi::gpu -> "),
    ] {
        assert_eq!(against_the_layers(&with(module, line)), [found]);
    }
}

#[test]
fn a_circle_is_found() {
    let found = in_circles(with("abi::simd", "use super::gpu::Gpu;"));
    assert_eq!(found, ["abi::gpu", "abi::simd"]);
    let found = in_circles(with("patch::options", "use super::Hide;"));
    assert!(found.contains(&"patch".into()) && found.contains(&"patch::options".into()));
}
