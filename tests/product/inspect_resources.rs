//! What `inspect` says of resources, and how it lays that out.

use serde_json::{Value, json};

use crate::container_builder::{bundle, fat_binary, with};
use crate::elf_editor::{Elf, ST_SIZE};
use crate::object_builder::Recipe;
use crate::package_builder::{STORED, zip};
use crate::support::{Scratch, sample};

fn demo() -> Scratch {
    Scratch::with(&["demo-1.0.hipfb", "demo-1.1.hipfb"])
}

fn kernels(scratch: &Scratch, arguments: &str) -> Vec<Value> {
    let report = scratch.kdbind(&format!("inspect --format json {arguments}")).exits(0).json();
    report["objects"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|it| it["kernels"].as_array().unwrap().clone())
        .collect()
}

#[test]
fn a_kernel_has_its_resources_and_null_for_what_is_unknown() {
    let [kernel] = &kernels(&demo(), "demo-1.1.hipfb --target gfx906 --kernel *reverse*")[..]
    else {
        panic!()
    };
    for (field, value) in [
        ("demangled_name", json!("demo::reverse(float volatile*)")),
        ("vgpr_spill_count", json!(38)),
        ("sgpr_spill_count", json!(0)),
        ("agpr_count", Value::Null),
        ("max_flat_workgroup_size", json!(1024)),
        ("occupancy", json!(4)),
        ("occupancy_limit", json!("vgprs")),
        ("hostcall", json!(false)),
    ] {
        assert_eq!(kernel[field], value, "{field}");
    }
    let mut elf = Elf::sample("none.hsaco");
    let size = |elf: &Elf| {
        kdbind::inspect(&elf.0, &Default::default()).unwrap().objects[0].kernels[0].code_size
    };
    assert_eq!(size(&elf), Some(elf.get(elf.symbol("k"), ST_SIZE) as u32));
    elf.set_symbol("k", ST_SIZE, 0);
    assert_eq!(size(&elf), None);
}

#[test]
fn a_kernel_is_selected_by_any_form_of_its_name() {
    let scratch = demo();
    for (pattern, count) in [
        ("_ZN4demo6rotateIf*", 1),
        ("demo::rotate", 2),
        ("demo::rotate<float>", 1),
        ("*(double*)", 1),
        ("rotate", 0),
    ] {
        assert_eq!(
            kernels(&scratch, &format!("demo-1.0.hipfb --target gfx942 --kernel {pattern}")).len(),
            count,
            "{pattern}"
        );
    }
    scratch.kdbind("inspect demo-1.0.hipfb --target gfx900").exits(0).complains("no code matches");
    scratch.kdbind("inspect demo-1.0.hipfb --kernel [").exits(2).complains("no pattern");
}

#[test]
fn sort_and_top_rank_the_kernels_of_all_objects() {
    let scratch = demo();
    let [worst] = &kernels(&scratch, ". --sort SPILLS --top 1")[..] else { panic!() };
    assert_eq!(worst["vgpr_spill_count"], 38);
    for (key, field, sign) in [
        ("size", "code_size", -1),
        ("lds", "group_segment_size", -1),
        ("occupancy", "occupancy", 1),
    ] {
        let values = |flags| {
            let mut values = Vec::from_iter(
                kernels(&scratch, flags).iter().map(|it| it[field].as_i64().unwrap() * sign),
            );
            values.sort_unstable();
            values
        };
        assert_eq!(values(&format!(". --sort {key} --top 4")), values(".")[..4]);
    }
    let table = scratch.kdbind("inspect . --sort spills --top 3").exits(0).stdout;
    assert_eq!(table.lines().count(), 4);
    assert!(
        table
            .lines()
            .nth(1)
            .unwrap()
            .ends_with("demo-1.1.hipfb:bundle 1:gfx906   demo::reverse(float volatile*)"),
        "{table}"
    );
}

/// With one kernel whose symbol has a name of that length, in template arguments.
fn with_long_name() -> Scratch {
    let (scratch, name) = (Scratch::new(), format!("_Z1kI20000{}EvPi", "n".repeat(20_000)));
    scratch
        .write("k", Recipe::with_kernels(0x2c, &[json!({".name": name, ".symbol": "absent.kd"})]));
    scratch
}

