//! The input is a container or a package.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut options = kdbind::VerifyOptions::default();
    options.max_inflated = kdbind_fuzz::MAX_INFLATED;
    options.expect_targets = vec!["gfx900".into()];
    options.rocm = Some((7, 14));
    let _ = kdbind::verify(bytes, &options);
    kdbind_fuzz::patch(bytes, |_| {});
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    kdbind_fuzz::mutate(data, size, max_size, seed)
});
