//! What a person reads: the summary's sizes and columns, and text on a terminal.

use std::collections::HashSet;

use anstream::adapter::strip_str;
use serde_json::json;

use crate::container_builder::{Method, bundle, compressed, fat_binary, with};
use crate::object_builder::Recipe;
use crate::package_builder::{STORED, each_package, zip};
use crate::support::{Scratch, sample};

fn object_for(mach: usize) -> Vec<u8> {
    with(&with(&sample("none.hsaco"), 48, 1, mach), 49, 1, 0)
}

const GFX900: usize = 0x2c;
const GFX906: usize = 0x2f;

#[test]
fn a_compressed_bundle_is_shared_out_among_its_objects() {
    let plain = bundle(1, &[("gfx900", &object_for(GFX900)), ("gfx906", &object_for(GFX906))]);
    let packed = compressed(2, Method::Zstd(3), &plain);
    let scratch = Scratch::new();
    scratch.write("x.whl", zip(STORED, &[("a.so", &fat_binary(&packed))]));
    scratch.write("plain.so", fat_binary(&plain));
    let shipped = |arguments: &str, target: &str| {
        let report = scratch.kdbind(&format!("inspect --summary --format json {arguments}")).json();
        report["summary"]["targets"][target]["shipped_bytes"].as_u64().unwrap() as usize
    };
    assert_eq!(shipped("x.whl", "gfx900") + shipped("x.whl", "gfx906"), packed.len());
    assert_eq!(shipped("x.whl --target gfx900", "gfx900"), packed.len() / 2);
    assert_eq!(shipped("plain.so", "gfx900"), object_for(GFX900).len());
    scratch.kdbind("inspect --summary x.whl").prints(" as shipped)").prints("SHIPPED");
    assert!(!scratch.kdbind("inspect --summary plain.so").stdout.contains("SHIPPED"));
}

#[test]
fn files_for_one_gpu_each_share_a_column() {
    let scratch = Scratch::new();
    for (gpu, mach) in [("gfx900", GFX900), ("gfx906", GFX906)] {
        scratch.write(&format!("tree/flat/a_{gpu}.co"), object_for(mach));
        scratch.write(&format!("tree/flat/b_{gpu}.co"), object_for(mach));
        scratch.write(&format!("tree/nested/{gpu}/a.co"), object_for(mach));
    }
    scratch.write("tree/flat/other.co", object_for(GFX900));
    (scratch.kdbind("inspect tree --summary").exits(0))
        .prints("gfx906  x  x  .  ")
        .prints(" flat/*gfx*\n")
        .prints(" nested/*gfx*\n")
        .prints(" flat/other.co\n");
}

#[test]
fn groups_in_one_folder_have_different_labels() {
    let scratch = Scratch::new();
    for number in 0..7 {
        scratch.write(&format!("tree/lib/a{number}"), object_for(GFX900));
        scratch.write(&format!("tree/lib/b{number}"), object_for(GFX906));
    }
    (scratch.kdbind("inspect tree --summary").exits(0))
        .prints(" lib/a0 and 6 others\n")
        .prints(" lib/b0 and 6 others\n");
}

#[test]
fn a_shortened_name_keeps_what_tells_it_from_the_others() {
    let filler = "long_".repeat(20);
    let mut kernels = Vec::new();
    for (tile, kind) in [(16, "half"), (16, "float"), (32, "half"), (32, "float")] {
        let name = format!("gemm_{filler}{tile}_{filler}{kind}_{filler}");
        kernels.push(json!({".name": name, ".symbol": "absent.kd"}));
    }
    let scratch = Scratch::new();
    scratch.write("k", Recipe::with_kernels(0x2c, &kernels));
    for width in [80, 120] {
        let shown = scratch.on_terminal(width, "inspect k");
        assert!(shown.lines().all(|line| line.chars().count() <= width.into()), "{shown}");
        let table = shown.split("\n\n").nth(1).unwrap();
        let names = HashSet::<&str>::from_iter(
            table.split_whitespace().filter(|it| it.starts_with("gemm")),
        );
        assert_eq!(names.len(), 4, "{shown}");
        assert!(names.iter().any(|name| name.contains("32") && name.contains("float")), "{shown}");
    }
}

#[test]
fn messages_wrap_between_words_only_on_a_terminal() {
    let scratch = Scratch::with(&["enqueue.hsaco"]);
    let missing = format!("verify {}", "absent".repeat(10));
    for arguments in ["verify enqueue.hsaco", &missing] {
        let ran = scratch.kdbind(arguments);
        let piped = ran.stderr + &ran.stdout;
        assert!(piped.lines().any(|line| line.len() > 80), "{piped}");
        for width in [80, 120] {
            let shown = strip_str(&scratch.on_terminal(width, arguments)).to_string();
            assert!(shown.lines().all(|line| line.len() <= width.into()), "{shown}");
            assert!(shown.split_whitespace().eq(piped.split_whitespace()), "{shown}");
        }
    }
}

#[test]
fn the_ordinary_files_of_a_package_are_no_news() {
    let scratch = Scratch::new();
    for package in each_package(&[("k.hsaco", &sample("none.hsaco")), ("README", b"Read me.")]) {
        scratch.write("p", package);
        scratch.kdbind("verify p").exits(0).prints("0 errors, 0 warnings\n");
        scratch.kdbind("verify p --exclude README").prints("1 container part skipped");
        assert_ne!(scratch.kdbind("verify p --format json").json()["skipped"]["entries"], 0);
        scratch.kdbind("inspect p --verbose").prints("(README): skipped");
        assert!(!scratch.kdbind("inspect p --verbose --kernel k").stdout.contains("skipped"));
    }
}

#[test]
fn explain_fits_a_terminal() {
    for topic in ["explain", "explain code-unread", "explain invalid device function"] {
        let shown = Scratch::new().on_terminal(60, topic);
        assert!(shown.lines().count() > 3 && shown.lines().all(|line| line.len() <= 60), "{shown}");
    }
}

#[test]
fn a_long_difference_fits_a_screen_and_says_which_flag_gives_the_rest() {
    let scratch = Scratch::new();
    scratch.write("old", Recipe::plain(200).build());
    scratch.write("new", Recipe::plain(1).build());
    let shown = scratch.on_terminal(100, "diff old new");
    assert!(shown.lines().count() <= 40 && shown.contains("199 kernels removed"), "{shown}");
    assert!(shown.contains("--verbose"));
    assert!(scratch.on_terminal(100, "diff old new --verbose").lines().count() > 199);
    assert!(scratch.kdbind("diff old new").stdout.lines().count() > 199);
}

#[test]
fn no_name_gets_a_fence_that_github_does_not_take() {
    let backticks = |count| "`".repeat(count);
    for (count, span) in [
        (79, format!("{0} d/{1}[a](b) {0}", backticks(80), backticks(79))),
        (80, format!("| ` d/{}[a](b) ` |", backticks(80))),
        (81, format!("| `d/{}[a](b)` |", "\\x60".repeat(81))),
    ] {
        let scratch = Scratch::new();
        scratch.write(&format!("d/{}[a](b)", backticks(count)), sample("enqueue.hsaco"));
        let report = scratch.kdbind("verify d --format markdown").exits(1).stdout;
        assert!(report.contains(&span), "{report}");
    }
}
