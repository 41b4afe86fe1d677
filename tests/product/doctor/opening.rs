//! Whether the packages open on this machine. The C compiler builds their libraries.

use super::*;
use crate::installations::opening::VERBS;

impl Machine {
    /// Runs a script with the verbs `so` and `hip`. Its `code.s` has code for gfx900.
    fn build(&self, script: &str) -> &Self {
        self.0.write("none.hsaco", sample("none.hsaco"));
        self.0.shell(&format!("{VERBS}{script}")).exits(0);
        self
    }

    /// Installs a package with files that `build` has made.
    fn install_built(self, name: &str, paths: &[&str]) -> Self {
        let files = Vec::from_iter(paths.iter().map(|&path| (path, self.0.read(path))));
        self.install(name, &files)
    }
}

#[test]
fn a_package_fails_until_the_loader_finds_what_it_needs() {
    let machine = Machine::with_gpus(&[90_000]);
    machine.build("so math/libhipblas.so.3; so app/a.so code.s math/libhipblas.so.3");
    let machine = machine.install_built("app", &["app/a.so"]);
    machine
        .run("", "")
        .exits(1)
        .prints("fails   app  needs libhipblas.so.3")
        .prints("what is missing: hipblas");
    machine.run_last_line("", "").exits(1).complains("libhipblas.so.3");

    machine.build("mkdir rocm/lib; mv math/libhipblas.so.3 rocm/lib");
    let advice = machine.json("", "")["advice"][0].as_str().unwrap().to_owned();
    let setting = advice.split(' ').nth(1).unwrap();
    assert!(setting.starts_with("LD_LIBRARY_PATH=") && setting.ends_with("rocm/lib"), "{advice}");
    machine.run(setting, "").exits(0);
    machine.run_last_line(setting, "").exits(0);
}

#[test]
fn of_another_machine_it_says_what_it_could_not_check() {
    let machine = Machine::with_gpus(&[90_000]);
    machine.build("so libhipblas.so.3; so a.so code.s libhipblas.so.3; rm libhipblas.so.3");
    machine.run("", "a.so").exits(1);
    machine.run("", "a.so --gpu gfx900").exits(0).prints("Not checked").prints("libhipblas.so.3");
}

#[test]
fn a_package_that_needs_hip_has_a_verdict_without_any_gpu_code() {
    let machine = Machine::with_gpus(&[90_000]);
    machine.build("hip lib; so api/a.so lib/libamdhip64.so.7");
    let machine = machine.install_built("api", &["api/a.so"]);
    machine.run("", "").exits(1).prints("fails   api  needs libamdhip64.so.7");
    machine.run("LD_LIBRARY_PATH=lib", "").exits(0).prints("runs    api  ships no GPU code");

    machine.build(&format!("so {SITE}/api/a.so use.c lib/libamdhip64.so.7"));
    machine.run("LD_LIBRARY_PATH=lib", "").exits(1).prints("needs a newer libamdhip64.so.7");
}

#[test]
fn an_extension_finds_the_libraries_of_what_it_requires() {
    let machine = Machine::with_gpus(&[90_000]);
    machine.build(
        "hip torch/lib; so torch/lib/libtorch_hip.so code.s torch/lib/libamdhip64.so.7 $HERE
         so vision/a.so code.s torch/lib/libtorch_hip.so",
    );
    let machine = machine
        .install_built("torch", &["torch/lib/libtorch_hip.so", "torch/lib/libamdhip64.so.7"])
        .install_built("vision", &["vision/a.so"]);
    assert_eq!(machine.verdicts("", ""), ["vision fails", "torch runs"]);
    let metadata = "Name: vision\nRequires-Dist: torch>=2\n";
    machine.0.write(&format!("{SITE}/vision-1.0.dist-info/METADATA"), metadata);
    assert_eq!(machine.verdicts("", ""), ["torch runs", "vision runs"]);

    std::fs::remove_dir_all(machine.0.path(&format!("{SITE}/vision-1.0.dist-info"))).unwrap();
    for (file, text) in
        [("PKG-INFO", "Name: vision"), ("requires.txt", "torch"), ("top_level.txt", "vision")]
    {
        machine.0.write(&format!("{SITE}/vision-1.0-py3.12.egg-info/{file}"), text);
    }
    assert_eq!(machine.verdicts("", ""), ["torch runs", "vision runs"]);
}

#[test]
fn a_library_that_names_no_hip_needs_a_sibling_that_opens() {
    let machine = Machine::with_gpus(&[90_000]);
    machine.build("hip lib; so app/main.so lib/libamdhip64.so.7");
    machine.0.write("app/part.so", library(&["gfx900"]));
    let machine = machine.install_built("app", &["app/main.so", "app/part.so"]);
    assert_eq!(machine.verdicts("", ""), ["app fails"]);
    assert_eq!(machine.verdicts("LD_LIBRARY_PATH=lib", ""), ["app runs"]);
}

#[test]
fn the_last_line_goes_by_the_hip_that_a_package_really_gets() {
    let packed = compressed(3, Method::Zstd(3), &bundle(1, &[("gfx900", &object_for("gfx900"))]));
    let machine = Machine::with_gpus(&[90_000]);
    machine.0.write("rocm/.info/version", "6.4.1");
    machine.0.write("old/.info/version", "6.2.0");
    machine.0.write("packed", packed);
    machine.build(
        r#"printf '.section .hip_fatbin,"a"\n.incbin "packed"\n' > packed.s
        so old/lib/libamdhip64.so.6; so p/a.so packed.s old/lib/libamdhip64.so.6 -Wl,-rpath,$PWD/old/lib"#,
    );
    let machine = machine.install_built("p", &["p/a.so"]);
    machine.run("", "").exits(1).prints("this ROCm cannot run it");
    machine.run_last_line("", "").exits(1);
}
