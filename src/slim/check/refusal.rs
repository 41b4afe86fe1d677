//! The error of a check that has failed.

use crate::diagnostic::Error;

/// `what` is a clause that says how the result differs.
pub(super) fn differs(what: impl std::fmt::Display) -> Error {
    Error::refused(
        format!("the check of the result has failed, so nothing was written: {what}"),
        "Unless the file is damaged, that is a fault in kdbind. Please report it.",
    )
}
