//! Libraries and programs, which the C compiler links around two bundles.

use super::*;

/// The program prints the start of each wrapper's bundle, and a constant of its own.
const SOURCE: &str = r#"
#include <stdio.h>
__asm__(".section .hip_fatbin,\"a\"\n.p2align 12\nfirst: .incbin \"bundle\"\n.p2align 12\nsecond: .incbin \"bundle\"\n"
        ".section .hipFatBinSegment,\"aw\"\n.p2align 3\nwrappers: .long 0x48495046, 1\n.quad first, 0\n"
        ".long 0x48495046, 1\n.quad second, 0\n.text");
extern struct { long magic; const char *bundle, *unused; } wrappers[2] __attribute__((visibility("hidden")));
extern const char second[] __attribute__((visibility("hidden")));
EXTRA
int main(void) { return printf("%.4s %.4s %s\n", wrappers[0].bundle, wrappers[1].bundle, "data") < 0; }
"#;

pub fn linked(scratch: &Scratch, extra: &str, flags: &str) -> Vec<u8> {
    scratch.write("bundle", two_gpus());
    scratch.write("host.c", SOURCE.replace("EXTRA", extra));
    scratch.run("cc", &format!("host.c -O1 {flags} -o host")).exits(0);
    scratch.read("host")
}

#[test]
fn a_program_gets_shorter_and_still_finds_its_bundles() {
    let scratch = Scratch::new();
    for flags in ["-pie -fPIE", "-no-pie -fno-pie", "-pie -fPIE -Wl,-z,noseparate-code"] {
        let old = linked(&scratch, "", flags);
        report(&scratch, "host --target gfx906 -o one");
        report(&scratch, "one --compress -o both");
        scratch.shell("./one").exits(0).prints("__CL __CL data");
        scratch.shell("./both").exits(0).prints("CCOB CCOB data");
        let sizes = [old.len(), scratch.read("one").len(), scratch.read("both").len()];
        assert!(
            sizes[0] >= sizes[1] + (24 << 10) && sizes[1] >= sizes[2] + (24 << 10),
            "{sizes:?}"
        );
        scratch.kdbind("verify both --expect-target gfx906").exits(0).prints("2 code objects");
    }
}

#[test]
fn any_other_pointer_into_the_bundles_is_refused() {
    let scratch = Scratch::new();
    for (extra, flags) in [
        ("const char *inside = second + 100;", "-shared -fPIC"),
        ("const char *start = second;", "-no-pie -fno-pie"),
        ("const char *inside = second + 101;", "-no-pie -fno-pie"),
        ("const char *code_object = second + 4096;", "-no-pie -fno-pie"),
        ("const char *get(void) { return second + 100; }", "-shared -fPIC"),
        ("const char *get(void) { return second; }", "-shared -fPIC"),
        ("const char *get(void) { return second; }", "-no-pie -fno-pie"),
    ] {
        let old = linked(&scratch, extra, flags);
        scratch.kdbind("slim host --compress --in-place").exits(1).complains("points at");
        assert!(scratch.read("host") == old);
    }
}

#[test]
fn a_library_for_rocm_5_loses_gpus_but_is_not_compressed() {
    let scratch = Scratch::new();
    scratch.shell("cc -shared -xc /dev/null -Wl,-soname,libamdhip64.so.5 -o hip.so").exits(0);
    linked(&scratch, "", "-shared -fPIC -Wl,--no-as-needed hip.so");
    scratch.kdbind("slim host --compress --rocm 7.2 -o out").exits(1).complains("ROCm 5.7");
    scratch.kdbind("slim host --compress --target gfx900 -o out").exits(0).prints("ROCm 5.7");
    scratch.kdbind("verify out --rocm 5.7").exits(0).prints("2 code objects");
}

#[test]
fn a_damaged_header_gives_no_panic_and_no_unchecked_result() {
    let scratch = Scratch::new();
    let old = linked(&scratch, "", "-shared -fPIC");
    let (segments, sections) = (64..64 + 56 * get(&old, 56, 2), get(&old, 40, 8)..old.len());
    let places = Vec::from_iter(segments.chain(sections).step_by(8));
    for (index, &at) in places.iter().enumerate() {
        let value = [0, 1 << 63, usize::MAX - 7, get(&old, at, 8) ^ 0x1000][index % 4];
        scratch.write(&format!("all/{index}.so"), with(&old, at, 8, value));
    }
    let ran = scratch.kdbind("slim all --compress --in-place");
    assert!(ran.status.code() == Some(1) && !ran.stderr.contains("panicked"), "{}", ran.stderr);
}
