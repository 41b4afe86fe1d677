//! The `verify` command that gives the details. It fails whenever `doctor` does.

use std::path::{Path, PathBuf};

use super::diagnosis::PackageReport;
use super::machine::Machine;
use super::topology::DEFAULT_FOLDER;
use crate::abi::Target;
use crate::run::configuration;
use crate::text::name::printable_path;

/// `paths` are those of the machine's places that `verify` can take.
pub(super) fn of(machine: &Machine, paths: &[&PathBuf], packages: &[PackageReport]) -> String {
    let mut command = "kdbind verify".to_owned();
    for &path in paths {
        let looks_like_flag =
            path.as_os_str().as_encoded_bytes().starts_with(b"-") && path != Path::new("-");
        let word =
            if looks_like_flag { shell_word(&Path::new(".").join(path)) } else { shell_word(path) };
        command += &format!(" {word}");
    }
    let gpus = &machine.gpus.visible;
    let taken_for = gpus.iter().map(|gpu| gpu.target_as(gpu.taken_for().unwrap_or(gpu.gpu)));
    command += &format!(
        " --expect-target {}",
        Target::sorted(taken_for.map(|it| it.to_string())).join(",")
    );

    // A configuration may allow what fails here.
    let has_configuration = || configuration::choose(None).is_ok_and(|it| it.file.is_some());
    let mut problems =
        packages.iter().flat_map(|it| &it.outcomes).flat_map(|it| &it.problems).peekable();
    let needs_doctor =
        problems.peek().is_some() && (problems.any(|it| !it.fails_verify) || has_configuration());
    // To `--doctor`, a release that is named would outweigh the HIP that each package really gets.
    if let Some(release) = if needs_doctor { machine.named_release() } else { machine.release() } {
        command += &format!(" --rocm {release}");
    }
    if needs_doctor {
        command += &match &machine.topology {
            None => format!(
                " --doctor={}",
                Vec::from_iter(gpus.iter().map(|it| it.target().to_string())).join(",")
            ),
            Some(folder) if folder == Path::new(DEFAULT_FOLDER) => " --doctor".to_owned(),
            Some(folder) => format!(" --doctor --topology={}", shell_word(folder)),
        };
    }
    command
}

/// A path as bash reads it. Bytes that a terminal would not show as themselves are written as numbers.
fn shell_word(path: &Path) -> String {
    let text = printable_path(path);
    let bytes = path.as_os_str().as_encoded_bytes();
    if text.as_bytes() == bytes && !text.contains("::") {
        return shlex::try_quote(&text).unwrap_or_default().into_owned();
    }
    escaped(bytes)
}

/// The same without any space, at which a paragraph could be wrapped.
pub(super) fn unbroken_shell_word(path: &Path) -> String {
    let word = shell_word(path);
    if word.contains(char::is_whitespace) {
        escaped(path.as_os_str().as_encoded_bytes())
    } else {
        word
    }
}

fn escaped(bytes: &[u8]) -> String {
    let escape = |byte: &u8| match byte {
        b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'/' | b'.' | b'-' | b'_' => {
            char::from(*byte).to_string()
        }
        _ => format!("\\x{byte:02x}"),
    };
    format!("$'{}'", String::from_iter(bytes.iter().map(escape)))
}
