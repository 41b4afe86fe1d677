//! `register-overrun` and `kernarg-overrun` against LLVM's disassembler, on random instructions.
//!
//! `KDBIND_WORDS` sets the number that are tried for each GPU, and `KDBIND_SEED` picks others.

use std::fmt::Write;

use proptest::prelude::{Rng, RngExt};
use proptest::test_runner::{RngAlgorithm, TestRng};
use rayon::prelude::*;

use crate::random::setting;
use crate::support::Scratch;

const GPUS: [&str; 11] = [
    "gfx803", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1030", "gfx1100",
    "gfx1201", "gfx1250",
];

/// The top bits of each encoding on any GPU, with their number.
const PREFIXES: [(u32, u32); 20] = [
    (0, 1),
    (0, 1),
    (0x3e, 7),
    (0x3f, 7),
    (0x2, 2),
    (0x17d, 9),
    (0x30, 6),
    (0x31, 6),
    (0x32, 6),
    (0x33, 6),
    (0xcc, 8),
    (0x34, 6),
    (0x34, 6),
    (0x1a7, 9),
    (0x35, 6),
    (0x36, 6),
    (0x37, 6),
    (0x38, 6),
    (0x3b, 6),
    (0x3d, 6),
];

/// Most fields that an opcode does not use must be 0, so runs of bits are cleared.
fn candidate(random: &mut TestRng) -> [u32; 3] {
    let (prefix, len) = PREFIXES[random.random_range(0..PREFIXES.len())];
    let mut words = [0; 3].map(|_| {
        let mut word = random.next_u32();
        for _ in 0..random.random_range(0..4) {
            word &= !((u32::MAX >> random.random_range(18..32)) << random.random_range(0..32));
        }
        word
    });
    if prefix >> len.saturating_sub(1) == 0 && random.random_bool(0.3) {
        words[0] = words[0] & !0x1ff | [249, 250, 233][random.random_range(0..3)];
    }
    words[0] = prefix << (32 - len) | words[0] & u32::MAX >> len;
    words
}

/// The text and the words of each candidate that is an instruction.
fn instructions(scratch: &Scratch, gpu: &str) -> Vec<(String, String)> {
    let seed = (setting("KDBIND_SEED", 1) as u64).to_le_bytes().repeat(4);
    let (mut random, mut source) = (TestRng::from_seed(RngAlgorithm::ChaCha, &seed), String::new());
    const PART: u64 = 400;
    let (count, mut follows_sdwa) = (setting("KDBIND_WORDS", 8000) as u64, false);
    for number in 0..count {
        // The disassembler crashes on a selector of SDWA that has all its bits set.
        let [a, b, c] = candidate(&mut random).map(|word| {
            let word = if follows_sdwa { word & !0x0101_0900 } else { word };
            follows_sdwa = word & 0x1ff == 249;
            word
        });
        let _ = writeln!(source, "c{number}: .long {a}, {b}, {c}");
    }
    scratch.write("words.s", source);
    scratch
        .run(
            "llvm-mc-22",
            &format!("-triple=amdgcn-amd-amdhsa -mcpu={gpu} -filetype=obj words.s -o words.o"),
        )
        .exits(0);
    // It crashes on a few other words too, which then costs only their part.
    // Without this it calls the high half of a register invalid.
    let halves = if gpu >= "gfx1100" && gpu.len() == 7 { "--mattr=+real-true16" } else { "" };
    let list = |start: u64| {
        let range =
            format!("--start-address={} --stop-address={}", start * 12, (start + PART) * 12);
        let ran = scratch.run(
            "env",
            &format!("LLVM_DISABLE_SYMBOLIZATION=1 llvm-objdump-22 -d {halves} {range} words.o"),
        );
        ran.status.success().then_some(ran.stdout)
    };
    let listing = String::from_iter((0..count).step_by(PART as usize).filter_map(list));
    let firsts =
        listing.split(">:\n").skip(1).filter_map(|block| block.lines().next()?.split_once("//"));
    let parse = |(text, encoding): (&str, &str)| {
        let words = encoding
            .split_whitespace()
            .skip(1)
            .take_while(|word| word.len() == 8 && !word.starts_with('<'));
        (text.trim().to_owned(), Vec::from_iter(words.map(|word| format!("0x{word}"))).join(", "))
    };
    // It prints what it can of an instruction with an invalid operand.
    firsts
        .map(parse)
        .filter(|(text, _)| !text.starts_with('.') && !text.contains("/*") && !text.is_empty())
        .collect()
}

/// The first and last register of each operand with that letter.
fn operands(text: &str, letter: char) -> Vec<(u32, u32)> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_[]:".contains(c));
    let range = |word: &str| {
        let numbers = word.trim_start_matches('[').strip_prefix(letter)?.trim_matches(['[', ']']);
        let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
        Some((first.parse().ok()?, last.parse().ok()?))
    };
    words.filter_map(range).collect()
}

