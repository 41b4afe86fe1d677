//! Slims the members of a wheel or another zip archive, one after the other.

use std::io::{Read, Write};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;

use hashbrown::HashMap;

use super::file::{self, Slimmed};
use super::goal::Goal;
use super::outcome::{Action, FileOutcome};
use super::survey::{Fate, Plan};
use crate::container::zip_writer::{self, Change, Summary, ZipMember};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::files::contents::Contents;
use crate::files::spool::{STEP, Spool};
use crate::resources::context::{Context, Watcher};
use crate::text::name::{printable, shown};

/// A member that has new contents.
struct Replaced {
    position: usize,
    summary: Summary,
    /// Where they are among all that have been packed.
    data: Range<usize>,
}

/// `plans` are by the members' paths, and `path` is what the report calls the archive.
pub(super) fn slim(
    old: &Contents,
    path: String,
    plans: &HashMap<String, Plan>,
    goal: &Goal,
    context: &Context,
) -> Result<Slimmed> {
    let mut outcome = FileOutcome::new(path, Action::Unchanged, old.bytes().len() as u64);
    let members = zip_writer::members(old.bytes())?;
    let names = Vec::from_iter(
        members.iter().map(|it| printable(shown(it.name.strip_prefix(b"./").unwrap_or(it.name)))),
    );
    let mut seen = hashbrown::HashSet::new();
    if let Some(name) = names.iter().find(|name| !seen.insert(*name) && plans.contains_key(*name)) {
        return Err(Error::refused(
            format!("it has two members named '{name}'"),
            "Build it again without one of them.",
        ));
    }

    let mut packed = Spool::new()?;
    let mut replaced = Vec::new();
    let mut removed = Vec::new();
    for (position, (member, name)) in members.iter().zip(names.iter().cloned()).enumerate() {
        let Some(plan) = plans.get(&name) else { continue };
        let result = match plan.fate {
            Fate::Repack => slim_member(old, member, name.clone(), plan, goal, context)
                .map_err(|it| it.at(format!("({name})")))?,
            Fate::Remove | Fate::Keep | Fate::Leave(_) => {
                Slimmed { outcome: plan.outcome(name, member.size), new: None }
            }
        };
        if let Some(new) = &result.new {
            let start = packed.len();
            let steps = new.bytes().chunks(STEP).inspect(|step| new.passed(step.len()));
            let summary =
                zip_writer::pack(steps, member.is_stored(), &mut packed).map_err(Spool::failure)?;
            replaced.push(Replaced { position, summary, data: start..packed.len() });
        } else if plan.fate == Fate::Remove {
            removed.push(position);
        }
        outcome.gpus.add(&result.outcome.gpus);
        outcome.members.push(result.outcome);
    }
    if replaced.is_empty() && removed.is_empty() {
        return Ok(Slimmed { outcome, new: None });
    }

    let packed = packed.finish(0o600)?;
    let mut changes = HashMap::from_iter(removed.into_iter().map(|it| (it, Change::Remove)));
    for Replaced { position, summary, data } in replaced {
        changes.insert(position, Change::Replace(summary, packed.bytes()[data].into()));
    }
    let mut spool = Spool::new()?;
    spool.append(&zip_writer::rewrite(old.bytes(), &members, changes)?, &[old, &packed])?;
    outcome.action = Action::Slimmed;
    outcome.size_after = spool.len() as u64;
    Ok(Slimmed { outcome, new: Some(spool.finish(old.metadata.mode())?) })
}

fn slim_member(
    archive: &Contents,
    member: &ZipMember,
    name: String,
    plan: &Plan,
    goal: &Goal,
    context: &Context,
) -> Result<Slimmed> {
    let Some(mut reader) = member.reader(archive.bytes()) else {
        return Ok(Slimmed {
            outcome: plan.left(name, member.size, "it is neither stored nor deflated"),
            new: None,
        });
    };
    let mut spool = Spool::new()?;
    let mut step = vec![0; STEP.min(member.size as usize)];
    loop {
        match reader
            .read(&mut step)
            .map_err(|error| Error::new(ErrorKind::Damaged, error.to_string()))?
        {
            0 => break,
            len => spool.write_all(&step[..len]).map_err(Spool::failure)?,
        }
        archive.passed(step.len());
    }
    let contents = spool.finish(0o600)?;
    contents.read_by(|| file::slim(&contents, name, plan, goal, context))
}
