//! The C interface. `include/kdbind.h` states what each function needs of its pointers.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use anstream::StripStream;
use clap::{Args, Parser};

use crate::container::Input;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::flags::{BindingFlags, LimitFlags, RuleFlags, SelectionFlags};
use crate::inspect;
use crate::patch::{self, Strictness};
use crate::render::json::{self, Command};
use crate::render::summary::{FileReport, Summary};
use crate::render::text;
use crate::report::{Fingerprints, Report};
use crate::verify::Verifier;

const FAILURE: c_int = 2;

/// `kdbind_result`.
#[derive(Default)]
struct Outcome {
    status: c_int,
    data: Option<Vec<u8>>,
    error: Option<CString>,
    report: Option<CString>,
}

impl Outcome {
    fn new(report: Report, command: Command) -> Self {
        let has_errors = report.has_errors();
        let mut summary = Summary::default();
        summary.files.push(FileReport::new("-".into(), Fingerprints::of(report)));
        let render = |write: &dyn Fn(&mut Vec<u8>) -> std::io::Result<()>| {
            let mut bytes = Vec::new();
            write(&mut bytes).ok().and_then(|()| CString::new(bytes).ok())
        };
        let error = has_errors
            .then(|| render(&|out| text::verify(&mut StripStream::new(out), &summary)))
            .flatten();
        Self {
            status: has_errors.into(),
            data: None,
            error,
            report: render(&|out| json::write(out, &summary, command)),
        }
    }

    fn failed(status: c_int, text: &str) -> Self {
        Self { status, error: CString::new(text).ok(), ..Self::default() }
    }
}

/// Runs a call so that neither an error nor a panic leaves it.
fn guarded(call: impl FnOnce() -> Result<Outcome>) -> *mut Outcome {
    Box::into_raw(Box::new(match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(error)) => Outcome::failed(error.status().into(), &error.to_string()),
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
        let (bytes, flags) = unsafe { (input(data, size)?, options::<BindingFlags>(list)?) };
        let (options, context) = (flags.own.options(&flags.limits), flags.limits.context());
        let (report, new) =
            patch::file(Input::in_memory(bytes), &options, Strictness::MustHave, &context)?;
        let data = new.unwrap_or_else(|| bytes.into()).into_vec()?;
        Ok(Outcome { data: Some(data), ..Outcome::new(report, Command::Patch) })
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
        let (bytes, flags) = unsafe { (input(data, size)?, options::<RuleFlags>(list)?) };
        // SAFETY: the same.
        let against =
            (!original.is_null()).then(|| unsafe { input(original, original_size) }).transpose()?;
        let verifier = Verifier::new(&flags.own.options(&flags.limits))?;
        let (input, original) = (Input::in_memory(bytes), against.map(Input::in_memory));
        Ok(Outcome::new(verifier.alone(input, original, &flags.limits.context())?, Command::Verify))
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
        let (bytes, flags) = unsafe { (input(data, size)?, options::<SelectionFlags>(list)?) };
        let (selection, context) = (flags.own.selection()?, flags.limits.context());
        let report = inspect::whole_file(Input::in_memory(bytes), &selection, &context)?;
        Ok(Outcome::new(report, Command::Inspect))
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
