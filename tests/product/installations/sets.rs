use super::*;

const BOTH: &str = "--expect-target gfx900,gfx906";

fn library(folder: &str, gpus: &[&str], mut tree: Tree) -> Tree {
    for gpu in gpus {
        tree = tree.with(&format!("{folder}/{gpu}/k.co"), kernels(gpu, &["k"]));
    }
    tree
}

#[test]
fn one_librarys_files_do_not_hide_a_gap_in_anothers() {
    let tree = library("a", &["gfx900"], library("b", &["gfx900", "gfx906"], Tree::default()));
    assert_eq!(
        tree.findings(BOTH),
        [
            "a: target-missing: there is no code that runs on gfx906 in 1 file named for a GPU, only for gfx900"
        ]
    );
    let scratch = tree.written();
    scratch.write("tree.whl", tree.wheel());
    scratch.write("kdbind.toml", "[[exception]]\nrule = 'target-missing'\npath = 'a'");
    for path in ["tree", "tree.whl"] {
        scratch.kdbind(&format!("verify {path} {BOTH} --deny warnings")).exits(0);
    }
}

#[test]
fn a_gpu_that_no_set_has_is_one_finding_of_the_path() {
    let tree = library("a", &["gfx900"], library("b", &["gfx900"], Tree::default()));
    assert_eq!(
        tree.findings(BOTH),
        [
            ": target-missing: there is no code that runs on gfx906 in 2 files named for a GPU, only for gfx900"
        ]
    );
}

#[test]
fn a_familys_folder_counts_for_the_gpus_that_its_code_runs_on() {
    let generic =
        kdbind::patch(&sample("generic.hsaco"), &Default::default()).unwrap().bytes.unwrap();
    let tree = Tree::default()
        .with("images/amd-gfx11xx/k.zip", zip(STORED, &[("k.aks2", &aks2(&[("v", &generic)]))]))
        .with(
            "images/amd-gfx90x/k.aks2",
            aks2(&[("v", &kernels("gfx900", &["k"])), ("w", &kernels("gfx906", &["k"]))]),
        );
    assert_eq!(tree.rules("--expect-target gfx900,gfx906,gfx1100,gfx1151"), NOTHING);
    assert_eq!(tree.rules("--expect-target gfx908,gfx1170"), ["target-missing"; 2]);
}

#[test]
fn device_wheels_are_one_set_and_builds_of_one_wheel_are_not() {
    let wheel = |folder, gpus| library(folder, gpus, Tree::default()).wheel();
    let devices = Tree::default()
        .with("a.whl", wheel("lib", &["gfx900"]))
        .with("b.whl", wheel("b.data/platlib/lib", &["gfx906"]));
    assert_eq!(devices.findings(BOTH), NOTHING);
    let builds = devices.with("b.whl", wheel("lib", &["gfx900", "gfx906"])).findings(BOTH);
    assert!(builds.len() == 1 && builds[0].starts_with("a.whl/lib: target-missing"), "{builds:?}");
}

#[test]
pub fn a_wheel_without_code_stands_out_beside_another_build() {
    let built = Tree::default()
        .with("app-1.0-cp312-cp312-linux_x86_64.whl", zip(STORED, &[("k", &sample("none.hsaco"))]));
    let beside = |name: &str| built.clone().with(name, zip(STORED, &[("m.py", b"x = 1\n")]));
    let lost = beside("App-1.0-cp313-cp313-linux_x86_64.whl");
    for sound in [
        "other-1.0-cp313-cp313-linux_x86_64.whl",
        "app-1.0+cpu-cp313-cp313-linux_x86_64.whl",
        "app-1.0-cp313-cp313-macosx_14_0_arm64.whl",
        "app-1.0-py3-none-any.whl",
    ] {
        assert_trips("wheel-without-code", "--expect-target gfx900", &lost, &beside(sound));
    }
    assert_eq!(lost.rules(""), NOTHING);
    for (platform, code) in [("manylinux_2_28_x86_64", 1), ("linux_aarch64", 0), ("win_amd64", 0)] {
        let scratch = beside(&format!("app-1.0-cp313-cp313-{platform}.whl")).written();
        scratch
            .kdbind("verify tree --expect-target gfx900")
            .exits(code)
            .prints("[wheel-without-code]");
    }
}
