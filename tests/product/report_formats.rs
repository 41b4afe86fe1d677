//! The formats of the reports.

use quick_xml::events::Event;

use crate::elf_editor::Elf;
use crate::support::{Scratch, project};

/// With an object whose names would break out of a terminal, JSON, XML and DOT.
fn hostile() -> Scratch {
    let mut elf = Elf::sample("rodata.hsaco");
    elf.replace(b"__parent_block_", b"\x1b[2J\n\"<]]>&\\\xc2\x9b\xff");
    let scratch = Scratch::new();
    scratch.write("tree/a \x1b<&\".hsaco", &elf.0);
    scratch
}

#[test]
fn a_finding_is_one_line_with_each_cure_once_and_a_count_for_each_rule() {
    let ran = Scratch::with(&["query.hsaco", "enqueue.hsaco"])
        .kdbind("verify query.hsaco enqueue.hsaco")
        .exits(1);
    let lines: Vec<&str> = ran.stdout.lines().collect();
    assert!(lines[0].starts_with(
        "query.hsaco: error[handle-unbound]: handle '__k_block_invoke_kernel.runtime.handle'"
    ));
    assert!(
        lines[1].starts_with("  cure: Run `kdbind patch`")
            && lines[3].starts_with("  cure: Remove")
    );
    assert!(
        lines[4..7].iter().all(|line| line.starts_with("enqueue.hsaco: error[handle-unbound]"))
    );
    assert_eq!(
        lines[7..],
        [
            "",
            "handle-unbound: 4 errors",
            "handle-unused: 1 warning",
            "2 code objects in 2 files: 4 errors, 1 warning"
        ]
    );
}

#[test]
fn text_has_names_demangled_and_json_as_they_are() {
    let verify = |format| {
        Scratch::with(&["demo-1.1.hipfb"])
            .kdbind(&format!("verify . --deny register-spills --format {format}"))
    };
    verify("text").prints("kernel 'demo::reverse(float volatile*)' spills 38 VGPRs");
    verify("json").prints("kernel '_ZN4demo7reverseEPVf' spills");
}

#[test]
fn a_usage_error_passes_on_no_control_character() {
    let shown = Scratch::new().on_terminal(80, "verify --\x1b]0;title\x07");
    assert!(shown.contains("--\\x1b]0;title\\x07") && !shown.contains("\x1b]"), "{shown}");
}

#[test]
fn completions_offer_the_rules() {
    Scratch::new()
        .kdbind("completions bash")
        .exits(0)
        .prints("handle-unbound handle-orphan")
        .prints("gfx942");
}

#[test]
fn no_format_passes_on_a_control_character() {
    let scratch = hostile();
    for (command, formats) in [
        ("verify", "text json sarif junit markdown baseline"),
        ("inspect", "text json dot markdown"),
        ("inspect --summary", "text json markdown"),
        ("inspect --top 9", "text markdown"),
        ("patch --dry-run", "text json"),
    ] {
        for format in formats.split(' ') {
            let ran = scratch.kdbind(&format!("{command} tree --format {format}")).prints("x1b");
            let text = String::from_utf8(ran.bytes).unwrap() + &ran.stderr;
            assert!(text.chars().all(|c| c == '\n' || !c.is_control()), "{command} {format}");
        }
    }
}

#[test]
fn json_follows_the_schema() {
    let schema = std::fs::read(project("docs/report.schema.json")).unwrap();
    let mut schema: serde_json::Value = serde_json::from_slice(&schema).unwrap();
    // Readers must accept new fields, but the schema must describe all of today's.
    schema["additionalProperties"] = false.into();
    schema["$defs"]
        .as_object_mut()
        .unwrap()
        .values_mut()
        .for_each(|part| part["additionalProperties"] = false.into());
    let validator = jsonschema::validator_for(&schema).unwrap();
    let scratch = hostile();
    scratch
        .shell(&format!(
            "cp -R '{}' tree/; head -c 99 tree/testdata/two.bundle > tree/cut",
            project("testdata").display()
        ))
        .exits(0);
    for command in ["verify", "inspect", "inspect --summary", "patch"] {
        let mut json =
            scratch.kdbind(&format!("{command} tree missing --format json")).exits(2).json();
        validator.validate(&json).unwrap_or_else(|error| panic!("{command}: {error}"));
        json["objects"][0]["path"] = 1.into();
        assert!(!validator.is_valid(&json));
    }
}

#[test]
fn sarif_has_the_rule_the_line_and_the_file() {
    let log = hostile().kdbind("verify tree --format sarif").exits(1).json();
    let (run, result) = (&log["runs"][0], &log["runs"][0]["results"][1]);
    assert_eq!((log["version"].as_str(), result["level"].as_str()), (Some("2.1.0"), Some("error")));
    assert!(
        run["tool"]["driver"]["rules"]
            .as_array()
            .unwrap()
            .iter()
            .any(|rule| rule["id"] == result["ruleId"])
    );
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(
        (place["artifactLocation"]["uri"].as_str(), place["region"]["startLine"].as_u64()),
        (Some("src/plain.cl"), Some(5))
    );
    assert_eq!(
        result["relatedLocations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "tree/a%20%1B%3C%26%22.hsaco"
    );
    let log = Scratch::with(&["query.hsaco"]).kdbind("verify . --format sarif").json();
    let result = &log["runs"][0]["results"][0];
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(
        (&place["artifactLocation"]["uri"], &place["region"]["startLine"]),
        (&"query.hsaco".into(), &1.into())
    );
    assert_eq!(result["partialFingerprints"]["kdbind/v1"].as_str().unwrap().len(), 32);
}

#[test]
fn junit_has_a_case_for_each_object() {
    let scratch = hostile();
    scratch.write("tree/good", crate::support::sample("none.hsaco"));
    let ran = scratch
        .kdbind("verify tree missing --format junit")
        .exits(2)
        .prints(r#"tests="3" failures="1" errors="1""#);
    let mut reader = quick_xml::Reader::from_str(&ran.stdout);
    let mut elements = Vec::new();
    loop {
        match reader.read_event().unwrap() {
            Event::Start(element) | Event::Empty(element) => {
                assert!(element.attributes().all(|attribute| attribute.is_ok()));
                elements.push(String::from_utf8(element.name().0.to_vec()).unwrap());
            }
            Event::Eof => break,
            _ => {}
        }
    }
    assert_eq!(
        elements,
        ["testsuites", "testsuite", "testcase", "failure", "testcase", "testcase", "error"]
    );
}

#[test]
fn the_librarys_reports_serialize_with_the_fields_of_the_json() {
    let scratch = Scratch::with(&["enqueue.hsaco"]);
    let bytes = scratch.read("enqueue.hsaco");
    for (command, report, lists) in [
        ("inspect", kdbind::inspect(&bytes, &Default::default()), &["kernels", "handles"][..]),
        ("verify", kdbind::verify(&bytes, &Default::default()), &["findings"]),
    ] {
        let own = &serde_json::to_value(report.unwrap()).unwrap()["objects"][0];
        let printed =
            scratch.shell(&format!("kdbind {command} - --format json < enqueue.hsaco")).json();
        for list in lists {
            assert!(own[list].as_array().unwrap().len() >= 3);
            assert_eq!(own[list], printed["objects"][0][list]);
        }
    }
}
