//! `doctor` sees the GPUs as the runtime does.

use super::*;

/// A processor's own GPU comes before the card.
fn with_integrated_gpu() -> Machine {
    Machine::with_gpus(&[100_306, 90_000]).install("a", &[("a.so", library(&["gfx900"]))])
}

#[test]
fn an_earlier_gpu_without_code_blocks_the_card_until_it_is_hidden() {
    let machine = with_integrated_gpu();
    let report = machine.json("", "--rocm 7.2");
    assert_eq!(report["packages"][0]["gpus"][1]["reason"], "blocked by gfx1036");
    assert_eq!(report["visible_devices"], "1");
    machine.run("", "--rocm 7.2").exits(1).prints("Set ROCR_VISIBLE_DEVICES=1 ");
    machine.run("ROCR_VISIBLE_DEVICES=1", "--rocm 7.2").exits(0).prints("1 GPU hidden by");

    let card_first = machine.json("ROCR_VISIBLE_DEVICES=1,0", "--rocm 7.2");
    assert_eq!(card_first["packages"][0]["gpus"][0]["verdict"], "runs");
}

#[test]
fn hip_counts_among_the_gpus_that_rocr_shows() {
    let machine = with_integrated_gpu();
    for (variables, exit) in [
        ("HIP_VISIBLE_DEVICES=1", 0),
        ("CUDA_VISIBLE_DEVICES=1", 0),
        ("ROCR_VISIBLE_DEVICES=1,0 HIP_VISIBLE_DEVICES=0", 0),
        ("ROCR_VISIBLE_DEVICES=1,0 HIP_VISIBLE_DEVICES=1", 1),
        ("ROCR_VISIBLE_DEVICES=1 HIP_VISIBLE_DEVICES=1", 2),
    ] {
        machine.run(variables, "--rocm 7.2").exits(exit);
    }
}

#[test]
fn each_name_that_it_lists_is_taken_for_its_gpu() {
    let scratch = Scratch::with(&["none.hsaco"]);
    let list = scratch.kdbind("doctor --list-gpus").exits(0).stdout;
    let line = list.lines().find(|line| line.starts_with("gfx1151")).unwrap();
    assert!(line.to_lowercase().contains("strix halo"), "{line}");
    for name in line["gfx1151".len()..].trim().split(", ").chain(["  Name:   gfx1151  "]) {
        let ran = Ran::of(scratch.command(KDBIND).args(["doctor", "none.hsaco", "--gpu", name]));
        ran.exits(1).prints("GPU:   gfx1151");
    }
}