/// The messages for each body, as a kernel with the fewest registers and 4 bytes of arguments.
fn verified(
    scratch: &Scratch,
    gpu: &str,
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
             .amdhsa_user_sgpr_kernarg_segment_ptr 1\n{accum}\n.end_amdhsa_kernel"
        );
        messages.push(Vec::new());
    }
    scratch.write("k.s", source);
    scratch.shell(&format!("llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu={gpu} -filetype=obj k.s -o k.o; ld.lld-22 -shared k.o -o k")).exits(0);
    let mut options = kdbind::VerifyOptions::default();
    options.deny = vec!["register-overrun,kernarg-overrun".into()];
    for finding in kdbind::verify(&scratch.read("k"), &options).unwrap().objects.remove(0).findings
    {
        if finding.rule.ends_with("-overrun") {
            let number: usize = finding.message.split('\'').nth(1).unwrap()[1..].parse().unwrap();
            messages[number].push(finding.message);
        }
    }
    messages
}

#[test]
fn no_register_is_found_above_the_disassemblers_and_no_overwritten_pointer_is_followed() {
    let judge = |gpu: &&str| {
        let scratch = Scratch::new();
        let instructions = instructions(&scratch, gpu);
        let written = |text: &str| {
            let (name, rest) = text.split_once(' ').unwrap_or_default();
            let only_reads = [
                "cmp", "store", "set", "branch", "rfe", "dcache", "prefetch", "atomic", "barrier",
                "sleep", "alloc", "add_pc",
            ];
            let results = match name {
                _ if name.starts_with("s_") => {
                    usize::from(!only_reads.iter().any(|word| name.contains(word)))
                }
                _ if ["_co_", "div_scale", "mad_u64", "mad_i64"]
                    .iter()
                    .any(|word| name.contains(word)) =>
                {
                    2
                }
                _ if name.starts_with("v_cmpx") && gpu.len() == 7 => 0,
                _ => usize::from(name.starts_with("v_")),
            };
            let all = rest.split(", ").take(results).flat_map(|operand| operands(operand, 's'));
            all.flat_map(|(first, last)| first..=last)
                .filter(|register| register % 2 == 0 && *register < 100)
                .last()
        };
        // The pointer is put where the instruction writes, or else must survive in a register that it does not name.
        let bodies = instructions.iter().map(|(text, words)| {
            let base = written(text).unwrap_or(100);
            format!("s_mov_b64 s[{base}:{base}+1], s[0:1]\n.long {words}\ns_load_dword s2, s[{base}:{base}+1], 0x40")
        });
        let (mut wrong, mut named, mut same, mut followed) = (Vec::new(), 0, 0, 0);
        for ((text, _), messages) in instructions.iter().zip(verified(&scratch, gpu, bodies)) {
            for letter in ['v', 'a'] {
                let found = messages
                    .iter()
                    .find_map(|it| operands(it, letter).pop())
                    .map(|(number, _)| number);
                let highest = operands(text, letter).into_iter().map(|(_, last)| last).max();
                wrong.extend(
                    (found > highest).then(|| format!("{gpu}: {letter}{found:?} in {text}")),
                );
                named += usize::from(highest >= Some(16));
                same += usize::from(highest >= Some(16) && found == highest);
            }
            let is_followed =
                messages.iter().any(|message| message.contains("loads 4 bytes at offset 64 "));
            // A move or a sum may make the pointer again.
            let may_keep = ["s_mov_", "s_add_", "s_sub_"].iter().any(|name| text.starts_with(name));
            wrong.extend(
                (is_followed && written(text).is_some() && !may_keep)
                    .then(|| format!("{gpu}: a pointer outlasts {text}")),
            );
            followed += usize::from(is_followed);
        }
        println!(
            "{gpu}: {} instructions, the same register in {same} of {named}",
            instructions.len()
        );
        assert!(named > 500 && same * 3 > named && followed * 2 > instructions.len(), "{gpu}");
        wrong
    };
    let wrong = GPUS.par_iter().flat_map(judge).collect::<Vec<_>>();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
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
    ];
    let messages = verified(
        &Scratch::new(),
        "gfx90a",
        cases.iter().map(|(body, _): &(String, _)| body.clone()),
    );
    for ((body, want), got) in cases.iter().zip(messages) {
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
    scratch.kdbind("verify k").exits(0);
    (scratch.kdbind("verify k --deny register-overrun").exits(1))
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
    scratch.kdbind("verify k --deny register-overrun,kernarg-overrun").exits(0);
    let kernels =
        kdbind::inspect(&scratch.read("k"), &Default::default()).unwrap().objects.remove(0).kernels;
    assert!(kernels[0].code_size == Some(0) && kernels[1].code_size > Some(0));
}
