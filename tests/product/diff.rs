//! `kdbind diff`.

use kdbind::ChangeKind;
use serde_json::{Value, json};

use crate::container_builder::{bundle, fat_binary};
use crate::object_builder::Recipe;
use crate::package_builder::{DEFLATED, zip};
use crate::support::{Scratch, project, sample};

const DEMO: &str = "demo-1.0.hipfb demo-1.1.hipfb";

fn demo() -> Scratch {
    Scratch::with(&["demo-1.0.hipfb", "demo-1.1.hipfb"])
}

/// A bundle whose kernels `k0` and on have so many spills.
fn spilling(counts: &[u32]) -> Vec<u8> {
    let kernels = Vec::from_iter(counts.iter().map(|count| json!({".vgpr_spill_count": count})));
    bundle(1, &[("gfx900", &Recipe::with_kernels(0x2c, &kernels))])
}

#[test]
fn a_file_that_loses_the_selected_gpu_is_still_in_both_builds() {
    let scratch = demo();
    for (path, name) in [
        ("old/kept", "demo-1.0.hipfb"),
        ("new/kept", "demo-1.0.hipfb"),
        ("old/liba.so.1", "demo-1.0.hipfb"),
        ("new/liba.so.2", "demo-1.1.hipfb"),
        ("old/gone", "demo-1.0.hipfb"),
    ] {
        scratch.write(path, sample(name));
    }
    let kinds = |builds: &str| {
        let report =
            scratch.kdbind(&format!("diff {builds} --target gfx1100 --format json")).json();
        Vec::from_iter(report["files"].as_array().unwrap().iter().map(|it| it["change"].clone()))
    };
    assert_eq!(kinds("old new"), ["removed", "changed"]);
    assert_eq!(kinds("new old"), ["added", "changed"]);
    assert_eq!(kinds(DEMO), ["changed"]);

    // Another file still has the GPU, so only the loss in this one can fail the gate.
    scratch.kdbind("diff old new --target gfx1100 --fail-on targets").exits(1);
    scratch.kdbind("diff old new --target gfx942 --fail-on targets").exits(0);
}

#[test]
fn a_selection_that_matches_nothing_names_its_flags() {
    for (flags, names) in [
        ("--target gfx900", "matches --target."),
        ("--kernel other", "matches --kernel."),
        ("--target gfx906 --kernel other", "matches --target and --kernel."),
    ] {
        demo().kdbind(&format!("diff {DEMO} {flags}")).exits(0).complains(names);
    }
}

#[test]
fn json_has_the_targets_and_the_changes_from_the_worst() {
    let report = demo().kdbind(&format!("diff {DEMO} --format json")).exits(0).json();
    let schema = serde_json::from_slice(&std::fs::read(project("docs/diff.schema.json")).unwrap());
    jsonschema::validate(&schema.unwrap(), &report).unwrap();
    assert_eq!(report["targets"], json!({"added": [], "removed": ["gfx1100"]}));
    let changes = report["changes"].as_array().unwrap();
    let (removed, changed) = changes.split_at(5);
    assert!(removed.iter().all(|change| change["change"] == "removed"));
    assert_eq!(
        (&changed[0]["target"], &changed[0]["kernel"]),
        (&json!("gfx906"), &json!("_ZN4demo7reverseEPVf"))
    );
    assert_eq!(changed[0]["fields"]["vgpr_spill_count"], json!({"old": 0, "new": 38}));

    let own =
        kdbind::diff(&sample("demo-1.0.hipfb"), &sample("demo-1.1.hipfb"), &Default::default())
            .unwrap();
    let fields = |changes: &Value| {
        Vec::from_iter(changes.as_array().unwrap().iter().map(|it| it["fields"].clone()))
    };
    assert_eq!(fields(&serde_json::to_value(own.changes).unwrap()), fields(&report["changes"]));
}

