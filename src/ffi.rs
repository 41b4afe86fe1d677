//! The C interface. `include/kdbind.h` states what each function needs of its pointers.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use anstream::StripStream;
use clap::{Args, Parser};

use crate::container::Input;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::flags::{BindingFlags, DiffFlags, LimitFlags, SelectionFlags, VerifyFlags};
use crate::patch::Strictness;
use crate::policy::{ExitCode, exit_code, exit_code_of};
use crate::render::json::{self, Command};
use crate::render::verify::text;
use crate::report::{Difference, Run};
use crate::run;

const FAILURE: c_int = ExitCode::Failure as c_int;
/// What reports call the input, as they do standard input.
const NAME: &str = "-";

/// `kdbind_result`.
#[derive(Default)]
struct Outcome {
    status: c_int,
    data: Option<Vec<u8>>,
    error: Option<CString>,
    report: Option<CString>,
}

impl Outcome {
    fn of_run(run: &Run, command: Command) -> Self {
        let code = exit_code(run);
        let report = c_string(|out| json::write(out, run, command));
        let mut outcome = Self { status: code as c_int, report, ..Self::default() };
        if code != ExitCode::Done {
            outcome.error = c_string(|out| text::write(&mut StripStream::new(out), run, false));
        }
        outcome
    }

    fn of_difference(difference: &Difference) -> Self {
        let verdict = difference.gate_failure().map(Self::of_error).unwrap_or_default();
        Self { report: c_string(|out| json::write_difference(out, difference, None)), ..verdict }
    }

    fn of_error(error: &Error) -> Self {
        Self::failed(exit_code_of(error) as c_int, &error.to_string())
    }

    fn failed(status: c_int, text: &str) -> Self {
        Self { status, error: CString::new(text).ok(), ..Self::default() }
    }
}

fn c_string(write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> Option<CString> {
    let mut bytes = Vec::new();
    write(&mut bytes).ok()?;
    CString::new(bytes).ok()
}

/// Runs a call so that neither an error nor a panic leaves it.
fn guarded(call: impl FnOnce() -> Result<Outcome>) -> *mut Outcome {
    Box::into_raw(Box::new(match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(error)) => Outcome::of_error(&error),
        Err(_) => Outcome::failed(
            FAILURE,
            "kdbind failed internally. Please report this, with the input.",
        ),
    }))
}

#[derive(Parser)]
#[command(name = "kdbind", no_binary_name = true, disable_help_flag = true)]
struct Options<T: Args> {
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    own: T,
}

/// # Safety
/// `list` is null, or a null-terminated array of C strings.
unsafe fn options<T: Args>(list: *const *const c_char) -> Result<Options<T>> {
    let mut words = Vec::new();
    // SAFETY: the caller's promise; the loop stops at the terminator.
    unsafe {
        while !list.is_null() && !(*list.add(words.len())).is_null() {
            words.push(OsStr::from_bytes(CStr::from_ptr(*list.add(words.len())).to_bytes()));
        }
    }
    Options::try_parse_from(words).map_err(|error| {
        // The first paragraph has the cause and the possible values. The rest is for a terminal.
        let text = error.to_string();
        let cause: Vec<_> =
            text.lines().map(str::trim).take_while(|line| !line.is_empty()).collect();
        Error::new(ErrorKind::InvalidOption, cause.join(" ").trim_start_matches("error: "))
    })
}

