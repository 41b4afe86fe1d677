//! `doctor` on made-up machines and environments. `tests/toolchain/doctor.rs` has the real runtime.

mod environments;
mod gpus;
mod opening;
mod unread;

use serde_json::{Value, json};

use crate::container_builder::*;
use crate::installation_builder::*;
use crate::package_builder::*;
use crate::support::{KDBIND, Ran, Scratch, project, sample};

const SITE: &str = "venv/lib/python3.12/site-packages";

/// A sound code object, with the number of one of these GPUs in its header.
fn object_for(gpu: &str) -> Vec<u8> {
    let machs = [
        ("gfx900", 0x2c),
        ("gfx1030", 0x36),
        ("gfx1031", 0x37),
        ("gfx1032", 0x38),
        ("gfx1036", 0x45),
    ];
    let (_, mach) = machs.into_iter().find(|(name, _)| *name == gpu).unwrap();
    if gpu == "gfx900" {
        return sample("none.hsaco");
    }
    with(
        &kdbind::patch(&sample("gfx1030.hsaco"), &Default::default()).unwrap().bytes.unwrap(),
        48,
        1,
        mach,
    )
}

fn library(gpus: &[&str]) -> Vec<u8> {
    let objects = Vec::from_iter(gpus.iter().map(|gpu| object_for(gpu)));
    fat_binary(&bundle(
        1,
        &Vec::from_iter(gpus.iter().copied().zip(objects.iter().map(Vec::as_slice))),
    ))
}

struct Machine(Scratch);

impl Machine {
    /// Its GPUs are the nodes from 1 on, and are given by their `gfx_target_version`.
    fn with_gpus(versions: &[u32]) -> Self {
        let scratch = Scratch::new();
        scratch.write("topology/nodes/0/properties", "cpu_cores_count 8\nsimd_count 0\n");
        for (index, version) in versions.iter().enumerate() {
            let properties =
                format!("simd_count 80\ngfx_target_version {version}\ncapability {}\n", 1 << 26);
            scratch.write(&format!("topology/nodes/{}/properties", index + 1), properties);
        }
        scratch.write("venv/pyvenv.cfg", "");
        scratch.write("rocm/README", "");
        Self(scratch)
    }

    fn install(self, name: &str, files: &[(&str, Vec<u8>)]) -> Self {
        self.install_in(SITE, name, files)
    }

    fn install_in(self, site: &str, name: &str, files: &[(&str, Vec<u8>)]) -> Self {
        let info = format!("{site}/{}-1.0.dist-info", name.replace('-', "_"));
        let mut record = String::new();
        for (path, bytes) in files {
            self.0.write(&format!("{site}/{path}"), bytes);
            record += &format!("\"{path}\",sha256=x,1\r\n");
        }
        self.0.write(&format!("{info}/RECORD"), record);
        self.0.write(
            &format!("{info}/METADATA"),
            format!("Metadata-Version: 2.1\r\nName: {name}\r\n"),
        );
        self
    }

    /// Runs the `verify` command of the last line, as a shell reads it.
    fn run_last_line(&self, variables: &str, arguments: &str) -> Ran {
        let line = self.json(variables, arguments)["verify"].as_str().unwrap().to_owned();
        let line = line.replacen("kdbind", KDBIND, 1);
        let script = format!("env -i VIRTUAL_ENV=venv ROCM_PATH=rocm {variables} {line}");
        Ran::of(self.0.command("bash").args(["-c", &script]))
    }

    /// `variables` has words such as `HSA_XNACK=1`.
    fn run(&self, variables: &str, arguments: &str) -> Ran {
        let mut command = self.0.command(KDBIND);
        command.env_clear().envs([("VIRTUAL_ENV", "venv"), ("ROCM_PATH", "rocm")]);
        command.envs(variables.split_whitespace().filter_map(|it| it.split_once('=')));
        Ran::of(
            command.args(["doctor", "--topology", "topology"]).args(arguments.split_whitespace()),
        )
    }

    fn json(&self, variables: &str, arguments: &str) -> Value {
        let report = self.run(variables, &format!("{arguments} --format json")).json();
        let schema =
            serde_json::from_slice(&std::fs::read(project("docs/doctor.schema.json")).unwrap());
        jsonschema::validate(&schema.unwrap(), &report).unwrap();
        report
    }

    fn verdicts(&self, variables: &str, arguments: &str) -> Vec<String> {
        let report = self.json(variables, arguments);
        let line = |it: &Value| format!("{} {}", it["name"], it["verdict"]).replace('"', "");
        report["packages"].as_array().unwrap().iter().map(line).collect()
    }
}