#[test]
fn a_gate_fails_in_one_direction_only() {
    let scratch = demo();
    for (gate, forwards, backwards) in [
        ("spills", 1, 0),
        ("scratch", 1, 0),
        ("kernels", 1, 0),
        ("Targets", 1, 0),
        ("occupancy", 0, 1),
        ("lds", 0, 0),
    ] {
        scratch.kdbind(&format!("diff {DEMO} --fail-on {gate}")).exits(forwards);
        scratch
            .kdbind(&format!("diff demo-1.1.hipfb demo-1.0.hipfb --fail-on {gate}"))
            .exits(backwards);
    }
    scratch
        .kdbind(&format!(
            "diff {DEMO} --fail-on lds;spills,targets --target gfx942 --kernel demo::reverse"
        ))
        .exits(0);
    scratch
        .kdbind(&format!("diff {DEMO} --fail-on spill"))
        .exits(2)
        .complains("Did you mean 'spills'?");
    scratch
        .kdbind("diff demo-1.0.hipfb demo-1.0.hipfb --fail-on registers")
        .exits(0)
        .prints("No difference.");
}

#[test]
fn what_cannot_be_read_does_not_show_as_gone() {
    let scratch = demo();
    scratch.write("cut", &sample("demo-1.1.hipfb")[..500]);
    assert_eq!(scratch.kdbind("diff demo-1.0.hipfb cut").exits(1).stdout, "");
    assert_eq!(scratch.kdbind("diff missing demo-1.0.hipfb").exits(2).stdout, "");
}

#[test]
fn kernels_are_paired_whatever_their_bundle() {
    let changes = |old: &[u32], new: &[u32]| {
        let [old, new] = [old, new].map(|bundles| {
            fat_binary(&Vec::from_iter(bundles.iter().flat_map(|&count| spilling(&[count]))))
        });
        let changes = kdbind::diff(&old, &new, &Default::default()).unwrap().changes;
        assert!(changes.iter().all(|change| change.change == ChangeKind::Changed));
        Vec::from_iter(
            changes
                .iter()
                .map(|it| it.fields["vgpr_spill_count"])
                .map(|it| (it.old.unwrap(), it.new.unwrap())),
        )
    };
    assert_eq!(changes(&[1, 9], &[9, 1, 1]), []);
    assert_eq!(changes(&[1, 9], &[9]), []);
    assert_eq!(changes(&[1, 9], &[9, 2]), [(1, 2)]);
    assert_eq!(changes(&[1, 9], &[1, 9, 12]), [(9, 12)]);
}

#[test]
fn files_are_paired_across_versions_folders_and_packages() {
    let scratch = Scratch::new();
    let old = [("x-1.0/liba.so.1", &spilling(&[0, 0])[..]), ("x-1.0/gone.so", &spilling(&[0]))];
    old.iter().for_each(|(name, bytes)| scratch.write(&format!("old/{name}"), bytes));
    scratch.write("old.whl", zip(DEFLATED, &old));
    scratch.write("new.whl", zip(DEFLATED, &[("x-1.1/liba.so.2", &spilling(&[3, 7, 0]))]));
    for old in ["old", "old.whl"] {
        let report = scratch
            .kdbind(&format!("diff {old} new.whl --format json --fail-on targets"))
            .exits(0)
            .json();
        let lines =
            report["changes"].as_array().unwrap().iter().map(|it| {
                ["change", "path", "kernel"].map(|key| it[key].as_str().unwrap()).join(" ")
            });
        assert_eq!(
            Vec::from_iter(lines),
            [
                "removed x-1.0/gone.so k0",
                "changed x-1.1/liba.so.2 k1",
                "changed x-1.1/liba.so.2 k0",
                "added x-1.1/liba.so.2 k2"
            ]
        );
    }
}

#[test]
fn markdown_keeps_names_as_text_and_fits_a_comment() {
    let scratch = Scratch::new();
    let named = |name: String| json!({".name": name, ".symbol": "absent.kd"});
    let mut kernels = vec![named("`a`|<b>\\|".into())];
    kernels.extend((0..200).map(|number| named(format!("k{number}{}", "x".repeat(2000)))));
    scratch.write("old", Recipe::with_kernels(0x2c, &kernels));
    scratch.write("new", spilling(&[0]));
    let ran = scratch.kdbind("diff old new --format markdown").exits(0);
    let ran = ran
        .prints("| removed |  |  | gfx900 | `` `a`\\|<b>\\x5c\\| `` |\n")
        .prints("152 not shown");
    assert!(ran.stdout.len() < 65_536);
}

