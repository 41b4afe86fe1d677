//! Holds `doctor` to `dlopen` and the real HIP on machines with several GPUs, and follows its advice.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde_json::Value;

use crate::release::{self, RELEASE};
use crate::support::{KDBIND, Ran, Scratch};

type Variables = BTreeMap<String, String>;

/// The GPUs of each machine, and its variables. Debian's HIP has no fallback among these GPUs.
const MACHINES: [(&str, &str); 14] = [
    ("gfx1030", ""),
    ("gfx1103", ""),
    ("gfx90a", ""),
    ("gfx1103 gfx1030", ""),
    ("gfx1030 gfx1103", ""),
    ("gfx1030 gfx1103 gfx1030", ""),
    ("gfx1103 gfx1030", "ROCR_VISIBLE_DEVICES=0"),
    ("gfx1103 gfx1030", "ROCR_VISIBLE_DEVICES=1,0"),
    ("gfx1103 gfx1030", "ROCR_VISIBLE_DEVICES=1,0 HIP_VISIBLE_DEVICES=1,7,0"),
    ("gfx1103 gfx1030", "CUDA_VISIBLE_DEVICES=1"),
    ("gfx1103 gfx1030", "HIP_VISIBLE_DEVICES="),
    ("gfx1030 gfx1103", "HSA_OVERRIDE_GFX_VERSION_2=11.0.0"),
    ("gfx1030 gfx1103", "HSA_OVERRIDE_GFX_VERSION_2=gfx1100"),
    ("gfx1030", "HSA_OVERRIDE_GFX_VERSION=10.3"),
];

/// What each library has code for, and where the other library that it needs is left.
const LIBRARIES: [(&str, &str); 7] = [
    ("gfx1030", "app"),
    ("gfx1100", "app"),
    ("gfx1030,gfx1100", "app"),
    ("gfx1030,gfx1103,gfx90a", "app"),
    ("gfx90a:xnack+", "app"),
    ("gfx1030", "app/elsewhere"),
    ("gfx1030,gfx1103,gfx90a", "gone"),
];

fn build(gpus: &str, folder: &str) -> Scratch {
    let scratch = Scratch::with(&["src/host.hip"]);
    let script = format!(
        "clang-22 -x hip -nogpuinc -nogpulib -O2 -fPIC --no-offload-new-driver -mcode-object-version=5 \
           --offload-arch={gpus} -DENTRY=k -c src/host.hip -o k.o
         mkdir -p app {folder}; cc -shared -xc /dev/null -Wl,-soname,libmath.so.1 -o {folder}/libmath.so.1
         cc -shared -Wl,--no-as-needed k.o {folder}/libmath.so.1 '{}'/libamdhip64.so.? -Wl,-rpath,'$ORIGIN' -o app/libk.so",
        release::libraries().display()
    );
    scratch.shell(&script).exits(0);
    scratch
}

/// For each GPU that HIP sees, whether the kernel loads. There are none if the process gets no further.
fn real(scratch: &Scratch, gpus: &str, variables: &Variables) -> Vec<bool> {
    scratch.shell("rm -rf topology").exits(0);
    let arguments = ["app/libk.so", "k"].into_iter().chain(gpus.split(' '));
    match release::run_with::<Value>(scratch, "each_gpu.py", arguments, variables) {
        Ok(report) => serde_json::from_value(report["loads"].clone()).unwrap(),
        Err(refusal) => {
            println!("{gpus} with {variables:?}: {refusal}");
            Vec::new()
        }
    }
}

/// It is `None` if `doctor` says that there is no GPU.
fn doctor(scratch: &Scratch, variables: &Variables) -> Option<Value> {
    let mut command = release::command(scratch, variables);
    let ran = Ran::of(command.args([
        KDBIND,
        "doctor",
        "app",
        "--topology",
        "topology",
        "--format",
        "json",
    ]));
    if ran.status.code() == Some(2) {
        ran.complains("HIP sees no GPU");
        return None;
    }
    let report = ran.json();
    assert_eq!(report["rocm"], RELEASE.version);
    Some(report)
}

/// Applies each "Set" and "Unset" of the advice, and tells whether there was any.
fn follow(report: &Value, variables: &mut Variables) -> bool {
    let before = variables.clone();
    for paragraph in report["advice"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()) {
        let words = Vec::from_iter(paragraph.split(' ').map(|word| word.trim_end_matches('.')));
        for pair in words.windows(2) {
            match pair {
                ["Set", setting] if setting.contains('=') => {
                    let (name, value) = setting.split_once('=').unwrap();
                    let old = variables.get(name).map_or("", String::as_str);
                    variables.insert(name.into(), value.replace(&format!("${name}"), old));
                }
                ["Unset", "it" | "it,"] => {
                    _ = variables.remove(words[0].split('=').next().unwrap())
                }
                ["Unset", name] => _ = variables.remove(*name),
                _ => {}
            }
        }
    }
    *variables != before
}

/// Gives whether it runs at first, and whether it does once all advice is followed.
fn consult(scratch: &Scratch, gpus: &str, settings: &str) -> (bool, bool) {
    let pairs = settings.split_whitespace().filter_map(|it| it.split_once('='));
    let mut variables =
        Variables::from_iter(pairs.map(|(name, value)| (name.into(), value.into())));
    variables.insert("LD_LIBRARY_PATH".into(), release::libraries().display().to_string());
    let mut history = Vec::new();
    loop {
        let loads = real(scratch, gpus, &variables);
        let context = format!("{gpus} with {variables:?}: {loads:?}");
        let Some(report) = doctor(scratch, &variables) else {
            assert!(loads.is_empty(), "{context}");
            return (false, false);
        };
        let outcomes = report["packages"][0]["gpus"].as_array().unwrap();
        let runs = Vec::from_iter(outcomes.iter().map(|it| it["verdict"] == "runs"));
        assert!(
            runs == loads || (loads.is_empty() && !runs.contains(&true)),
            "{context}\n{report:#}"
        );
        history.push(!runs.contains(&false));

        let promise = report["advice"].to_string();
        if !follow(&report, &mut variables) {
            return (history[0], history[history.len() - 1]);
        }
        let is_whole_cure = promise.contains("libk.so")
            && !promise.contains("Install")
            && !promise.contains("Look for");
        if is_whole_cure {
            let loads = real(scratch, gpus, &variables);
            assert!(
                !loads.is_empty() && !loads.contains(&false),
                "{context}\n{promise}\nthen {loads:?}"
            );
        }
        assert!(history.len() < 4, "{context}\n{promise}");
    }
}

#[test]
fn each_verdict_is_what_really_happens_and_each_piece_of_advice_keeps_its_promise() {
    let results: Vec<Vec<(bool, bool)>> = (LIBRARIES.par_iter())
        .map(|(code, folder)| {
            let scratch = build(code, folder);
            MACHINES.iter().map(|(gpus, settings)| consult(&scratch, gpus, settings)).collect()
        })
        .collect();
    let count = |wanted: (bool, bool)| results.iter().flatten().filter(|it| **it == wanted).count();
    let [running, cured, hopeless] = [(true, true), (false, true), (false, false)].map(count);
    println!("{running} run, {cured} are cured by the advice, and {hopeless} are not");
    assert!(running > 10 && cured > 30 && hopeless > 10 && count((true, false)) == 0);
}
