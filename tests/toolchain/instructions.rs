//! The rules that read instructions, on assembly and on compiled code.

use std::fmt::Write;

use crate::support::Scratch;

/// The messages for each body, as a kernel with the fewest registers and 4 bytes of arguments. Its
/// instructions must all be decoded.
pub fn verified(
    scratch: &Scratch,
    gpu: &str,
    directives: &str,
    bodies: impl Iterator<Item = String>,
) -> Vec<Vec<String>> {
    let accum =
        if ["gfx90a", "gfx942", "gfx950"].contains(&gpu) { ".amdhsa_accum_offset 4" } else { "" };
    let (mut source, mut messages) = (String::new(), Vec::new());
    for (number, body) in bodies.enumerate() {
        let _ = writeln!(
            source,
            ".text\n.p2align 8\n.globl k{number}\n.protected k{number}\nk{number}:\n{body}\ns_endpgm\n.rodata\n.p2align 6
             .amdhsa_kernel k{number}\n.amdhsa_next_free_vgpr 1\n.amdhsa_next_free_sgpr 8\n.amdhsa_kernarg_size 4
             .amdhsa_user_sgpr_kernarg_segment_ptr 1\n{accum}\n{directives}\n.end_amdhsa_kernel"
        );
        messages.push(Vec::new());
    }
    scratch.write("k.s", source);
    scratch.shell(&format!("llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu={gpu} -filetype=obj k.s -o k.o; ld.lld-22 -shared k.o -o k")).exits(0);
    let object = kdbind::verify(&scratch.read("k"), &Default::default()).unwrap().objects.remove(0);
    assert_eq!(object.undecoded_kernels, 0, "{gpu}");
    for finding in object.findings {
        if finding.rule.ends_with("-overrun") || finding.rule == "register-unset" {
            let number: usize = finding.message.split('\'').nth(1).unwrap()[1..].parse().unwrap();
            messages[number].push(finding.message);
        }
    }
    messages
}

/// Each case is a body, and a part of its only message with the word `verb`, or nothing.
#[track_caller]
fn assert_cases(gpu: &str, directives: &str, verb: &str, cases: &[(&str, &str)]) {
    let bodies = cases.iter().map(|(body, _)| body.replace('|', "\n"));
    for ((body, want), mut got) in
        cases.iter().zip(verified(&Scratch::new(), gpu, directives, bodies))
    {
        got.retain(|message| message.contains(verb));
        let is_right =
            if want.is_empty() { got.is_empty() } else { got.len() == 1 && got[0].contains(want) };
        assert!(is_right, "{gpu}: {body}: {got:?}");
    }
}

#[test]
fn a_scratch_offset_counts_if_all_of_it_is_constant() {
    const SIZE: &str = ".amdhsa_private_segment_fixed_size 16";
    let flat = [
        ("scratch_store_dword off, v0, off offset:12", ""),
        ("scratch_store_byte off, v0, off offset:15", ""),
        (
            "scratch_load_dword v0, off, off offset:16",
            "loads at offset 16 of a private segment of 16",
        ),
        ("scratch_store_dwordx2 off, v[0:1], off offset:12", "stores 2 words at offset 12"),
        ("scratch_store_dword v0, v0, off offset:64", ""),
        ("s_movk_i32 s4, 0x2000|scratch_store_dword off, v0, s4 offset:-4", "offset 8188"),
        ("s_mov_b32 s4, -64|scratch_store_dword off, v0, s4 offset:64", ""),
        (
            "s_mov_b32 s4, 64|s_cbranch_scc0 1f|s_mov_b32 s4, 0|1: scratch_store_dword off, v0, s4",
            "",
        ),
        ("s_mov_b32 s32, 16|scratch_store_dword off, v0, s32", ""),
        ("s_endpgm|scratch_store_dword off, v0, off offset:64", ""),
    ];
    assert_cases("gfx942", SIZE, "private", &flat);
    assert_cases(
        "gfx942",
        &format!("{SIZE}\n.amdhsa_uses_dynamic_stack 1"),
        "private",
        &[(flat[2].0, "")],
    );
    for gpu in ["gfx1030", "gfx1100", "gfx1201", "gfx1250"] {
        assert_cases(gpu, SIZE, "private", &flat[..7]);
    }

    let with_buffer = format!(
        "{SIZE}\n.amdhsa_user_sgpr_private_segment_buffer 1\n.amdhsa_system_sgpr_private_segment_wavefront_offset 1"
    );
    let buffers = [
        (
            "s_add_u32 s0, s0, s7|s_addc_u32 s1, s1, 0|buffer_store_dword v0, off, s[0:3], 0 offset:16",
            "offset 16",
        ),
        ("buffer_store_dword v0, off, s[0:3], s7 offset:12", ""),
        ("buffer_store_dword v0, off, s[0:3], s7 offset:16", "offset 16"),
        ("buffer_store_dword v0, v0, s[0:3], s7 offen offset:16", ""),
        (
            "s_mov_b64 s[8:9], s[0:1]|s_mov_b64 s[10:11], s[2:3]|buffer_load_dword v0, off, s[8:11], s7 offset:16",
            "offset 16",
        ),
        ("s_load_dwordx4 s[0:3], s[4:5], 0|buffer_store_dword v0, off, s[0:3], 0 offset:16", ""),
        ("s_movk_i32 s6, 0x100|buffer_store_dword v0, off, s[0:3], s6", ""),
        ("s_movk_i32 s6, 0x1000|buffer_store_dword v0, off, s[0:3], s6", "at offset"),
    ];
    for gpu in ["gfx803", "gfx90a", "gfx1030"] {
        assert_cases(gpu, &with_buffer, "private", &buffers);
    }
}

