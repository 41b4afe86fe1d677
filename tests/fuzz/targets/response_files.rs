//! The input is response files with form feeds between them, which include each other as `@N`.

#![no_main]

use kdbind::fuzzing::expand_response_files;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let files: Vec<&[u8]> = bytes.split(|&byte| byte == b'\x0c').collect();
    expand_response_files(&files, true);
    let Some(words) = expand_response_files(&files, false) else { return };

    // The same words, with each byte escaped, come back as they are.
    if words.iter().all(|word| word.first().is_some_and(|&first| first != b'@')) {
        let escaped = |word: &Vec<u8>| word.iter().flat_map(|&byte| [b'\\', byte]).collect();
        let text = words.iter().map(escaped).collect::<Vec<Vec<u8>>>().join(&b' ');
        assert_eq!(expand_response_files(&[&text], false), Some(words));
    }
});
