//! `verify --format markdown`: a comment for a pull request, which starts with what fails.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::io::{self, Write};

use super::text;
use super::worst::{NewFinding, worst_findings};
use crate::render::findings;
use crate::render::toolkit::names::shortened;
use crate::render::toolkit::page::{Line, Medium, Page};
use crate::render::toolkit::table::{Column, Kind};
use crate::report::{Finding, Run};
use crate::text::wording::counted;

/// GitHub refuses a comment of more than 65,536 characters. This leaves a job room for its own words.
const MOST_BYTES: usize = 60_000;
/// A longer list would bury the rest of the pull request's conversation.
const MOST_ROWS: usize = 100;
/// A cell is cut to this width, so that one long name cannot fill the comment.
const WIDEST_CELL: usize = 500;

pub(crate) fn write(out: &mut dyn Write, run: &Run) -> io::Result<()> {
    let mut most_rows = MOST_ROWS;
    loop {
        let mut comment = Vec::new();
        write_page(&mut Page::new(&mut comment, Medium::Markdown), run, most_rows)?;
        // Without rows, only kdbind's own words are left, and the catalog of rules bounds those.
        if comment.len() <= MOST_BYTES || most_rows == 0 {
            return out.write_all(&comment);
        }
        most_rows = most_rows * 3 / 4;
    }
}

fn write_page(page: &mut Page, run: &Run, most_rows: usize) -> io::Result<()> {
    let error_count = new_findings(run).filter(|finding| finding.fails()).count();
    let warning_count = new_findings(run).count() - error_count;
    let (errors, warnings): (Vec<_>, Vec<_>) =
        worst_findings(run, most_rows).into_iter().partition(|new| new.finding.fails());

    let verdict = if error_count == 0 && run.failures.is_empty() { "passed" } else { "failed" };
    page.words(format!("**`kdbind verify` {verdict}.**"))?;
    write_problems(page, "Could not be checked", "failure", &run.failures, most_rows)?;
    page.table(finding_columns("Error"), &errors)?;
    write_not_shown(page, error_count - errors.len(), "error")?;

    write_counts(page, run)?;
    page.words(text::verify_totals(run, error_count, warning_count))?;
    if let Some(file) = &run.configuration {
        page.paragraph(&[Line { name: &cell(file), words: " has the settings.".into() }])?;
    }
    write_problems(
        page,
        "Not followed",
        "link",
        &Vec::from_iter(run.skipped_to_name()),
        most_rows,
    )?;

    page.table(finding_columns("Warning"), &warnings)?;
    write_not_shown(page, warning_count - warnings.len(), "warning")?;
    write_problems(page, "Note", "note", &run.warnings, most_rows)?;
    write_cures(page, errors.iter().chain(&warnings))
}

fn new_findings(run: &Run) -> impl Iterator<Item = &Finding> {
    run.findings().filter(|finding| !finding.is_in_baseline)
}

fn cell(text: &str) -> String {
    shortened(text, WIDEST_CELL).into_owned()
}

/// Lists what is wrong with a file or with the run, and is no finding.
fn write_problems<T: Display>(
    page: &mut Page,
    title: &str,
    noun: &str,
    problems: &[T],
    most_rows: usize,
) -> io::Result<()> {
    let shown = &problems[..problems.len().min(most_rows)];
    let column = Column::new(title, Kind::Name, |problem: &T| cell(&problem.to_string()));
    page.table(vec![column], shown)?;
    write_not_shown(page, problems.len() - shown.len(), noun)
}

/// A message quotes names from its file, so all of it is treated as a name.
fn finding_columns<'r>(title: &'static str) -> Vec<Column<'static, NewFinding<'r>>> {
    vec![
        Column::new(title, Kind::Word, |new: &NewFinding| new.finding.rule.to_owned()),
        Column::new("Where", Kind::Name, |new: &NewFinding| cell(&new.object.path)),
        Column::new("What", Kind::Name, |new: &NewFinding| {
            let message = findings::message(new.finding);
            match &new.finding.source {
                Some(source) => cell(&format!("{message} ({source})")),
                None => cell(&message),
            }
        }),
    ]
}

fn write_not_shown(page: &mut Page, count: usize, noun: &str) -> io::Result<()> {
    if count == 0 {
        return Ok(());
    }
    page.words(format!("Not shown: {}. `--format text` lists all.", counted(count, noun)))
}

#[derive(Default)]
struct RuleCount {
    rule: &'static str,
    errors: usize,
    warnings: usize,
}

fn write_counts(page: &mut Page, run: &Run) -> io::Result<()> {
    let mut counts = BTreeMap::new();
    for finding in new_findings(run) {
        let rule = finding.rule;
        let count = counts.entry(rule).or_insert(RuleCount { rule, ..RuleCount::default() });
        if finding.fails() {
            count.errors += 1;
        } else {
            count.warnings += 1;
        }
    }
    let mut rows = Vec::from_iter(counts.into_values());
    rows.sort_by_key(|count| count.errors == 0);
    let columns = vec![
        Column::new("Rule", Kind::Word, |count: &RuleCount| count.rule.to_owned()),
        Column::new("Errors", Kind::Number, |count: &RuleCount| count.errors.to_string()),
        Column::new("Warnings", Kind::Number, |count: &RuleCount| count.warnings.to_string()),
    ];
    page.table(columns, &rows)
}

/// Writes each cure of the findings that are shown, once.
fn write_cures<'r>(
    page: &mut Page,
    shown: impl Iterator<Item = &'r NewFinding<'r>>,
) -> io::Result<()> {
    let cures = BTreeSet::from_iter(shown.map(|new| (new.finding.rule, new.finding.cure)));
    let mut lines = Vec::new();
    for (rule, cure) in cures {
        lines.push(Line { name: rule, words: format!(": {cure}") });
    }
    page.paragraph(&lines)
}
