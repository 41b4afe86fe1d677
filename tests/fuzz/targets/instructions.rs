//! The input is a GPU's number, and then the code of a kernel.

#![no_main]

const SAMPLE: &[u8] = include_bytes!("../../../testdata/enqueue.hsaco");
const MACH_AT: usize = 48;

/// Where the sample's `.text` is. It is the only executable section.
fn text() -> std::ops::Range<usize> {
    let number = |at: usize| u32::from_le_bytes(SAMPLE[at..at + 4].try_into().unwrap()) as usize;
    let mut headers = (number(40)..SAMPLE.len()).step_by(64);
    let header = headers.find(|header| number(header + 8) & 4 != 0).expect("the sample has code");
    number(header + 24)..number(header + 24) + number(header + 32)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&mach, code)) = input.split_first() else { return };
    let mut object = SAMPLE.to_vec();
    object[MACH_AT] = mach;
    object[text()].iter_mut().zip(code.iter().cycle()).for_each(|(old, &new)| *old = new);
    let mut options = kdbind::VerifyOptions::default();
    options.deny = vec!["register-overrun,kernarg-overrun".into()];
    kdbind::verify(&object, &options).expect("any code can be verified");
});
