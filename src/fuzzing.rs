//! What the targets in `tests/fuzz` cannot reach through the public functions.

use crate::link::response_file::{self, Quoting, Word};

/// The words of `@0`, where `@N` names `files[N]`. `None` if a limit is passed.
pub fn expand_response_files(files: &[&[u8]], is_windows: bool) -> Option<Vec<Word>> {
    let quoting = if is_windows { Quoting::Windows } else { Quoting::Posix };
    let mut read = |name: &[u8]| {
        let index: usize = str::from_utf8(name).ok()?.parse().ok()?;
        files.get(index).map(|text| text.to_vec())
    };
    response_file::expand(vec![b"@0".to_vec()], quoting, &mut read).ok()
}
