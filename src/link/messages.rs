//! Where the wrapper's messages go.

use crate::diagnostic::Error;
use crate::report::Run;

/// They cannot wait for the end of the link, which may be by a signal.
pub(crate) trait Messages {
    fn error(&self, error: &Error);
    fn warning(&self, warning: &Error);
    fn findings(&self, run: &Run);
}
