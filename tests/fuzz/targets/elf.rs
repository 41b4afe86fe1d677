//! The input is a code object.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| kdbind_fuzz::everything(bytes));
