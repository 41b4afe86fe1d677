//! The input is a code object.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| kdbind_fuzz::everything(bytes));

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    kdbind_fuzz::mutate(data, size, max_size, seed)
});
