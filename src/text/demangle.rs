//! C++ names as their source has them.

use std::borrow::Cow;
use std::fmt;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// The most bytes of a demangled name.
const MAX_DEMANGLED: usize = 32 << 10;

/// rocPRIM's names nest more deeply than the demangler's default limit allows.
const RECURSION_LIMIT: u32 = 192;

/// Demangles a name, or returns `None` if it cannot be read. One that is not mangled stays as it
/// is.
pub(crate) fn demangled(name: &str) -> Option<Cow<'_, str>> {
    with_options(name, DemangleOptions::new())
}

/// Demangles a name, or leaves it as it is if that fails.
pub(crate) fn readable(name: &str) -> Cow<'_, str> {
    demangled(name).unwrap_or(name.into())
}

/// Works as `demangled` does, but leaves out the types of the result and the parameters.
pub(crate) fn short(name: &str) -> Option<Cow<'_, str>> {
    with_options(name, DemangleOptions::new().no_params().no_return_type())
}

fn with_options(name: &str, options: DemangleOptions) -> Option<Cow<'_, str>> {
    if !name.starts_with("_Z") {
        return Some(name.into());
    }
    // The compiler may have added a suffix such as `.intern.5c3e`.
    let (mangled, suffix) = name.split_at(name.find('.').unwrap_or(name.len()));
    let parse_options = ParseOptions::default().recursion_limit(RECURSION_LIMIT);
    let symbol = Symbol::new_with_options(mangled, &parse_options).ok()?;
    let mut text = Bounded(String::new());
    symbol.structured_demangle(&mut text, &options.recursion_limit(RECURSION_LIMIT)).ok()?;
    Some((text.0 + suffix).into())
}

/// A string that refuses to grow past a limit. A mangled name can refer to its own parts, and so
/// its text can double with every few bytes.
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_DEMANGLED { Err(fmt::Error) } else { Ok(()) }
    }
}
