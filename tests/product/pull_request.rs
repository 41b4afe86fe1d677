//! The reports of `verify` for a pull request: Markdown, the baseline and SARIF.

use crate::container_builder::{bundle, fat_binary};
use crate::package_builder::{DEFLATED, zip};
use crate::support::{Scratch, sample};

/// Makes a library with `count` bundles. Each of `query.hsaco` has one error and one warning.
fn library(name: &str, count: usize) -> Vec<u8> {
    fat_binary(&bundle(1, &[("gfx900", &sample(name))]).repeat(count))
}

#[test]
fn markdown_has_what_fails_before_the_counts_and_the_warnings() {
    let scratch = Scratch::with(&["query.hsaco", "none.hsaco"]);
    let comment = scratch.kdbind("verify query.hsaco missing --format markdown").exits(2).stdout;
    let parts = [
        "failed.**",
        "| `missing: ",
        "| handle-unbound | `query.hsaco` |",
        "| handle-unbound | 1 | 0 |",
        "1 error, 1 warning",
        "| handle-unused | `query.hsaco` |",
        "Run `kdbind patch`",
    ];
    assert!(parts.map(|part| comment.find(part).expect(part)).is_sorted(), "{comment}");
    scratch.write("kdbind.toml", "format = 'markdown'");
    scratch.kdbind("verify none.hsaco").exits(0).prints("passed.**");
}

#[test]
fn markdown_keeps_a_name_as_text() {
    let scratch = Scratch::new();
    scratch.write("tree/`@a|<b>", sample("query.hsaco"));
    scratch.kdbind("verify tree --format markdown").prints("| `` tree/`@a\\|<b> `` |");
}

#[test]
fn markdown_fits_a_comment_and_counts_what_it_does_not_show() {
    let scratch = Scratch::new();
    let name = format!("{}.so", "核".repeat(2000));
    scratch.write("x.zip", zip(DEFLATED, &[(&name, &library("query.hsaco", 300))]));
    let ran = scratch.kdbind("verify x.zip --format markdown").exits(1);
    let shown = ran.stdout.matches("| handle-unbound | `").count();
    assert!(ran.stdout.len() <= 60_000 && (1..100).contains(&shown), "{shown}");
    ran.prints(&format!("Not shown: {} errors.", 300 - shown)).prints("Not shown: 300 warnings.");
}

#[test]
fn a_baseline_is_sorted_and_the_same_after_a_rebuild_elsewhere() {
    let scratch = Scratch::new();
    let wheel = |name| zip(DEFLATED, &[("pkg/lib.so", &library(name, 2))]);
    scratch.write("a/dist/x-1.0-py3-none-any.whl", wheel("rodata.hsaco"));
    scratch.write("b/x-1.1-py3-none-any.whl", wheel("lines-only.hsaco"));
    let ran = scratch.kdbind("verify a/dist --format baseline").exits(1);
    let known = ran.prints(" handle-unbound x.whl(pkg/lib.so) gfx900 ").stdout;
    assert!(known.lines().skip(2).map(|line| &line[33..]).is_sorted());
    scratch.write("known", &known);
    scratch.write("kdbind.toml", "format = 'baseline'\nbaseline = 'known'");
    assert_eq!(scratch.kdbind("verify b").exits(0).stdout, known);
    scratch.kdbind("verify b --format markdown").exits(0).prints("6 findings in the baseline");
}

#[test]
fn a_baseline_may_be_edited_and_a_malformed_line_is_named() {
    let scratch = Scratch::with(&["query.hsaco"]);
    let known = scratch.kdbind("verify query.hsaco --format baseline").stdout;
    let verify = |text: String| {
        scratch.write("known", text);
        scratch.kdbind("verify query.hsaco --baseline known")
    };
    verify(format!("\u{feff}{known}\n  # why\n").replace('\n', "\r\n")).exits(0);
    verify(known.replace('\n', "\r")).exits(0);
    verify(known.replace('\n', "\n# ")).exits(1);
    verify(format!("{known}<<<<<<< HEAD\n")).exits(2).complains("line 5 starts with '<<<<<<<'");
    verify("0".repeat(31)).exits(2).complains("line 1 ");
}

#[test]
fn sarif_keeps_the_worst_past_githubs_limit() {
    let scratch = Scratch::new();
    scratch.write("a.so", library("query.hsaco", 2500));
    assert_eq!(scratch.kdbind("verify a.so --format sarif").stderr, "");

    scratch.write("a.so", library("query.hsaco", 2600));
    let ran = scratch.kdbind("verify a.so --format sarif").exits(1).complains("out 200 findings");
    assert!(!ran.stdout.contains("primaryLocationLineHash"));
    let run = &ran.json()["runs"][0];
    let results = run["results"].as_array().unwrap();
    assert_eq!(results.len(), 5000);
    assert_eq!(results.iter().filter(|result| result["level"] == "error").count(), 2600);
    assert_eq!(run["invocations"][0]["executionSuccessful"], true);
    assert_eq!(run["invocations"][0]["toolExecutionNotifications"][0]["level"], "warning");
}