#[test]
fn a_terminal_gets_tables_that_fit_and_a_pipe_whole_names() {
    let scratch = with_long_name();
    scratch.kdbind("inspect k").exits(0).prints(&format!("void k<{}>(int*)", "n".repeat(20_000)));
    scratch.write("d", sample("demo-1.0.hipfb"));
    for width in [80, 120] {
        let shown = scratch.on_terminal(width, "inspect k d --verbose");
        assert!(shown.lines().all(|line| line.chars().count() <= usize::from(width)), "{shown}");
        assert!(shown.contains("k<n") && shown.contains("n…n"), "{shown}");
        let help =
            anstream::adapter::strip_str(&scratch.on_terminal(width, "verify --help")).to_string();
        assert!(help.lines().all(|line| line.len() <= usize::from(width)), "{help}");
    }
    assert!(!scratch.kdbind("inspect d").stdout.contains("kernarg_segment_ptr"));
    scratch.kdbind("inspect d --verbose").prints("kernarg_segment_ptr");
    assert!(scratch.kdbind("inspect k --format dot").exits(0).stdout.len() < 1000);
}

#[test]
fn a_name_that_doubles_as_it_is_demangled_stays_mangled() {
    let doubling = String::from_iter((1..36).map(|n| {
        format!("S_IS{0}_S{0}_E", char::from_digit(n - 1, 36).unwrap().to_ascii_uppercase())
    }));
    let name = format!("_Z1k1aIiiE{doubling}");
    let file = Recipe::with_kernels(0x2c, &[json!({".name": name, ".symbol": "absent.kd"})]);
    let report = kdbind::inspect(&file, &Default::default()).unwrap();
    assert_eq!(report.objects[0].kernels[0].demangled_name(), None);
}

#[test]
fn the_summary_shows_gaps() {
    let (gfx900, gfx906) = (sample("none.hsaco"), with(&sample("none.hsaco"), 48, 1, 0x2f));
    let both = bundle(1, &[("gfx900", &gfx900), ("gfx906", &gfx906)]);
    let partial = fat_binary(&[both.clone(), bundle(1, &[("gfx900", &gfx900)])].concat());
    let generic = with(&sample("generic.hsaco"), 48, 1, 0x51);
    let scratch = Scratch::new();
    scratch.write(
        "x.whl",
        zip(STORED, &[("a.so", &both), ("b.so", &partial), ("c.co", &gfx906), ("d.co", &generic)]),
    );
    (scratch.kdbind("inspect x.whl --summary").exits(0))
        .prints("4 files, 3 GPUs, 7 code objects, 10 kernels")
        .prints("  gfx900        x  x  .  +        3        3")
        .prints("  gfx906        x  ~  x  +        3        3")
        .prints("from 6.4\n")
        .prints(" b.so\n");
    let summary = &scratch.kdbind("inspect x.whl --summary --format json").json()["summary"];
    assert_eq!(
        summary["targets"]["gfx900"],
        json!({"objects": 3, "kernels": 3, "bytes": 3 * gfx900.len(), "shipped_bytes": 3 * gfx900.len(), "rocm": "from 5.2"})
    );
    assert_eq!(summary["files"][1]["targets"]["gfx900"]["objects"], 2);
}

#[test]
fn the_summary_of_many_files_fits_one_screen() {
    let (scratch, object) = (Scratch::new(), sample("none.hsaco"));
    for (number, mach) in (0x28..0x43).filter(|mach| *mach != 0x40).cycle().take(300).enumerate() {
        scratch.write(
            &format!("tree/{}/{number}", "long".repeat(40)),
            with(&with(&object, 48, 1, mach), 49, 1, 0),
        );
    }
    let text =
        scratch.kdbind("inspect tree --summary").exits(0).prints("300 files, 26 GPUs").stdout;
    assert!(
        text.lines().count() <= 40 && text.lines().all(|line| line.chars().count() <= 100),
        "{text}"
    );
}
