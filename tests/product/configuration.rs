//! `kdbind.toml`, exceptions, `--exclude`, fingerprints and `--baseline`.

use std::collections::BTreeSet;

use crate::container_builder::{bundle, fat_binary};
use crate::package_builder::{DEFLATED, Members, gzip, tar, zip};
use crate::support::{Scratch, sample};

/// `build/lib/demo` has one kernel that spills, and `build/third_party/q` an error and a warning.
fn project(configuration: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("build/lib/demo", sample("demo-1.1.hipfb"));
    scratch.write("build/third_party/q", sample("query.hsaco"));
    scratch.write("kdbind.toml", configuration);
    scratch
}

const SETTINGS: &str = r#"# Größe
expect-target = ["gfx906", "gfx942"]
deny = "register-spills"
exclude = ["third_party/**"]
rocm = 6.4
"#;

#[test]
fn the_file_works_as_people_save_it() {
    let windows = format!("\u{feff}{}", SETTINGS.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [SETTINGS.into(), windows.into_bytes(), utf16] {
        let scratch = project("");
        scratch.write("kdbind.toml", bytes);
        scratch
            .kdbind("verify build")
            .exits(1)
            .prints("register-spills: 1 error\n")
            .prints("1 error, 0 warnings; 1 file skipped");
    }
}

#[test]
fn a_comment_says_that_files_were_left_out() {
    let ran = project(SETTINGS).kdbind("verify build --format markdown");
    ran.exits(1).prints("1 error, 0 warnings; 1 file skipped");
}

#[test]
fn flags_win() {
    let scratch = project(SETTINGS);
    scratch.kdbind("verify build --allow register-spills").exits(0);
    scratch
        .kdbind("verify build --allow register-spills --expect-target gfx908")
        .exits(1)
        .prints("1 error");
    scratch.kdbind("verify build --allow register-spills --rocm 6.3").exits(1).prints("ROCm 6.3");
    scratch.write("other.toml", "allow = ['handle-unbound']\nformat = 'json'");
    assert_eq!(scratch.kdbind("verify build --config other.toml").exits(0).json()["schema"], 1);
    scratch.kdbind("verify build --config missing.toml").exits(2).complains("missing.toml");
}

#[test]
fn a_mistake_has_its_line_and_the_nearest_name() {
    for (text, message) in [
        (
            "\nexpect_target = []",
            "kdbind.toml:2: there is no key 'expect_target' here. Did you mean 'expect-target'?",
        ),
        (
            "deny = [\n'warnings',\n'register-spill']",
            "kdbind.toml:3: there is no rule 'register-spill'. Did you mean 'register-spills'?",
        ),
        (
            "[[exception]]\nrule = 'wave-size'\nkernal = 'k'",
            "kdbind.toml:3: there is no key 'kernal' here. Did you mean 'kernel'?",
        ),
        ("[[exception]]\nrule = 'wave-size'\ndeny = 'k'", "Put it before the first [[exception]]."),
        ("\n[[exception]]\npath = 'k'", "kdbind.toml:2: an [[exception]] needs a rule"),
        ("\n\nexpect-target = 'gfx9'", "kdbind.toml:3: 'gfx9' is no target"),
        ("\nrocm = [6]", "kdbind.toml:2: write one value"),
        ("\nrocm = 'x", "kdbind.toml:2: "),
        ("'\\\u{202e}' = 1", "\\xe2\\x80\\xae"),
    ] {
        project(text).kdbind("verify build").exits(2).complains(message);
    }
}

#[test]
fn an_exception_goes_by_rule_path_and_kernel() {
    for (keys, is_match) in [
        ("", true),
        ("kernel = 'demo::rev*'", true),
        ("kernel = '_ZN4demo7reverseEPVf'\npath = 'build/lib/*'", true),
        ("path = 'lib'\nreason = 'Runs once.'", true),
        ("path = 'lib\\demo'", true),
        ("kernel = '*rotate*'", false),
        ("kernel = 'demo::rev*'\npath = 'other/*'", false),
    ] {
        let scratch =
            project(&format!("{SETTINGS}[[exception]]\nrule = 'register-spills'\n{keys}"));
        for root in ["build".into(), scratch.path("build").display().to_string()] {
            let ran = scratch.kdbind(&format!("verify {root}")).exits(i32::from(!is_match));
            ran.prints(if is_match {
                "0 warnings; 1 finding excepted"
            } else {
                "matches no finding (kdbind.toml:6)"
            });
        }
    }
}

#[test]
fn excluded_members_of_a_package_are_not_read() {
    let members = [
        ("pkg/a.co", &sample("none.hsaco")[..]),
        ("pkg/tests/bad.co", &sample("none.hsaco")[..500]),
    ];
    for package in [zip(DEFLATED, &members), gzip(&tar(&members))] {
        let scratch = Scratch::new();
        scratch.write("x", package);
        scratch.kdbind("verify x --exclude other").exits(1);
        for pattern in ["tests", "pkg/tests/", "*/bad.*"] {
            scratch
                .kdbind(&format!("verify x -v --exclude {pattern}"))
                .exits(0)
                .prints("bad.co): skipped: it is excluded");
        }
    }
}

#[test]
fn excluded_members_of_a_package_that_is_gone_are_not_missed() {
    let scratch = Scratch::new();
    scratch.write("old/x.zip", zip(DEFLATED, &[("tests/a.co", &sample("none.hsaco"))]));
    for tree in ["old", "new"] {
        scratch.write(&format!("{tree}/k"), sample("none.hsaco"));
    }
    scratch.kdbind("verify new --against old").exits(1).prints("x.zip");
    scratch.kdbind("verify new --against old --exclude tests").exits(0);
}

fn fingerprints(scratch: &Scratch, path: &str) -> Vec<String> {
    let report = scratch.kdbind(&format!("verify {path} --format json")).json();
    let findings = report["objects"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|it| it["findings"].as_array().unwrap());
    findings.map(|finding| finding["fingerprint"].as_str().unwrap().into()).collect()
}

fn wheel(objects: &[&[u8]]) -> Vec<u8> {
    let row = Vec::from_iter(objects.iter().flat_map(|object| bundle(1, &[("gfx900", object)])));
    zip(DEFLATED, &[("pkg/lib.so", &fat_binary(&row))])
}

#[test]
fn a_baseline_holds_after_a_rebuild_elsewhere_and_a_new_fault_fails() {
    // Two builds of one source, with other addresses.
    let (old, rebuilt) = (sample("rodata.hsaco"), sample("lines-only.hsaco"));
    let scratch = Scratch::new();
    scratch.write("first/dist/x-1.0-py3-none-any.whl", wheel(&[&old]));
    scratch.write("second/x-1.1rc1-py3-none-any.whl", wheel(&[&sample("none.hsaco"), &rebuilt]));
    scratch.write("third/x-1.2-py3-none-any.whl", wheel(&[&rebuilt, &sample("query.hsaco")]));
    scratch.write("twice/x-1.2-py3-none-any.whl", wheel(&[&rebuilt, &rebuilt]));
    scratch.shell("cd first; kdbind verify dist --format json > ../known.json").exits(1);

    let verify = |path: &str| scratch.kdbind(&format!("verify {path} --baseline known.json"));
    let ran = verify("second").exits(0).prints("0 errors, 0 warnings; 3 findings in the baseline");
    assert_eq!(ran.stdout.lines().count(), 1);
    verify("third").exits(1).prints("1 error, 1 warning; 3 findings in the baseline");
    verify("twice").exits(1).prints("3 errors");
    assert_eq!(BTreeSet::from_iter(fingerprints(&scratch, "twice")).len(), 6);
    verify("second --format junit").exits(0).prints("failures=\"0\"");
    assert_eq!(
        verify("second --format sarif").exits(0).json()["runs"][0]["results"],
        serde_json::json!([])
    );

    // A report that was made with a baseline is one too.
    scratch.write("known.json", verify("third --format json").exits(1).stdout);
    verify("third").exits(0);
    scratch.write("known.json", "{}");
    verify("third").exits(2).complains("no report of `kdbind verify --format json`");
}

#[test]
fn a_report_without_fingerprints_is_no_baseline_and_the_error_says_how_to_write_one() {
    let scratch = Scratch::with(&["query.hsaco"]);
    let report = scratch.kdbind("verify query.hsaco --format json").stdout;
    scratch.write("known.json", report.replace("\"fingerprint\"", "\"other\""));
    let ran = scratch.kdbind("verify query.hsaco --baseline known.json");
    ran.exits(2).complains("no fingerprints").complains("`--format baseline`");
}

#[test]
fn a_known_finding_stays_known_wherever_its_member_stands_in_its_package() {
    let scratch = Scratch::new();
    let (lacking, other) = (sample("none.hsaco"), sample("gfx1030.hsaco"));
    let verify = |members: Members, flags: &str| {
        scratch.write("p.whl", zip(0, members));
        scratch
            .kdbind(&format!("verify p.whl --expect-target gfx1030 --allow handle-unbound {flags}"))
    };
    let known = verify(&[("m.hsaco", &lacking)], "--format baseline").prints("target-missing");
    scratch.write("known", known.stdout);
    verify(&[("m.hsaco", &lacking), ("z.hsaco", &other)], "--baseline known").exits(0);
    verify(&[("a.hsaco", &other), ("m.hsaco", &lacking)], "--baseline known").exits(0);
    verify(&[("m.hsaco", &lacking), ("z.hsaco", &lacking)], "--baseline known")
        .exits(1)
        .prints("(z.hsaco): error")
        .prints("1 error, 0 warnings; 1 finding in the baseline");
}

#[test]
fn a_baseline_can_be_renewed_in_place_and_a_gap_in_it_hides_no_whole_loss() {
    let scratch = Scratch::new();
    let (own, other) = (sample("none.hsaco"), sample("generic.hsaco"));
    let other = kdbind::patch(&other, &Default::default()).unwrap().bytes.unwrap();
    let bundles = |first: &[u8]| {
        let id = if first == own { "gfx900" } else { "gfx11-generic" };
        fat_binary(
            &[
                bundle(1, &[(id, first)]),
                bundle(1, &[("gfx11-generic", &other)]),
                bundle(1, &[("gfx11-generic", &other)]),
            ]
            .concat(),
        )
    };
    let verify = "kdbind verify a.so --expect-target gfx900 --baseline known.json";
    scratch.write("a.so", bundles(&own));
    scratch.shell(&format!("{verify} --format json > known.json")).exits(1);
    scratch.shell(verify).exits(0);
    scratch.write("a.so", bundles(&other));
    scratch.shell(verify).exits(1).prints("3 of 3");
}

#[test]
fn a_baseline_that_does_not_exist_yet_says_how_to_make_it() {
    let scratch = project("baseline = 'known'");
    scratch.kdbind("verify build").exits(2).complains("known: ").complains("--format baseline");

    // The shell makes the empty file before kdbind starts.
    scratch.write("known", "");
    scratch.write("known", scratch.kdbind("verify build --format baseline").exits(1).stdout);
    scratch.kdbind("verify build").exits(0);
}

/// A project as above, with a `pyproject.toml` in place of its `kdbind.toml`.
fn python_project(text: &str) -> Scratch {
    let scratch = project("");
    std::fs::remove_file(scratch.path("kdbind.toml")).unwrap();
    scratch.write("pyproject.toml", text);
    scratch
}

#[test]
fn a_pyproject_gives_the_settings_where_there_is_no_file_of_their_own() {
    let scratch =
        python_project(&format!("[tool.ruff]\nline-length = 9\n[tool.kdbind]\n{SETTINGS}"));
    let by_own_file = project(SETTINGS).kdbind("verify build").exits(1).stdout;
    let expected = by_own_file.replace("kdbind.toml", "pyproject.toml");
    assert_eq!(scratch.kdbind("verify build").exits(1).stdout, expected);

    scratch.write("kdbind.toml", "exclude = 'third_party'");
    scratch.kdbind("verify build --config kdbind.toml").exits(0);
    assert_eq!(scratch.kdbind("verify build --config pyproject.toml").stdout, expected);
}

#[test]
fn a_pyproject_has_exceptions_and_gates_in_any_form_that_toml_allows() {
    for text in [
        "[tool.kdbind]\nfail-on = 'spills'\n[[tool.kdbind.exception]]\nrule = 'handle-unbound'",
        "[tool]\nkdbind = { fail-on = ['spills'], exception = [{ rule = 'handle-unbound' }] }",
        "tool.kdbind.fail-on = 'spills'\r\ntool.kdbind.exception = [{ rule = 'handle-unbound' }]",
    ] {
        let scratch = python_project(text);
        scratch.kdbind("verify build").exits(0).prints("1 finding excepted");
        scratch.write("old", sample("demo-1.0.hipfb"));
        scratch.kdbind("diff old build/lib/demo").exits(1).prints("Fails on spills");
    }
}

#[test]
fn a_pyproject_that_has_nothing_for_kdbind_changes_nothing() {
    for text in ["", "[project]\ndependencies = ['kdbind']\n[tool.other]\nrocm = 1", "[no toml"] {
        let scratch = python_project(text);
        scratch.kdbind("verify build/lib").exits(0);
        scratch.kdbind("diff build build").exits(0);
        scratch.kdbind("verify build/lib --config pyproject.toml").exits(2);
    }
}

#[test]
fn a_mistake_in_a_pyproject_is_named_with_its_line() {
    for (text, complaint) in [
        ("[project]\n[tool.kdbind]\nexpect_target = 'gfx906'", "Did you mean 'expect-target'?"),
        ("[project]\n[tool.kdbind]\ndeny = 'spils'", "spils"),
        ("[project]\n[tool.kdbind]\ndeny = [", "pyproject.toml:3"),
        ("[project]\n[[tool.kdbind.exception]]\nrocm = 7", "Put it under [tool.kdbind]"),
        ("[project]\n[tool]\nkdbind = 1", "a table of settings"),
    ] {
        let ran = python_project(text).kdbind("verify build/lib").exits(2);
        ran.complains("pyproject.toml:3").complains(complaint);
    }
    let pasted = project("[tool.kdbind]\nrocm = '6.4'");
    pasted.kdbind("verify build/lib").exits(2).complains("Only a file named pyproject.toml");
}