fn typical() -> Machine {
    Machine::with_gpus(&[100_301])
        .install("all-gpus", &[("a/a,1.so", library(&["gfx1030", "gfx1031"]))])
        .install("big-only", &[("b/b.so", library(&["gfx900", "gfx1030"]))])
        .install(
            "mixed",
            &[("c/c.so", library(&["gfx1030", "gfx1031"])), ("c/d.so", library(&["gfx1030"]))],
        )
        .install("old", &[("e/e.so", library(&["gfx900"]))])
        .install(
            "plain",
            &[("f/f.py", b"x = 1\n".to_vec()), ("f/tests/cut.zip", b"PK\x03\x04...".to_vec())],
        )
}

#[test]
fn it_finds_the_machine_and_gives_one_line_for_each_package() {
    let machine = typical();
    machine.0.write("rocm/.info/version", "7.2.1-83\n");
    machine.0.write("rocm/lib/libx.so.1", library(&["gfx1030", "gfx1031"]));
    machine.0.write("rocm/lib/libhsa-runtime64.so.1", library(&["gfx900"]));
    let screen = "\
GPU:   gfx1031, from topology
ROCm:  7.2, from rocm/.info/version
Read:  venv, from VIRTUAL_ENV
Read:  rocm, from ROCM_PATH

fails   big-only   no code for gfx1031; has gfx900 1030
fails   old        no code for gfx1031; has gfx900
partly  mixed      some parts lack gfx1031; has gfx1030 1031
runs    all-gpus   has gfx1030 1031
runs    libx.so.1  has gfx1030 1031

Set HSA_OVERRIDE_GFX_VERSION=10.3.0 to have gfx1031 use the gfx1030 code of
  big-only and mixed. That harms no package here, but AMD does not support it:
  check your results.

Look for another build of old that lists gfx1031: a newer one, AMD's, or your
  Linux distribution's.

kdbind verify venv rocm --expect-target gfx1031 --rocm 7.2
";
    assert_eq!(machine.run("", "").exits(1).stdout, screen);
    assert_eq!(machine.json("", "")["override"], "10.3.0");
    machine.run("", "-v").prints("site-packages/c/d.so: there is no code that runs on gfx1031");
    machine.run("", "--gpu gfx1030 rocm").exits(0);
}

#[test]
fn an_override_that_harms_one_package_is_not_advised_and_is_called_harmful_when_set() {
    let machine = typical().install("native", &[("n.so", library(&["gfx1031"]))]);
    assert_eq!(machine.json("", "")["override"], Value::Null);
    machine.run("", "").prints("No override is advised").prints("but harm\n  native");

    let set = "HSA_OVERRIDE_GFX_VERSION=10.3.0";
    assert_eq!(
        machine.verdicts(set, ""),
        ["native fails", "old fails", "all-gpus runs", "big-only runs", "mixed runs"]
    );
    machine
        .run(set, "")
        .prints("taken for gfx1030")
        .prints("HSA_OVERRIDE_GFX_VERSION does harm to native");
}

#[test]
fn an_override_stays_within_one_instruction_set() {
    let machine = typical();
    assert_eq!(machine.json("", "--gpu gfx1100")["override"], Value::Null);
    assert_eq!(machine.json("", "--gpu gfx906")["override"], Value::Null);
    machine.run("HSA_OVERRIDE_GFX_VERSION=10.3.0", "--gpu gfx1100").prints("may do harm");
    assert_eq!(
        machine.verdicts("HSA_OVERRIDE_GFX_VERSION=10.3.0", "--gpu gfx1100")[1],
        "all-gpus partly"
    );
    assert_eq!(machine.json("HSA_OVERRIDE_GFX_VERSION=9.0.0", "")["override"], "10.3.0");
    machine.run("HSA_OVERRIDE_GFX_VERSION=10.3", "").exits(1).prints("names no GPU");
    let machine = machine.install("native", &[("n.so", library(&["gfx1031"]))]);
    assert_eq!(machine.json("HSA_OVERRIDE_GFX_VERSION=10.3", "")["override"], Value::Null);
}