#[test]
fn a_register_is_unset_only_if_nothing_can_have_set_it() {
    let cases = [
        ("v_mov_b32 v3, v0|s_mov_b32 s4, s2|s_mov_b32 s4, vcc_lo", ""),
        ("v_mov_b32 v3, v1", "reads v1,"),
        ("s_mov_b32 s4, s3", "reads s3,"),
        ("1: v_mov_b32 v3, v1|v_mov_b32 v1, 0|s_cbranch_scc0 1b", ""),
        ("global_load_dword v3, v[0:1], off", "reads v1,"),
        ("global_load_dword v3, v0, s[2:3]", "reads s3,"),
        ("buffer_load_dword v3, off, s[0:3], 0", "reads s3,"),
        ("v_lshlrev_b64 v[2:3], 32, v[0:1]", ""),
        ("v_add_co_u32 v3, s[4:5], v0, v0|s_mov_b32 s6, s5", ""),
        ("v_swap_b32 v3, v2|v_mov_b32 v3, v2", ""),
        ("s_swappc_b64 s[30:31], s[0:1]|v_mov_b32 v3, v1", ""),
        ("s_set_gpr_idx_on s0, gpr_idx(DST)|v_mov_b32 v3, v1", ""),
        ("s_endpgm|v_mov_b32 v3, v1", ""),
    ];
    assert_cases("gfx906", "", " reads ", &cases);
    assert_cases("gfx906", ".amdhsa_system_vgpr_workitem_id 1", " reads ", &[(cases[1].0, "")]);
    assert_cases("gfx90a", ".amdhsa_system_vgpr_workitem_id 1", " reads ", &cases[1..2]);

    // A GPU that preloads the arguments starts 256 bytes after the entry point.
    let preload = ".amdhsa_user_sgpr_kernarg_preload_length 1";
    let after_the_header = [
        ("s_trap 2|.p2align 8|s_mov_b32 s8, s2", ""),
        ("s_trap 2|.p2align 8|s_mov_b32 s8, s4", "reads s4,"),
    ];
    assert_cases("gfx942", preload, " reads ", &after_the_header);
}

