//! Whether the libraries of an installation open. The C compiler builds them.

use super::*;
use crate::support::project;

/// `so PATH INPUT...` links a library that is named for its file. `hip DIR` makes a stand-in for HIP.
pub const VERBS: &str = r#"
so() { out=$1; shift; mkdir -p "$(dirname "$out")"
  cc -shared -nostdlib -fPIC -o "$out" -Wl,-soname,"${out##*/}",--no-as-needed,-z,noexecstack -xc /dev/null -xnone "$@"; }
hip() { so "$1/libamdhip64.so.7" old.c; }
printf '.section .rodata\n.incbin "none.hsaco"\n' > code.s
echo 'void hipOld(void) {}' > old.c; echo 'void hipNew(void) {}' > new.c
echo 'void hipNew(void); void use(void) { hipNew(); }' > use.c
HERE='-Wl,-rpath,$ORIGIN'
"#;

/// The files that a script leaves in the folder `t`.
pub(super) fn built(script: &str) -> Tree {
    let scratch = Scratch::with(&["none.hsaco"]);
    scratch.shell(&format!("{VERBS}{script}")).exits(0);
    let mut tree = Tree::default();
    for entry in walkdir::WalkDir::new(scratch.path("t")).into_iter().map(Result::unwrap) {
        if let Ok(bytes) = std::fs::read(entry.path()) {
            let path = entry.path().strip_prefix(scratch.path("t")).unwrap();
            tree = tree.with(path.to_str().unwrap(), bytes);
        }
    }
    tree
}

const RELEASE: &str = "hip t; so t/libplan.so.1; so t/libgemm.so.1 t/libplan.so.1 $HERE
    for app in a b c; do so t/lib$app.so code.s t/libgemm.so.1 t/libamdhip64.so.7 $HERE; done";

#[test]
pub fn a_missing_library_is_one_warning_with_its_chain() {
    let whole = built(RELEASE);
    let lacking = whole.clone().without("libplan");
    assert_trips("host-library-missing", "", &lacking, &whole);
    assert_eq!(
        lacking.findings(""),
        [
            "libgemm.so.1: host-library-missing: it needs 'libplan.so.1' (loaded as liba.so > libgemm.so.1), \
          which is missing: the loader looks in '.', and then in the system's folders"
        ]
    );
    let findings = whole.clone().without("libgemm").findings("");
    assert!(findings.len() == 1 && findings[0].ends_with("affects 2 other files"), "{findings:?}");
    // Without its own HIP, it takes ROCm and perhaps more from the system.
    assert_eq!(lacking.without("libamdhip64").rules(""), NOTHING);
    assert_eq!(built("hip t; so libnuma.so.1; so t/a.so code.s libnuma.so.1").rules(""), NOTHING);
}

#[test]
pub fn a_library_out_of_reach_is_a_warning() {
    let with_path = |flags: &str| {
        built(&format!(
            "hip t/lib; so t/lib/libgemm.so.1 t/lib/libamdhip64.so.7
             so t/app/a.so code.s t/lib/libgemm.so.1 -Wl,-rpath,'$ORIGIN/../lib',{flags}"
        ))
    };
    let [runpath, rpath] = ["--enable-new-dtags", "--disable-new-dtags"].map(with_path);
    assert_trips("host-library-unreachable", "", &runpath, &rpath);
    assert!(
        runpath.findings("")[0]
            .contains("does not reach 'lib/libamdhip64.so.7': it has no search path")
    );

    let without_link = built(
        "hip t; so t/a.so code.s t/libamdhip64.so.7 $HERE; mv t/libamdhip64.so.7 t/libamdhip64.so.7.2",
    );
    assert_eq!(without_link.rules(""), ["host-library-unreachable"]);
    // This is what pip makes of a link.
    assert_eq!(
        without_link.with("libamdhip64.so.7", "libamdhip64.so.7.2").rules(""),
        ["host-unloadable"]
    );
}