#[test]
fn each_gpu_gets_its_own_verdict_and_its_own_variable() {
    let machine = Machine::with_gpus(&[90_000, 100_306, 90_000])
        .install("a", &[("a.so", library(&["gfx900", "gfx1030"]))]);
    let ran = machine
        .run("", "")
        .exits(1)
        .prints("2 x gfx900:xnack-")
        .prints("gfx900  gfx1036\nruns    fails   a");
    ran.prints("Set HSA_OVERRIDE_GFX_VERSION_2=10.3.0");
    let report = machine.json("", "");
    assert_eq!(
        [&report["override"], &report["gpus"][1]["override"]],
        [&Value::Null, &json!("10.3.0")]
    );
    machine.run("HSA_OVERRIDE_GFX_VERSION_2=10.3.0", "").exits(0);
    machine.run("HSA_OVERRIDE_GFX_VERSION=10.3.0", "").prints("may do harm");
}

#[test]
fn the_features_come_from_the_topology_and_the_variables() {
    let machine = Machine::with_gpus(&[90_010]).install("a", &[("a.hsaco", sample("xnack.hsaco"))]);
    assert_eq!(machine.json("", "")["gpus"][0]["target"], "gfx90a:sramecc+:xnack-");
    machine.run("", "").exits(1).prints("needs the other XNACK mode").prints("HSA_XNACK=1");
    machine.run("HSA_XNACK=1", "").exits(0);
}

#[test]
fn a_package_with_a_library_for_each_release_is_judged_by_the_one_that_fits() {
    let files = [
        ("a/liba_rocm-6.4.1.so", &["gfx900"][..]),
        ("a/liba_rocm72.so", &["gfx1031"]),
        ("a/liba_rocm714.so", &["gfx1030"]),
    ];
    let machine = Machine::with_gpus(&[100_301])
        .install("a", &files.map(|(path, gpus)| (path, library(gpus))));
    for (flags, gpu) in [
        ("--rocm 6.4", "gfx900"),
        ("--rocm 7.2", "gfx1031"),
        ("--rocm 7.12", "gfx1031"),
        ("", "gfx1030"),
    ] {
        assert_eq!(machine.json("", flags)["packages"][0]["has_code_for"], json!([gpu]), "{flags}");
    }
}

#[test]
fn a_rocm_of_wheels_gives_the_release_and_a_missing_device_wheel_is_named() {
    let archive = |gpu| kpack(gpu, true, &[("a#0", &object_for(gpu))]);
    let machine = Machine::with_gpus(&[100_301])
        .install(
            "rocm-sdk-libraries",
            &[("sdk/lib/a.so", split_library("a", 1, &["../@GFXARCH@.kpack"]))],
        )
        .install("rocm-sdk-device-gfx900", &[("sdk/gfx900.kpack", archive("gfx900"))]);
    machine.0.write(&format!("{SITE}/rocm_sdk_core-7.14.0.dist-info/RECORD"), "");
    let report = machine.json("", "");
    assert_eq!([&report["rocm"], &report["paths"]], [&json!("7.14"), &json!(["venv"])]);
    machine
        .run("", "")
        .exits(1)
        .prints("rocm-sdk-device-gfx1031")
        .prints("unused  rocm-sdk-device-gfx900");
    machine
        .install("rocm-sdk-device-gfx1031", &[("sdk/gfx1031.kpack", archive("gfx1031"))])
        .run("", "")
        .exits(0);
}

#[test]
fn a_library_that_lacks_its_index_or_its_files_runs_in_part() {
    let machine = Machine::with_gpus(&[90_000]);
    machine.0.write("rocm/lib/librocblas.so.5", library(&["gfx900", "gfx1030"]));
    let folder = "rocm/lib/rocblas/library";
    machine.0.write(
        &format!("{folder}/TensileLibrary_lazy_gfx900.dat"),
        root_index(&["TensileLibrary_S_gfx900"]),
    );
    machine.0.write(
        &format!("{folder}/TensileLibrary_S_gfx900.dat"),
        part_index(json!([{"name": "k"}])),
    );
    machine.run("", "").exits(1).prints("partly  librocblas.so.5  some of its files are missing");
    machine.0.write(&format!("{folder}/TensileLibrary_S_gfx900.co"), kernels("gfx900", &["k"]));
    assert_eq!(machine.verdicts("", ""), ["librocblas.so.5 runs"]);
    assert_eq!(machine.verdicts("", "--gpu gfx1030"), ["librocblas.so.5 partly"]);
}