#[test]
fn a_build_that_has_moved_is_still_compared() {
    let scratch = Scratch::new();
    for (path, count) in [
        ("old/stable/a.so", 0),
        ("old/stable/b.so", 0),
        ("new/a.so", 1),
        ("new/b.so", 0),
        ("one/x", 0),
        ("other/y", 1),
    ] {
        scratch.write(path, spilling(&[count]));
    }
    for sides in ["old new", "one other"] {
        scratch
            .kdbind(&format!("diff {sides} --fail-on spills"))
            .exits(1)
            .prints("0 added, 1 changed");
    }
}

#[test]
fn a_gate_does_not_pass_what_it_could_not_read() {
    let scratch = Scratch::new();
    let wheel = |count| zip(DEFLATED, &[("b.so", &spilling(&[count]))]);
    ["old/a.so", "new/a.so"].iter().for_each(|path| scratch.write(path, spilling(&[0])));
    scratch.write("old/b.whl", wheel(0));
    scratch.write("new/b.whl", &wheel(9)[..200]);
    scratch.kdbind("diff old new").exits(0);
    scratch.kdbind("diff old new --fail-on spills").exits(1).complains("could not be read");
}

#[test]
fn the_cause_of_a_failure_comes_first_and_equal_changes_share_a_row() {
    let scratch = demo();
    let text = scratch.kdbind(&format!("diff {DEMO} --fail-on registers")).exits(1).stdout;
    let lines = Vec::from_iter(text.lines());
    assert_eq!(lines[0], "Fails on registers (1 kernel)");
    assert!(lines[3].starts_with("  SGPRs") && lines[3].contains("demo::reverse"), "{text}");
    assert_eq!(text.matches("rotate<double>").count(), 1, "{text}");
}

#[test]
fn the_gates_can_stand_in_the_configuration() {
    let scratch = demo();
    scratch.write("kdbind.toml", "fail-on = [\"spills\"]\n");
    scratch.kdbind(&format!("diff {DEMO}")).exits(1).complains("worse than before: spills");
    scratch.kdbind(&format!("diff {DEMO} --fail-on lds")).exits(0);
    scratch.kdbind("verify demo-1.0.hipfb").exits(0);
}

#[test]
fn an_instance_that_becomes_like_its_worse_twin_fails() {
    let scratch = Scratch::new();
    scratch.write("old", fat_binary(&[spilling(&[0]), spilling(&[9])].concat()));
    scratch.write("new", fat_binary(&[spilling(&[9]), spilling(&[9])].concat()));
    scratch.kdbind("diff old new --fail-on spills").exits(1);
    scratch.kdbind("diff new old --fail-on spills").exits(0);
}

#[test]
fn a_handle_that_became_bound_or_unbound_is_a_difference() {
    let scratch = Scratch::with(&["enqueue.hsaco", "declared.hsaco"]);
    scratch.kdbind("patch enqueue.hsaco -o bound").exits(0);
    (scratch.kdbind("diff bound enqueue.hsaco").exits(0))
        .prints("bound  runtime  gfx900  __parent_block_invoke_kernel.runtime.handle")
        .prints("3 handles became unbound, 0 bound");
    scratch.kdbind("diff enqueue.hsaco bound --kernel *.1_kernel").prints("unbound, 1 bound");
    scratch.kdbind("diff bound bound").exits(0).prints("No difference.");

    scratch.kdbind("patch declared.hsaco -o bound --bind child_handle=child").exits(0);
    let report = scratch.kdbind("diff declared.hsaco bound --format json").exits(0).json();
    let handle = &report["handles"][0];
    assert_eq!(
        [&handle["symbol"], &handle["old"], &handle["new"]],
        ["child_handle", "orphan", "bound"]
    );
}
