//! The input is a GPU's number, the last 16 bytes of a descriptor, and then the code of some kernels.

#![no_main]

const SAMPLE: &[u8] = include_bytes!("../../../testdata/enqueue.hsaco");
const MACH_AT: usize = 48;

/// The section headers of the sample.
fn sections() -> impl Iterator<Item = Section> {
    let number = |at: usize| u32::from_le_bytes(SAMPLE[at..at + 4].try_into().unwrap()) as usize;
    (number(40)..SAMPLE.len()).step_by(64).map(move |header| Section {
        is_code: number(header + 8) & 4 != 0,
        alignment: number(header + 48),
        bytes: number(header + 24)..number(header + 24) + number(header + 32),
    })
}

struct Section {
    is_code: bool,
    alignment: usize,
    bytes: std::ops::Range<usize>,
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&[mach, ref fields @ ..], code)) = input.split_first_chunk::<17>() else { return };
    let mut object = SAMPLE.to_vec();
    object[MACH_AT] = mach;
    let descriptors = sections().find(|it| it.alignment == 64).expect("the sample has descriptors");
    for descriptor in object[descriptors.bytes].chunks_exact_mut(64) {
        descriptor[48..].copy_from_slice(fields);
    }
    let text = sections().find(|it| it.is_code).expect("the sample has code");
    object[text.bytes].iter_mut().zip(code.iter().cycle()).for_each(|(old, &new)| *old = new);
    kdbind::verify(&object, &Default::default()).expect("any code can be verified");
});