#[test]
pub fn a_function_or_version_that_the_library_lacks_is_an_error() {
    let user = "so new/libamdhip64.so.7 old.c new.c $MAP; so t/a.so code.s use.c new/libamdhip64.so.7 $HERE";
    let sound = built(&format!("{user}; cp new/* t"));
    let old = built(&format!("{user}; hip t"));
    assert_trips("host-symbol-undefined", "", &old, &sound);
    assert_eq!(
        old.findings(""),
        ["a.so: host-symbol-undefined: it calls 'hipNew', which 'libamdhip64.so.7' lacks"]
    );
    // A file that names no HIP may get its functions from the program.
    assert_eq!(built("hip t; so t/a.so code.s use.c").rules(""), NOTHING);

    let versions = "echo 'hip_4.2 { global: hipOld; };' > old.map; MAP=-Wl,--version-script,new.map
        echo 'hip_4.2 { global: hipOld; }; hip_7.1 { global: hipNew; };' > new.map";
    let old = built(&format!(
        "{versions}; {user}; so t/libamdhip64.so.7 old.c -Wl,--version-script,old.map"
    ));
    assert_eq!(
        old.findings(""),
        [
            "a.so: host-symbol-undefined: it needs the symbol version 'hip_7.1', which 'libamdhip64.so.7' lacks"
        ]
    );
    let alone = old.without("libamdhip64");
    assert_eq!(alone.rules("--rocm 7.0"), ["host-runtime"]);
    assert_eq!(alone.rules("--rocm 7.1"), NOTHING);
}

#[test]
fn a_fat_binary_that_nothing_defines_is_an_error() {
    let unit = "echo 'extern char __hip_fatbin_1; void *wrapper = &__hip_fatbin_1;' > unit.c
        echo 'char __hip_fatbin_1;' > bundle.c";
    assert_eq!(
        built(&format!("{unit}; so t/a.so code.s unit.c")).rules(""),
        ["host-symbol-undefined"]
    );
    assert_eq!(built(&format!("{unit}; so t/a.so code.s unit.c bundle.c")).rules(""), NOTHING);
}

#[test]
pub fn two_copies_of_hip_are_a_warning() {
    let needing = |hip: &str| {
        built(&format!(
            "hip t; so t/libamdhip64.so; so t/libframe.so t/libamdhip64.so $HERE
             so t/a.so code.s t/libframe.so t/{hip} $HERE"
        ))
    };
    assert_trips("host-two-hips", "", &needing("libamdhip64.so.7"), &needing("libamdhip64.so"));
    let of_the_system = built("hip .; so libamdhip64.so.6; so t/a.so code.s libamdhip64.so.*");
    assert_eq!(of_the_system.rules(""), ["host-two-hips"]);
}

#[test]
fn python_loads_the_libraries_of_a_requirement_first() {
    let files = built(
        "hip t/torch/lib; so t/torch/lib/libtorch.so code.s t/torch/lib/libamdhip64.so.7 $HERE
         so t/ext/_C.so code.s t/torch/lib/libtorch.so t/torch/lib/libamdhip64.so.7",
    );
    let site = |requirement: &str| {
        (files.clone())
            .with(
                "torch-2.7.dist-info/RECORD",
                "torch/lib/libtorch.so,,\r\ntorch/lib/libamdhip64.so.7,sha256=x,1\r\n",
            )
            .with("ext-1.dist-info/RECORD", "ext/_C.so,,\n")
            .with(
                "ext-1.dist-info/METADATA",
                format!("Metadata-Version: 2.1\nRequires-Dist: {requirement}\n"),
            )
    };
    assert_eq!(site("Torch (>=2)").rules(""), NOTHING);
    assert_eq!(site("torch; extra == 'gpu'").rules(""), ["host-library-unreachable"; 2]);

    let scratch = Scratch::new();
    scratch.write("dist/ext-1-py3-none-any.whl", site("torch").without("torch").wheel());
    scratch.write("dist/torch-2.7-py3-none-any.whl", site("torch").without("ext").wheel());
    scratch.kdbind("verify dist --deny warnings").exits(0);
}