/// # Safety
/// `data` is null, or points at `size` bytes that do not change during the call.
unsafe fn input<'a>(data: *const c_void, size: usize) -> Result<&'a [u8]> {
    if data.is_null() || isize::try_from(size).is_err() {
        return Err(Error::new(
            ErrorKind::InvalidOption,
            "the data is NULL, or its size is impossible.",
        ));
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { std::slice::from_raw_parts(data.cast(), size) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kdbind_patch(
    data: *const c_void,
    size: usize,
    list: *const *const c_char,
) -> *mut Outcome {
    guarded(|| {
        // SAFETY: the header's contract.
        let bytes = unsafe { input(data, size)? };
        // SAFETY: the same.
        let flags = unsafe { options::<BindingFlags>(list)? };
        let options = flags.own.options(&flags.limits);
        let patched =
            run::patch::bytes(NAME, Input::in_memory(bytes), &options, Strictness::MustHave)?;
        let data = patched.new_bytes.unwrap_or_else(|| bytes.into()).into_vec()?;
        Ok(Outcome { data: Some(data), ..Outcome::of_run(&patched.run, Command::Patch) })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kdbind_verify(
    data: *const c_void,
    size: usize,
    original: *const c_void,
    original_size: usize,
    list: *const *const c_char,
) -> *mut Outcome {
    guarded(|| {
        // SAFETY: the header's contract.
        let bytes = unsafe { input(data, size)? };
        // SAFETY: the same.
        let flags = unsafe { options::<VerifyFlags>(list)? };
        // SAFETY: the same.
        let original = if original.is_null() {
            None
        } else {
            Some(unsafe { input(original, original_size)? })
        };
        let run = run::verify::bytes(NAME, bytes, original, flags.own.settings(&flags.limits))?;
        Ok(Outcome::of_run(&run, Command::Verify))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kdbind_inspect(
    data: *const c_void,
    size: usize,
    list: *const *const c_char,
) -> *mut Outcome {
    guarded(|| {
        // SAFETY: the header's contract.
        let bytes = unsafe { input(data, size)? };
        // SAFETY: the same.
        let flags = unsafe { options::<SelectionFlags>(list)? };
        let run = run::inspect::bytes(NAME, bytes, &flags.own.options(&flags.limits))?;
        Ok(Outcome::of_run(&run, Command::Inspect))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kdbind_diff(
    old: *const c_void,
    old_size: usize,
    new: *const c_void,
    new_size: usize,
    list: *const *const c_char,
) -> *mut Outcome {
    guarded(|| {
        // SAFETY: the header's contract.
        let old = unsafe { input(old, old_size)? };
        // SAFETY: the same.
        let new = unsafe { input(new, new_size)? };
        // SAFETY: the same.
        let flags = unsafe { options::<DiffFlags>(list)? };
        Ok(Outcome::of_difference(&run::diff::bytes(old, new, &flags.own.options(&flags.limits))?))
    })
}

// `Option<&T>` and `Option<Box<T>>` have the representation of a pointer that may be null.

#[unsafe(no_mangle)]
extern "C" fn kdbind_result_status(result: Option<&Outcome>) -> c_int {
    result.map_or(FAILURE, |result| result.status)
}

#[unsafe(no_mangle)]
extern "C" fn kdbind_result_data(result: Option<&Outcome>) -> *const c_void {
    result
        .and_then(|result| result.data.as_deref())
        .map_or(ptr::null(), |data| data.as_ptr().cast())
}

#[unsafe(no_mangle)]
extern "C" fn kdbind_result_size(result: Option<&Outcome>) -> usize {
    result.and_then(|result| result.data.as_deref()).map_or(0, <[u8]>::len)
}

#[unsafe(no_mangle)]
extern "C" fn kdbind_result_error(result: Option<&Outcome>) -> *const c_char {
    result
        .map_or(Some(c"the result is NULL."), |result| result.error.as_deref())
        .map_or(ptr::null(), CStr::as_ptr)
}

#[unsafe(no_mangle)]
extern "C" fn kdbind_result_report(result: Option<&Outcome>) -> *const c_char {
    result.and_then(|result| result.report.as_deref()).map_or(ptr::null(), CStr::as_ptr)
}

#[unsafe(no_mangle)]
extern "C" fn kdbind_result_free(result: Option<Box<Outcome>>) {
    drop(result);
}

#[unsafe(no_mangle)]
extern "C" fn kdbind_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_failure() {
        // SAFETY: `guarded` returns a box.
        let outcome = unsafe { Box::from_raw(guarded(|| panic!("a bug"))) };
        assert_eq!(outcome.status, FAILURE);
        assert!(outcome.error.unwrap().to_str().unwrap().contains("failed internally"));
    }
}
