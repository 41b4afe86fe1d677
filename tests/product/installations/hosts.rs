//! Host libraries, which the C compiler builds around a sample.

use super::*;
use crate::support::project;

const PT_LOAD: usize = 1;

/// A library with this assembly in it, linked with these flags. It may need a stand-in for HIP 6 or 7.
fn library(assembly: &str, flags: &str) -> Vec<u8> {
    let scratch = Scratch::with(&["none.hsaco"]);
    scratch.write("a.s", assembly);
    let script = format!(
        "for major in 6 7; do cc -shared -xc /dev/null -Wl,-soname,libamdhip64.so.$major -o hip$major.so; done
         cc -shared a.s -Wl,--no-as-needed,-z,noexecstack {flags} -o a.so"
    );
    scratch.shell(&script).exits(0);
    scratch.read("a.so")
}

const CODE: &str = ".section .rodata\n.incbin \"none.hsaco\"\n";

fn alone(library: &[u8]) -> Tree {
    Tree::default().with("k", sample("none.hsaco")).with("a.so", library)
}

/// Adds to a field of the last loadable segment.
fn with_last_segment(library: &[u8], field: usize, change: usize) -> Vec<u8> {
    let mut headers = (0..get(library, 56, 2)).map(|index| get(library, 32, 8) + 56 * index);
    let at = headers.rfind(|&at| get(library, at, 4) == PT_LOAD).unwrap() + field;
    with(library, at, 8, get(library, at, 8) + change)
}

#[test]
pub fn a_segment_that_dlopen_refuses_is_an_error() {
    const OFFSET: usize = 8;
    let sound = library(CODE, "");
    let shifted = with_last_segment(&sound, OFFSET, 8);
    assert_trips("host-unloadable", "", &alone(&shifted), &alone(&sound));
    assert_eq!(alone(&with_last_segment(&sound, OFFSET, 1 << 20)).rules(""), ["host-unloadable"]);
    assert_eq!(alone(&with_last_segment(&library("", ""), OFFSET, 8)).rules(""), NOTHING);

    // This is the rule's basis.
    let scratch = Scratch::new();
    scratch.write("sound.so", sound);
    scratch.write("shifted.so", shifted);
    let source = project("tests/product/installations/open_library.c");
    scratch.shell(&format!("cc '{}' -ldl -o open; ./open ./sound.so", source.display())).exits(0);
    let refusal = scratch.shell("./open ./shifted.so").exits(1).stdout;
    scratch.kdbind(&format!("explain {refusal}")).exits(0).prints("host-unloadable");
}

#[test]
pub fn an_executable_stack_is_a_warning() {
    let asking = |assembly| alone(&library(assembly, "-Wl,-z,execstack"));
    assert_trips("host-executable-stack", "", &asking(CODE), &alone(&library(CODE, "")));
    assert_eq!(asking("").rules(""), NOTHING);
}

#[test]
pub fn another_releases_hip_is_an_error_without_a_copy_or_a_sibling() {
    let [for_6, for_7] = ["hip6.so", "hip7.so"].map(|hip| library(CODE, hip));
    let old = Tree::default().with("liba_rocm64.so", &for_6);
    let new = Tree::default().with("liba_rocm72.so", &for_7);
    assert_trips("host-runtime", "--rocm 7.2", &old, &new);
    assert_trips("host-runtime", "--rocm 10.0", &old, &new);
    assert_trips("host-runtime", "--rocm 6.4", &new, &old);
    assert_eq!(old.rules("--rocm 11.0"), NOTHING);
    assert_eq!(old.clone().with("liba_rocm72.so", &for_7).rules("--rocm 7.2"), NOTHING);
    assert_eq!(old.clone().with("libb_rocm72.so", &for_7).rules("--rocm 7.2"), ["host-runtime"]);
    let with_a_copy = old.with("libs/libamdhip64.so.6.4.1", library("", ""));
    assert_eq!(with_a_copy.rules("--rocm 7.2"), with_a_copy.rules(""));
}

#[test]
pub fn kernels_in_the_table_need_device_code() {
    let listing = |language: u8| {
        let entry = format!(
            ".section llvm_offload_entries,\"aw\"\n.quad 0\n.short 1, {language}\n.zero 44\n"
        );
        alone(&library(&entry, ""))
    };
    let [hip, cuda] = [4, 2].map(listing);
    assert_trips("device-link-missing", "", &hip, &cuda);
    assert_eq!(hip.rules("--expect-target gfx900"), ["device-link-missing", "target-missing"]);
}

#[test]
fn verbose_says_where_the_host_could_not_be_read() {
    let scratch = Scratch::with(&["libhost.so"]);
    const AARCH64: usize = 183;
    scratch.write("arm.so", with(&sample("libhost.so"), 18, 2, AARCH64));
    scratch
        .kdbind("verify arm.so -v")
        .prints("arm.so: note: what the host registers could not be read");
    for arguments in ["arm.so", "libhost.so -v"] {
        assert!(!scratch.kdbind(&format!("verify {arguments}")).stdout.contains("note:"));
    }
}

#[test]
fn a_release_that_kdbind_does_not_know_gets_a_warning() {
    let scratch = Scratch::with(&["none.hsaco"]);
    let verify = |rocm: &str| {
        scratch.kdbind(&format!("verify none.hsaco --deny warnings --rocm {rocm}")).exits(0)
    };
    verify("8.0").complains("there is no ROCm 8.0");
    verify("10.2").complains("newer than 10.1");
    for rocm in ["6.4", "7.2", "7.9", "7.14", "10.1"] {
        assert_eq!(verify(rocm).stderr, "");
    }
}

#[test]
fn explain_knows_the_errors_of_installations_and_guesses_only_at_a_near_miss() {
    let scratch = Scratch::new();
    for (error, rule) in [
        (
            "rocBLAS error: Cannot read /opt/rocm/lib/rocblas/library/TensileLibrary.dat",
            "index-missing",
        ),
        ("cannot enable executable stack as shared object requires", "host-executable-stack"),
        ("libamdhip64.so.6: cannot open shared object file", "host-runtime"),
    ] {
        scratch.kdbind(&format!("explain {error}")).exits(0).prints(rule);
    }
    scratch.kdbind("explain index-danglin").exits(2).complains("Did you mean 'index-dangling'?");
    assert!(!scratch.kdbind("explain segmentation fault").exits(2).stderr.contains("Did you mean"));
}
