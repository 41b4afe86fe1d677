//! The decoder against LLVM's disassembler, on random instructions.
//!
//! `KDBIND_WORDS` sets the number that are tried for each GPU, and `KDBIND_SEED` picks others.

use std::collections::HashSet;
use std::fmt::Write;

use proptest::prelude::{Rng, RngExt};
use proptest::test_runner::{RngAlgorithm, TestRng};
use rayon::prelude::*;

use crate::instructions::verified;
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

/// The text and the words of each candidate that is an instruction. A random branch would lead nowhere.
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
    let mut instructions = Vec::from_iter(firsts.map(parse));
    instructions.retain(|(text, _)| {
        !text.starts_with('.')
            && !["branch", "s_call", "s_add_pc"].iter().any(|it| text.contains(it))
    });
    let assembled = encodings(scratch, gpu, halves, &instructions);
    instructions.retain(|(_, words)| assembled.contains(words));
    instructions
}

/// The words that the assembler makes of those texts that it takes. The disassembler also accepts invalid
/// operands, and ignores reserved bits.
fn encodings(
    scratch: &Scratch,
    gpu: &str,
    flags: &str,
    all: &[(String, String)],
) -> HashSet<String> {
    scratch.write("texts.s", String::from_iter(all.iter().map(|(text, _)| format!("{text}\n"))));
    let arguments = format!("-triple=amdgcn-amd-amdhsa -mcpu={gpu} {flags} -show-encoding texts.s");
    let mut encodings = HashSet::new();
    for line in scratch.run("llvm-mc-22", &arguments).stdout.lines() {
        let Some((_, bytes)) = line.split_once("encoding: [") else { continue };
        let bytes = Vec::from_iter(
            bytes.trim_end_matches(']').split(',').map(|it| it.trim_start_matches("0x")),
        );
        let words = bytes.chunks(4).map(|word| String::from_iter(word.iter().rev().copied()));
        encodings
            .insert(Vec::from_iter(words.map(|it| format!("0x{}", it.to_uppercase()))).join(", "));
    }
    encodings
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

/// Whether the manual says that some of its registers are not read.
fn is_read_in_part(text: &str) -> bool {
    let names = [
        "image_",
        "tensor_",
        "exp",
        "interp",
        "_param_load",
        "_direct_load",
        "tbuffer_",
        "_gws_",
        "_block",
        "f8f6f4",
        "d16_xy",
        "_scale",
        "v_dual_",
    ];
    let name = text.split(' ').next().unwrap();
    names.iter().any(|part| name.contains(part))
}

#[test]
fn the_highest_register_is_the_disassemblers_and_no_overwritten_pointer_is_followed() {
    let judge = |gpu: &&str| {
        let scratch = Scratch::new();
        let instructions = instructions(&scratch, gpu);
        let written = |text: &str| {
            let (name, rest) = text.split_once(' ').unwrap_or_default();
            let only_reads = [
                "cmp", "store", "set", "branch", "rfe", "dcache", "prefetch", "atomic", "barrier",
                "sleep", "alloc", "waitcnt",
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
        let (mut wrong, mut named, mut followed) = (Vec::new(), 0, 0);
        for ((text, _), messages) in instructions.iter().zip(verified(&scratch, gpu, "", bodies)) {
            for letter in ['v', 'a'] {
                let found = messages
                    .iter()
                    .filter(|it| it.contains(" uses "))
                    .find_map(|it| operands(it, letter).pop())
                    .map(|(number, _)| number);
                let highest = operands(text, letter).into_iter().map(|(_, last)| last).max();
                wrong.extend(
                    (found > highest).then(|| format!("{gpu}: {letter}{found:?} in {text}")),
                );
                if highest >= Some(16) && !is_read_in_part(text) {
                    named += 1;
                    wrong.extend(
                        (found < highest)
                            .then(|| format!("{gpu}: only {letter}{found:?} in {text}")),
                    );
                }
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
        let all = instructions.len();
        assert!(
            named * 3 > all && followed * 2 > all,
            "{gpu}: {named} named, {followed} of {all} followed"
        );
        wrong
    };
    let wrong = GPUS.par_iter().flat_map(judge).collect::<Vec<_>>();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_result_counts_as_set_and_nothing_is_read_that_the_disassembler_does_not_name() {
    let judge = |gpu: &&str| {
        let scratch = Scratch::new();
        let instructions = instructions(&scratch, gpu);
        let last_result = |text: &str| {
            let (name, rest) = text.split_once(' ')?;
            let is_load =
                ["_load", "_read"].iter().any(|it| name.contains(it)) && !text.contains("lds");
            let has_result =
                (name.starts_with("v_") && !name.contains("cmp") && !name.contains("ld_scale"))
                    || is_load;
            let (_, last) = *operands(rest.split(", ").next()?, 'v').first()?;
            (has_result && last < 256).then_some(last)
        };
        // The result is read first, so that the instruction's own sources do not hide it.
        let bodies = instructions.iter().map(|(text, words)| {
            format!("v_mov_b32 v0, v{}\n.long {words}", last_result(text).unwrap_or(0))
        });
        let (mut wrong, mut unset) = (Vec::new(), 0);
        for ((text, _), messages) in instructions.iter().zip(verified(&scratch, gpu, "", bodies)) {
            let Some(message) = messages.iter().find(|it| it.contains(" reads ")) else { continue };
            let is_named = ['s', 'v', 'a'].into_iter().any(|letter| {
                operands(message, letter).first().is_some_and(|&(number, _)| {
                    operands(text, letter)
                        .iter()
                        .any(|&(first, last)| (first..=last).contains(&number))
                        && (letter != 'v' || last_result(text) != Some(number))
                })
            });
            unset += 1;
            wrong.extend((!is_named).then(|| format!("{gpu}: {text}: {message}")));
        }
        assert!(unset > 500, "{gpu}");
        wrong
    };
    let wrong = GPUS.par_iter().flat_map(judge).collect::<Vec<_>>();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