#[test]
fn the_registers_of_a_function_count_for_the_kernels_that_call_it() {
    const KERNELS: &str = "int middle(int); int narrow(int); int wide(int);
        kernel void calls(global int *p) { *p = middle(*p); }
        kernel void other(global int *p) { *p = narrow(*p); }
        kernel void takes(global long *p) { long a; __asm(\"s_getpc_b64 s[8:9]\\ns_add_u32 s8, s8, wide@gotpcrel32@lo+4\" : \"={s[8:9]}\"(a)); *p = a + narrow(1); }";
    const FUNCTIONS: &str = "__attribute__((noinline)) int wide(int x) {
          __asm volatile(\"v_mov_b32 v200, 0\"); return x; }
        int middle(int x) { return x > 5 ? middle(x / 2) * wide(x) : 1; }
        int narrow(int x) { return x + 1; }";
    let scratch = Scratch::new();
    scratch.write("k.cl", KERNELS);
    scratch.write("f.cl", FUNCTIONS);
    for gpu in ["gfx906", "gfx1100", "gfx1201"] {
        for flags in ["-O0", "-O2", "-O2 -fvisibility=default"] {
            let build =
                format!("-target amdgcn-amd-amdhsa -mcpu={gpu} {flags} -g -nogpulib k.cl f.cl -c");
            scratch.run("clang-22", &build).exits(0);
            scratch.run("ld.lld-22", "-shared k.o f.o -o k").exits(0);
            let ran = scratch.kdbind("verify k").exits(1).prints("register-overrun: 1 error");
            ran.prints("kernel 'calls'")
                .prints("in a function that it calls, uses v200")
                .prints("(f.cl:2)");
        }
    }
}

#[test]
fn only_code_that_runs_counts_and_only_a_pointer_that_is_certain() {
    const LOAD: &str = "s_load_dword s8, s[4:5], 0x40";
    let far = |target| {
        format!(
            "s_getpc_b64 s[6:7]\n1: s_add_u32 s6, s6, ({target}-1b)&0xffffffff\ns_addc_u32 s7, s7, 0\ns_setpc_b64 s[6:7]"
        )
    };
    let cases = [
        ("s_branch 2f\n.long 0x7e2a0280\n2:".into(), None),
        ("s_endpgm\nv_mov_b32 v21, 0".into(), None),
        ("s_trap 2\n.long 0x7e2a0280".into(), None),
        (
            "s_cbranch_scc0 2f\ns_endpgm\n2: v_mov_b32 v21, 0".into(),
            Some("uses v21, but its descriptor allocates 4 VGPRs (8 in all, accum_offset 4)"),
        ),
        (format!("{}\nv_mov_b32 v99, 0\n2: v_mov_b32 v21, 0", far("2f")), Some("uses v21")),
        ("global_load_dwordx4 v[2:5], v[0:1], off".into(), Some("uses v5")),
        ("v_mfma_f32_4x4x1f32 a[0:3], v0, v1, a[0:3]".into(), None),
        (
            "v_mfma_f32_32x32x2f32 a[0:15], v0, v1, a[0:15]".into(),
            Some("uses a15, but its descriptor allocates 4 AGPRs"),
        ),
        (
            format!("s_mov_b64 s[4:5], s[0:1]\ns_cbranch_scc0 2f\ns_nop 0\n2: {LOAD}"),
            Some("loads 4 bytes at offset 64 of a kernarg segment of 4"),
        ),
        (format!("s_mov_b64 s[4:5], s[0:1]\ns_cbranch_scc0 2f\ns_mov_b32 s4, 0\n2: {LOAD}"), None),
        (
            format!("s_mov_b64 s[4:5], s[0:1]\n2: {LOAD}\ns_add_u32 s4, s4, 8\ns_cbranch_scc0 2b"),
            None,
        ),
        (format!("s_add_u32 s4, s0, 8\ns_addc_u32 s5, s1, 0\n{LOAD}"), Some("offset 72")),
        (format!("s_mov_b64 s[4:5], s[0:1]\ns_swappc_b64 s[30:31], s[6:7]\n{LOAD}"), None),
        ("s_load_dword s8, s[0:1], s2".into(), None),
        // The data looks like the first half of an instruction.
        ("s_branch 2f\n.long 0xdc500000\n2: v_mov_b32 v21, 0".into(), Some("uses v21")),
        (format!("s_branch 3f\n2: {LOAD}\ns_endpgm\n3: s_mov_b64 s[4:5], s[0:1]\ns_branch 2b"), Some("offset 64")),
        (
            "s_cbranch_scc0 2f\ns_mov_b32 s0, 0\ns_endpgm\n2: s_load_dword s8, s[0:1], 0x40".into(),
            Some("offset 64"),
        ),
        // This is the long branch of Tensile.
        (
            "s_branch 3f\n2: v_mov_b32 v21, 0\ns_endpgm\n3: s_getpc_b64 s[6:7]\n1: s_add_i32 s8, 2b-1b, 0
             s_abs_i32 s8, s8\ns_sub_u32 s6, s6, s8\ns_subb_u32 s7, s7, 0\ns_setpc_b64 s[6:7]".into(),
            Some("uses v21"),
        ),
    ];
    let messages = verified(
        &Scratch::new(),
        "gfx90a",
        "",
        cases.iter().map(|(body, _): &(String, _)| body.clone()),
    );
    for ((body, want), mut got) in cases.iter().zip(messages) {
        got.retain(|message| !message.contains(" reads "));
        assert!(
            got.len() == want.iter().len() && want.is_none_or(|want| got[0].contains(want)),
            "{body}: {got:?}"
        );
    }
}

#[test]
fn a_finding_has_the_address_and_the_line_of_its_instruction() {
    let scratch = Scratch::new();
    scratch.write("k.cl", "kernel void k(global int *p) {\n  *p = 1;\n  __asm volatile(\"s_nop 0\\nv_mov_b32 v99, 0\");\n}");
    scratch
        .run("clang-22", "-target amdgcn-amd-amdhsa -mcpu=gfx900 -O2 -g -nogpulib k.cl -o k")
        .exits(0);
    let listing = scratch.run("llvm-objdump-22", "-d k").exits(0).stdout;
    let address = listing
        .split_once("v99")
        .unwrap()
        .1
        .split_once("// ")
        .unwrap()
        .1
        .split(':')
        .next()
        .unwrap();
    let address = u64::from_str_radix(address, 16).unwrap();
    (scratch.kdbind("verify k").exits(1))
        .prints(&format!("kernel 'k', at {address:#x}, uses v99"))
        .prints("(k.cl:3)");
}

#[test]
fn an_empty_kernel_does_not_own_the_code_after_it() {
    let scratch = Scratch::new();
    scratch.write("k.cl", "kernel void a() { __builtin_unreachable(); }\nkernel void b(global int16 *p) { *p *= *p; }");
    scratch
        .run("clang-22", "-target amdgcn-amd-amdhsa -mcpu=gfx900 -O2 -nogpulib k.cl -o k")
        .exits(0);
    scratch.kdbind("verify k --deny warnings").exits(0);
    let kernels =
        kdbind::inspect(&scratch.read("k"), &Default::default()).unwrap().objects.remove(0).kernels;
    assert!(kernels[0].code_size == Some(0) && kernels[1].code_size > Some(0));
}
