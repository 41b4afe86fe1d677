//! `verify --format baseline`: one line for each finding, for a file that is reviewed and committed.
//!
//! A line shows only what its fingerprint is made of, so it changes only if the fingerprint does.
//! `policy/baseline.rs` reads the fingerprint at its start. The rest is for people.

use std::io::{self, Write};

use crate::diagnostic::Subject;
use crate::report::{Finding, Object, Run};
use crate::text::demangle::readable;
use crate::text::name::printable;
use crate::text::unversioned;

const HEADER: &str = "\
# Known findings, from `kdbind verify --format baseline`. Remove a line to have it reported again.
# fingerprint, rule, path, GPU, subject";

/// Entries sort by their description, which keeps the findings of a rule and a file together.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct BaselineLine<'r> {
    description: String,
    fingerprint: &'r str,
}

/// Writes the findings that the run's own baseline has too, so that the result can replace it.
pub(crate) fn write(out: &mut dyn Write, run: &Run) -> io::Result<()> {
    let mut entries = Vec::new();
    for file in &run.files {
        let file_path = &file.below_root;
        for object in &file.objects {
            for finding in &object.findings {
                let description = describe(file_path, object, finding);
                entries.push(BaselineLine { description, fingerprint: &finding.fingerprint });
            }
        }
    }
    entries.sort_unstable();
    writeln!(out, "{HEADER}")?;
    for BaselineLine { description, fingerprint } in entries {
        writeln!(out, "{fingerprint} {description}")?;
    }
    Ok(())
}

fn describe(file_path: &str, object: &Object, finding: &Finding) -> String {
    let mut path = unversioned::path(file_path);
    for member in object.place.files() {
        path += &format!("({})", unversioned::path(member));
    }
    let gpu = object.target.as_deref().unwrap_or_default();
    let subject = subject(&finding.subject);
    let fields = [finding.rule, &path, gpu, &subject];
    let fields = fields.map(|field| if field.is_empty() { "-" } else { field });
    printable(fields.join(" ").as_bytes())
}

fn subject(subject: &Subject) -> String {
    let text = subject.text();
    let text = unversioned::symbol(&text);
    if subject.name().is_some() { readable(text).into_owned() } else { text.to_owned() }
}