#[test]
fn damage_and_the_release_count_only_in_the_code_that_the_gpu_picks() {
    let damaged =
        bundle(1, &[("gfx900", &sample("stripped.hsaco")), ("gfx1030", &object_for("gfx1030"))]);
    let packed = compressed(3, Method::Zstd(3), &bundle(1, &[("gfx1030", &object_for("gfx1030"))]));
    let machine = Machine::with_gpus(&[100_300])
        .install("a", &[("a.so", fat_binary(&damaged))])
        .install("new", &[("new.so", fat_binary(&packed))])
        .install("own", &[("own/a.so", fat_binary(&packed)), ("own/libamdhip64.so", host(&[]))]);
    assert_eq!(machine.verdicts("", "--rocm 6.3"), ["new fails", "a runs", "own runs"]);
    machine.run("", "--gpu gfx900").prints("a    its GPU code is damaged");
    machine.0.write(
        &format!("{SITE}/new-1.0.dist-info/METADATA"),
        "Name: new\nRequires-Dist: Own (==1.0)\n",
    );
    machine.run("", "--rocm 6.3").exits(0);
}

#[test]
fn wheels_of_one_project_are_judged_apart() {
    let machine = Machine::with_gpus(&[100_300]);
    let wheel = |gpu| zip(DEFLATED, &[("p/lib.so", &library(&[gpu]))]);
    let old = "project-1.0-cp311-cp311-manylinux_2_28_x86_64.whl";
    let new = "project-1.0-cp312-cp312-manylinux_2_28_x86_64.whl";
    machine.0.write(&format!("dist/{new}"), wheel("gfx1030"));
    assert_eq!(machine.verdicts("", "dist"), ["project runs"]);

    machine.0.write(&format!("dist/{old}"), zip(DEFLATED, &[("p/a.py", b"x = 1")]));
    let one_without_code = [format!("{old} fails"), format!("{new} runs")];
    assert_eq!(machine.verdicts("", "dist"), one_without_code);
    assert_eq!(machine.verdicts("", &format!("dist/{old} dist/{new}")), one_without_code);

    machine.0.write(&format!("dist/{old}"), wheel("gfx900"));
    assert_eq!(machine.verdicts("", "dist"), [format!("{old} fails"), format!("{new} runs")]);

    machine.0.write(&format!("copy/{new}"), wheel("gfx900"));
    assert_eq!(
        machine.verdicts("", &format!("copy dist/{new}")),
        [format!("copy/{new} fails"), format!("dist/{new} runs")]
    );

    let screen = machine.run("", "dist").exits(1).stdout;
    for (verdict, python) in [("fails", "cp311"), ("runs", "cp312")] {
        assert!(
            screen.lines().any(|it| it.starts_with(verdict) && it.contains(python)),
            "{screen}"
        );
    }
}

#[test]
fn without_a_gpu_or_any_device_code_it_says_what_to_do() {
    let machine = typical();
    machine.0.kdbind("doctor venv --topology none").exits(2).complains("driver").complains("--gpu");
    machine.run("", "rocm").exits(2).complains("nothing in rocm has code for an AMD GPU");
    machine.run("", "gone").exits(2).complains("gone: cannot read it");
    machine.run("", "--gpu gfx11-generic").exits(2).complains("is no GPU");
    for (versions, words) in [(&[][..], "lists no GPU"), (&[990_000], "gfx_target_version 990000")]
    {
        Machine::with_gpus(versions).run("", "").exits(2).complains(words).complains("--gpu");
    }
}

#[test]
fn the_reason_names_the_mode_that_the_code_needs_whatever_else_is_in_its_bundle() {
    const FLAGS: usize = 48;
    let for_gfx906 = |features: usize| with(&sample("none.hsaco"), FLAGS, 2, features << 8 | 0x2f);
    let (without_ecc, with_xnack) = (for_gfx906(0b1001), for_gfx906(0b0111));
    let gfx900 = object_for("gfx900");
    let scratch = Scratch::new();
    for (id, object, reason) in [
        ("gfx906:sramecc-", &without_ecc, "needs the other ECC mode"),
        ("gfx906:xnack+", &with_xnack, "needs the other XNACK mode"),
    ] {
        let entries = [("gfx900", &gfx900[..]), (id, &object[..])];
        for first in [0, 1] {
            scratch.write("k.so", fat_binary(&bundle(1, &entries[first..])));
            scratch.kdbind("doctor k.so --gpu gfx906:sramecc+:xnack-").exits(1).prints(reason);
        }
    }
    scratch.write("k.so", library(&["gfx900"]));
    scratch.kdbind("doctor k.so --gpu gfx906:sramecc+").exits(1).prints("no code for gfx906");
}