#[test]
fn packages_without_code_serve_their_neighbours_but_other_builds_do_not() {
    let whole = built(RELEASE);
    let plan = Tree::default().with("libplan.so.1", &whole.0["libplan.so.1"]);
    let scratch = Scratch::new();
    scratch.write("dist/app-1-cp312-none-any.whl", whole.clone().without("libplan").wheel());
    scratch.write("dist/app-1-cp313-none-any.whl", whole.wheel());
    scratch
        .kdbind("verify dist")
        .prints("cp312-none-any.whl(libgemm.so.1): warning")
        .prints("1 warning");
    scratch.shell("rm dist/*cp313*").exits(0);
    scratch.write("dist/plan-1-py3-none-any.whl", plan.wheel());
    scratch.kdbind("verify dist --deny warnings").exits(0);
    scratch.shell("kdbind verify dist/*.whl --deny warnings").exits(0);
}

#[test]
fn links_and_the_systems_folders_lead_to_a_library() {
    let scratch = Scratch::with(&["none.hsaco"]);
    let script = "L=t/usr/lib/x86_64-linux-gnu; hip $L; so $L/libplan.so.1; so t/usr/lib/app/a.so code.s $L/*
        mv $L/libamdhip64.so.7 $L/hip.real; ln -s hip.real $L/libamdhip64.so.7
        ln $L/libplan.so.1 $L/a-first; tar --sort=name -czf t.tgz -C t .
        mkdir flat; cp -a $L/* flat; so flat/a.so code.s $L/lib* $HERE";
    scratch.shell(&format!("{VERBS}{script}")).exits(0);
    for path in ["t", "t.tgz", "flat", "flat/*"] {
        scratch.shell(&format!("kdbind verify {path} | cat")).prints("0 errors, 0 warnings");
    }
    scratch
        .shell("rm flat/libplan.so.1 flat/a-first; ln -s libplan.so.1 flat/libplan.so.1")
        .exits(0);
    scratch.kdbind("verify flat").exits(0).prints("'libplan.so.1', which is missing");
}

#[test]
fn a_library_that_an_earlier_file_has_opened_still_brings_its_own_needs() {
    let first = "hip t; so t/libamdhip64.so; so t/libplan.so; so t/libmid.so t/libplan.so t/libamdhip64.so $HERE
        so t/libgemm.so t/libmid.so $HERE; so t/a.so code.s t/libgemm.so $HERE";
    let with = |second: &str| built(&format!("{first}; {second}")).rules("");
    assert_eq!(with("so t/b.so code.s t/libgemm.so t/libamdhip64.so.7 $HERE"), ["host-two-hips"]);
    // The last of this chain has no search path, and gets what `libgemm.so` has led to.
    let chain =
        "so t/libx.so t/libplan.so; so t/liby.so t/libx.so $HERE; so t/libz2.so t/liby.so $HERE";
    assert_eq!(with(&format!("{chain}; so t/b.so code.s t/libgemm.so t/libz2.so $HERE")), NOTHING);
    assert_eq!(
        with(&format!("{chain}; so t/b.so code.s t/libz2.so $HERE")),
        ["host-library-unreachable"]
    );
}

#[test]
fn only_a_sibling_for_another_release_excuses_a_file() {
    let with_second = |name: &str, hip: &str| {
        let first = name.replace("12", "11");
        built(&format!(
            "hip t; so libamdhip64.so.6; so t/{first} code.s t/libamdhip64.so.7 $HERE; so t/{name} code.s {hip}"
        ))
        .rules("")
    };
    assert_eq!(with_second("liba_rocm12.so", "libamdhip64.so.6"), NOTHING);
    assert_eq!(with_second("liba_rocm12.so", "t/libamdhip64.so.7"), ["host-library-unreachable"]);
    assert_eq!(with_second("_C.cpython-312.so", "libamdhip64.so.6"), ["host-library-missing"]);
}

#[test]
fn a_baseline_does_not_hide_a_second_lacking_function() {
    let scratch = Scratch::with(&["none.hsaco"]);
    let script = "hip t; so t/a.so code.s use.c t/libamdhip64.so.7 $HERE
        kdbind verify t --format baseline > known || true; kdbind verify t --baseline known
        sed s/New/Other/g use.c > other.c; so t/b.so code.s other.c t/libamdhip64.so.7 $HERE";
    scratch.shell(&format!("{VERBS}{script}")).exits(0);
    scratch.kdbind("verify t --baseline known").exits(1).prints("It also lacks 'hipOther'");
}

#[test]
fn a_module_without_gpu_code_must_reach_its_gpu_library() {
    let tree = built("so t/lib/libgpu.so code.s; so t/_ext.so t/lib/libgpu.so");
    assert_eq!(tree.rules(""), ["host-library-unreachable"]);
    assert_eq!(tree.with("etc/ld.so.conf.d/gpu.conf", "/lib").rules(""), NOTHING);
}

#[test]
fn a_loop_of_needs_ends() {
    let script = "hip t; so t/liba.so; so t/libb.so code.s t/liba.so $HERE; so t/liba.so code.s t/libb.so t/libamdhip64.so.7 $HERE";
    assert_eq!(built(script).rules(""), NOTHING);
}

#[test]
pub fn a_wheel_must_open_on_the_glibc_of_its_tag() {
    let needing = |version: &str| {
        built(&format!(
            "echo 'GLIBC_{version} {{ global: hipNew; }};' > c.map; so libc.so.6 new.c -Wl,--version-script,c.map
             so t/a.so code.s use.c libc.so.6"
        ))
    };
    let verify = |tree: &Tree, tag: &str| {
        let scratch = Scratch::new();
        scratch.write(&format!("a-1-py3-none-{tag}.whl"), tree.wheel());
        scratch.kdbind(&format!("verify a-1-py3-none-{tag}.whl"))
    };
    let new = needing("2.38");
    for tag in [
        "manylinux_2_28_x86_64",
        "manylinux2014_x86_64",
        "manylinux_2_39_x86_64.manylinux_2_5_x86_64",
    ] {
        verify(&new, tag).exits(1).prints("error[host-glibc]");
    }
    for tag in ["manylinux_2_38_x86_64", "linux_x86_64"] {
        verify(&new, tag).exits(0).prints("0 warnings");
    }
    let old = needing("2.29");
    verify(&old, "manylinux_2_28_x86_64").exits(1);
    verify(&old, "manylinux2014_x86_64").exits(0).prints("warning[host-glibc]");
    let [tripped, missed] =
        ["manylinux_2_28_x86_64", "manylinux_2_38_x86_64"].map(|tag| verify(&new, tag).stdout);
    let [tripped, missed] = [&tripped, &missed].map(|text| Vec::from_iter(text.split(['[', ']'])));
    assert_found("host-glibc", &tripped, &missed);
}

#[test]
fn the_math_libraries_show_the_release() {
    let for_7 = built("so libhipblas.so.3; so t/liba_rocm72.so code.s libhipblas.so.3");
    assert_eq!(for_7.rules("--rocm 6.4"), ["host-runtime"]);
    assert_eq!(for_7.rules("--rocm 7.0"), NOTHING);
    let both = built("so libhipblas.so.2; so t/a code.s libhipblas.so.2").0["a"].clone();
    assert_eq!(for_7.with("liba_rocm64.so", both).rules("--rocm 6.4"), NOTHING);
}

#[test]
fn a_dll_is_found_in_any_letter_case_and_any_folder() {
    let code = sample("none.hsaco");
    let release = Tree::default()
        .with(
            "app.dll",
            dll_with_imports(&code, &["AmdHip64_7.DLL", "hipBLAS.dll", "KERNEL32.dll"]),
        )
        .with("amdhip64_7.dll", dll_with_imports(b"", &[]))
        .with("rocm/HIPBLAS.DLL", dll_with_imports(b"", &["api-ms-win-crt-heap-l1-1-0.dll"]));
    assert_eq!(release.rules(""), NOTHING);
    assert_eq!(release.clone().without("HIPBLAS").rules(""), ["host-library-missing"]);
    assert_eq!(release.without("HIPBLAS").without("amdhip64").rules(""), NOTHING);
}

/// The position of the first program header of a type.
fn header(library: &[u8], kind: usize) -> usize {
    let mut headers = (0..get(library, 56, 2)).map(|index| get(library, 32, 8) + 56 * index);
    headers.find(|&at| get(library, at, 4) == kind).unwrap()
}

#[test]
fn a_needed_library_that_packaging_has_broken_is_an_error() {
    const PT_DYNAMIC: usize = 2;
    const PT_PHDR: usize = 6;
    const PT_GNU_STACK: usize = 0x6474_e551;
    let whole = built(RELEASE);
    let sound = &whole.0["libgemm.so.1"];
    let message_for =
        |library: Vec<u8>| whole.clone().with("libgemm.so.1", library).findings("").concat();

    let first_name = get(sound, header(sound, PT_DYNAMIC) + 8, 8) + 8;
    assert!(
        message_for(with(sound, first_name, 8, 1 << 40))
            .contains("host-unloadable: its dynamic section is damaged")
    );
    let elsewhere = with(sound, header(sound, PT_DYNAMIC) + 16, 8, 1 << 40);
    assert!(message_for(elsewhere).contains("its dynamic section is damaged"));
    let first_section = get(sound, 40, 8) + 64;
    assert!(
        message_for(with(sound, first_section + 24, 8, 8)).contains("but no segment maps that")
    );

    let relro = header(sound, PT_GNU_STACK + 1);
    let with_table_at = |address| with(&with(sound, relro, 4, PT_PHDR), relro + 16, 8, address);
    assert_eq!(message_for(with_table_at(64)), "");
    assert!(message_for(with_table_at(1 << 20)).contains("PT_PHDR gives the address 0x100000"));
}

#[test]
fn no_damage_to_the_dynamic_tables_ends_the_run() {
    let sound = &built(
        "echo 'V { global: *; };' > v; so libv.so new.c -Wl,--version-script,v
        so t/a.so code.s use.c libv.so $HERE -Wl,--version-script,v",
    )
    .0["a.so"];
    let dynamic = get(sound, header(sound, 2) + 8, 8);
    for at in (0..0x600).chain(dynamic..dynamic + 0x180) {
        let verified = kdbind::verify(&with(sound, at, 1, 0xff), &Default::default());
        assert!(at < 64 || verified.is_ok(), "{at:#x}");
    }
}

#[test]
fn explain_knows_what_the_real_loader_says() {
    let scratch = Scratch::with(&["none.hsaco"]);
    let source = project("tests/product/installations/open_library.c");
    let script = format!(
        "cc '{}' -ldl -o open; so new/libamdhip64.so.7 new.c; so a.so use.c new/libamdhip64.so.7 $HERE",
        source.display()
    );
    scratch.shell(&format!("{VERBS}{script}")).exits(0);
    for (change, rule) in [
        ("true", "host-library-missing"),
        ("hip .", "host-symbol-undefined"),
        ("echo text > libamdhip64.so.7", "host-unloadable"),
    ] {
        let refusal = scratch.shell(&format!("{VERBS}{change}; ./open ./a.so")).exits(1).stdout;
        scratch.kdbind(&format!("explain {refusal}")).exits(0).prints(rule);
    }
}
