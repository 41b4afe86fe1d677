//! Slims one file of bundles, or one library or program, and checks the result.

use std::os::unix::fs::MetadataExt;

use super::bundles::{Bundles, Repacked};
use super::check::{self, Picker};
use super::goal::{COMPRESSED_VERSION, Goal};
use super::host::{self, HostImage, NotSlimmable};
use super::outcome::{Action, FileOutcome};
use super::survey::{Fate, Plan};
use crate::abi::{Feature, Release, Target};
use crate::container::repack;
use crate::diagnostic::Result;
use crate::files::contents::Contents;
use crate::files::spool::Spool;
use crate::resources::context::Context;

pub(super) struct Slimmed {
    pub outcome: FileOutcome,
    /// It is `None` unless the file is to be replaced.
    pub new: Option<Contents<'static>>,
}

impl Plan {
    /// The outcome of a file whose bytes are not rewritten.
    pub fn outcome(&self, path: String, size: u64) -> FileOutcome {
        let action = match self.fate {
            Fate::Remove => Action::Removed,
            Fate::Leave(_) => Action::Left,
            Fate::Keep | Fate::Repack => Action::Unchanged,
        };
        let mut outcome = FileOutcome::new(path, action, size);
        let gpus = if action == Action::Removed {
            &mut outcome.gpus.dropped
        } else {
            &mut outcome.gpus.kept
        };
        gpus.extend(self.targets.iter().map(Target::to_string));
        if let Fate::Leave(reason) = self.fate {
            outcome.reasons.insert(reason.to_owned());
        }
        outcome
    }

    pub fn left(&self, path: String, size: u64, reason: &str) -> FileOutcome {
        FileOutcome {
            action: Action::Left,
            reasons: [reason.to_owned()].into(),
            ..self.outcome(path, size)
        }
    }
}

/// `path` is what the report calls it.
pub(super) fn slim(
    old: &Contents,
    path: String,
    plan: &Plan,
    goal: &Goal,
    context: &Context,
) -> Result<Slimmed> {
    let size = old.bytes().len() as u64;
    let image = match HostImage::read(old.bytes()) {
        _ if repack::starts_with_a_bundle(old.bytes()) => None,
        Ok(image) => Some(image),
        Err(NotSlimmable(reason)) => {
            return Ok(Slimmed { outcome: plan.left(path, size, reason), new: None });
        }
    };
    let rocm = reading_release(plan, image.as_ref(), goal);
    let bundles = Bundles {
        source: old,
        bytes: image.as_ref().map_or(old.bytes(), HostImage::sequence),
        goal,
        rocm,
        drops_code: goal.drops_code() && plan.serves_a_gpu,
    };
    let alignment = image.as_ref().map_or(repack::ALIGNMENT, HostImage::bundle_alignment);
    let Repacked { sequence, places, gpus, mut reasons } = bundles.repack(alignment, context)?;
    if !plan.serves_a_gpu {
        reasons.insert("it has no code for these GPUs, and is not emptied".to_owned());
    }
    if let Some(release) = rocm.filter(|it| {
        goal.compresses && it.refusal(Feature::CompressedBundle(COMPRESSED_VERSION)).is_some()
    }) {
        reasons.insert(format!(
            "it is built for ROCm {release} or older, which cannot read compressed bundles"
        ));
    }
    let action = if reasons.is_empty() { Action::Unchanged } else { Action::Left };
    let mut outcome = FileOutcome { gpus, reasons, ..FileOutcome::new(path, action, size) };
    let Some(sequence) = sequence else { return Ok(Slimmed { outcome, new: None }) };

    let mut spool = Spool::new()?;
    match &image {
        Some(image) if sequence.bytes().len() > image.sequence().len() => {
            let reason = "its bundles would not fit their section in a form that this ROCm reads";
            return Ok(Slimmed { outcome: plan.left(outcome.path, size, reason), new: None });
        }
        Some(image) => spool
            .append(&host::rewrite(image, sequence.bytes(), &places, old)?, &[old, &sequence])?,
        None => spool.append(&sequence.bytes().into(), &[&sequence])?,
    }
    let freed = bundles.bytes.len().saturating_sub(sequence.bytes().len());
    drop(sequence);
    let new = spool.finish(old.metadata.mode())?;

    let picker = Picker { modes: &goal.modes, rocm, threads: &context.threads, files: [old, &new] };
    match image {
        Some(_) => check::same_host(&picker)?,
        None => picker.same_picks([old.bytes(), new.bytes()])?,
    }
    outcome.action = Action::Slimmed;
    outcome.size_after = new.bytes().len() as u64;
    if outcome.size_after == size && freed > 1 << 16 {
        outcome
            .reasons
            .insert("its layout lets no page be cut out, so the freed bytes are zeros".to_owned());
    }
    Ok(Slimmed { outcome, new: Some(new) })
}

/// The release whose HIP will read the bundles, as far as `--rocm`, the file's needs and its compiler tell.
fn reading_release(plan: &Plan, image: Option<&HostImage>, goal: &Goal) -> Option<Release> {
    // The name of HIP is the same in all of ROCm 6, but 6.0 and 6.1 read no compressed bundle.
    let has_mark =
        |mark: &[u8]| image.is_some_and(|it| memchr::memmem::find(it.comment(), mark).is_some());
    let is_early = goal.rocm.is_none() && (has_mark(b"roc-6.0") || has_mark(b"roc-6.1"));
    let of_compiler = is_early.then_some(Release(6, 1));
    [goal.rocm, plan.newest_release, of_compiler].into_iter().flatten().min()
}
