//! The `RECORD` of a wheel or of an installed distribution, which has the hash and the size of each file.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use crate::text::python::path_in_record;

/// What has become of a file.
#[derive(Clone, Copy)]
pub(crate) enum Recorded {
    Removed,
    Replaced { sha256: [u8; 32], size: u64 },
}

/// Whether a path is that of a `RECORD` at the top of a wheel or of a folder of packages.
pub(crate) fn is_record(path: &[u8]) -> bool {
    path.strip_suffix(b".dist-info/RECORD").is_some_and(|project| !project.contains(&b'/'))
}

/// Changes the lines of the paths for which `change_of` gives something. The others stay as they are.
pub(crate) fn updated(
    record: &[u8],
    mut change_of: impl FnMut(&str) -> Option<Recorded>,
) -> Vec<u8> {
    let mut new = Vec::new();
    for line in record.split_inclusive(|&byte| byte == b'\n') {
        let text = str::from_utf8(line).unwrap_or_default();
        let fields = text.trim_end_matches(['\r', '\n']);
        match change_of(&path_in_record(fields)).filter(|_| !fields.is_empty()) {
            None => new.extend(line),
            Some(Recorded::Removed) => {}
            Some(Recorded::Replaced { sha256, size }) => {
                let path = fields.rsplitn(3, ',').last().unwrap_or_default();
                let (hash, line_end) = (URL_SAFE_NO_PAD.encode(sha256), &text[fields.len()..]);
                new.extend(format!("{path},sha256={hash},{size}{line_end}").bytes());
            }
        }
    }
    new
}
