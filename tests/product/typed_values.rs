//! Values as people type them.

use crate::support::{KDBIND, Ran, Scratch};

fn verify(flag: &str, value: &str) -> Ran {
    let scratch = Scratch::with(&["query.hsaco"]);
    Ran::of(scratch.command(KDBIND).args(["verify", "query.hsaco", flag, value]))
}

#[track_caller]
fn assert_same(flag: &str, clean: &str, typed: &[&str]) {
    let want = verify(flag, clean);
    assert_ne!(want.status.code(), Some(2), "{}", want.stderr);
    for value in typed {
        let got = verify(flag, value);
        assert_eq!(
            (&got.stdout, got.status),
            (&want.stdout, want.status),
            "{value}: {}",
            got.stderr
        );
    }
}

#[test]
fn targets() {
    assert_same(
        "--expect-target",
        "gfx90a:xnack-,gfx942",
        &[
            "gfx90a:xnack-;gfx942;",
            " GFX90A:XNACK-  gfx942\r\n",
            "gfx90a-xnack-, gfx942, gfx942",
            "amdgcn-amd-amdhsa--gfx90a:xnack- hipv4-amdgcn-amd-amdhsa--gfx942",
            "\"gfx90a:xnack-\",\"gfx942\"",
            "MI250X:xnack-, AMD Instinct MI300X",
        ],
    );
    let cards = [
        "RX 7900 XTX",
        "AMD Radeon RX 7900 GRE",
        "rx7900xtx",
        "7900 xt",
        "RX-7900-XT",
        "Radeon PRO W7900",
    ];
    assert_same("--expect-target", "gfx1100", &cards);
    let processors = ["AMD Ryzen AI Max+ 395, Ryzen 7 7840U", "Radeon(TM) 8060S Graphics;780M"];
    assert_same("--expect-target", "gfx1151,gfx1103", &processors);
    assert_same("--expect-target", "gfx1031", &["RX 6750 XT", "6700 XT"]);
    assert_same("--expect-target", "gfx1103", &["AMD Ryzen 7 7840HS w/ Radeon 780M Graphics"]);
    assert_same("--expect-target", "gfx1200,gfx900", &["RX 9060 XT 16GB, Vega 64"]);
    assert_same("--expect-target", "gfx1150", &["Ryzen AI 9 HX 370"]);
    let as_tools_print = [
        "AMD Instinct MI250X/MI250, MI 300X, Strix Halo",
        "Aldebaran/MI200 [Instinct MI250X/MI250]; Aqua Vanjaram [Instinct MI300X]; strix-halo",
        "  Marketing Name:  AMD Instinct MI210\r\n  Marketing Name:  AMD Instinct MI300X VF\r\nRadeon™ 8060S",
        "MI250, MI325X\nc3:00.0 Display controller: Advanced Micro Devices, Inc. [AMD/ATI] Strix Halo \
         [Radeon Graphics / Radeon 8050S Graphics / Radeon 8060S Graphics] (rev c1)",
    ];
    assert_same("--expect-target", "gfx90a,gfx942,gfx1151", &as_tools_print);
    let navi = [
        "Navi 31 [Radeon RX 7900 XT/7900 XTX/7900 GRE/7900M]",
        "navi31",
        "Radeon PRO W7900 Dual Slot",
    ];
    assert_same("--expect-target", "gfx1100", &navi);
    assert_same("--expect-target", "gfx950", &["Aqua Vanjaram [Instinct MI350X]"]);
    assert_same("--expect-target", "gfx11-generic", &["GFX11_GENERIC"]);
    for (value, cause) in [
        ("", "no target"),
        (";", "no target"),
        ("RX 9999 XTX", "rocminfo"),
        ("7900", "rocminfo"),
        (
            "gfx900, Strix Hallo",
            "'Strix Hallo' is no target that kdbind knows. The nearest names are Strix Halo,",
        ),
        ("RTX 4090", "'RTX 4090'"),
        ("RX 7800/7900", "both gfx1101 and gfx1100"),
        ("RX 6750 GRE", "rocminfo"),
        ("Ryzen 5 7600", "rocminfo"),
        ("AMD Radeon", "rocminfo"),
        ("gfx90", "rocminfo"),
        ("gfx90a:xnack", "features"),
        ("gfx90a:xnack+:xnack-", "each once"),
        ("gfx1100:xnack-", "gfx1100 has no xnack"),
    ] {
        verify("--expect-target", value).exits(2).complains(cause);
    }
}

#[test]
fn releases() {
    assert_same(
        "--rocm",
        "5.0",
        &["5", "5.0.2", "5.0.1-83", "rocm-5.0.2", "ROCm 5.0", "v5", " 5.0\r\n"],
    );
    verify("--rocm", "5").prints("ROCm 5.0 cannot run");
    for value in ["", "six", "6,4", "64", "60401", "6.x"] {
        verify("--rocm", value).exits(2).complains("X.Y");
    }
}

#[test]
fn rules_and_formats() {
    assert_same(
        "--allow",
        "handle-unbound,warnings",
        &["HANDLE_UNBOUND;Warnings", "handle-unbound, warnings,"],
    );
    assert_same("--format", "json", &["JSON"]);
    verify("--allow", "").exits(2);
}

#[test]
fn explain_takes_a_runtimes_error() {
    let scratch = Scratch::new();
    for (error, flag, rule) in [
        ("hipErrorNoBinaryForGpu", "--expect-target", "target-missing"),
        (
            "RuntimeError: HIP error: Invalid Device Function.",
            "--expect-target",
            "host-symbol-missing",
        ),
        ("HSA_STATUS_ERROR_INVALID_CODE_OBJECT", "--rocm", "rocm-release"),
        ("Cannot find Symbol with name: _Z1kPi", "--deny warnings", "host-symbol-missing"),
        ("Pcie atomics not enabled, hostcall not supported", "--deny needs-hostcall", "PCIe"),
    ] {
        scratch
            .kdbind(&format!("explain {error}"))
            .exits(0)
            .prints("kdbind verify PATH")
            .prints(flag)
            .prints(rule);
    }
    scratch.kdbind("explain Handle_Unbound").exits(0).prints("Cure:");
    scratch.kdbind("explain handle-unbund").exits(2).complains("Did you mean");
}
