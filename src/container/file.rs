//! The walk through one file, and what can be said only at its end.

use super::format::{Fact, Needs};
use super::found::{EXCLUDED, Found, Item};
use super::kpack::search;
use super::kpack::split::Folder;
use super::place::Place;
use super::recognition;
use super::site::Site;
use super::walk::{Job, Walked, Walker};
use crate::bytes::budget::Allowance;
use crate::bytes::context::{Context, Watcher};
use crate::bytes::pattern::PathPattern;
use crate::diagnostic::{Blocks, Error, Result, Rule, Subject};

#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub bytes: &'a [u8],
    pub watcher: &'a dyn Watcher,
    /// Somebody asked for this file. Otherwise it was only met, and may be anything.
    pub is_named: bool,
    /// Where it lies.
    pub folder: Option<&'a dyn Folder>,
    /// Empty where there is none.
    pub path: &'a [u8],
    pub needs: Needs,
    /// Members of packages that are not to be read.
    pub excluded: &'a [PathPattern],
}

impl<'a> Input<'a> {
    pub fn in_memory(bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            watcher: &(),
            is_named: true,
            folder: None,
            path: &[],
            needs: Needs::default(),
            excluded: &[],
        }
    }

    pub fn without_hashes(self) -> Self {
        Self { needs: Needs { no_hashes: true, ..self.needs }, ..self }
    }
}

pub(crate) fn read<T: Send>(
    input: Input,
    context: &Context,
    job: impl Fn(&[u8], &Site, &Allowance) -> Result<T> + Sync,
) -> Result<Found<T>> {
    let job: &Job<T> = &|bytes, site, allowance| Ok((job(bytes, site, allowance)?, None));
    Ok(rewrite(input, context, job)?.0)
}

/// Fails only if the file has neither code nor a fault.
pub(crate) fn rewrite<'a, T: Send>(
    input: Input<'a>,
    context: &Context,
    job: &Job<T>,
) -> Result<Walked<'a, T>> {
    let walker = Walker {
        job,
        threads: &context.threads,
        watcher: input.watcher,
        needs: input.needs,
        excluded: input.excluded,
    };
    let (mut found, new) = context.budget.for_file(input.bytes.len(), |allowance| {
        let (mut found, new) = walker.file(input.bytes, input.is_named, allowance);
        search::locate_archives(&mut found, input.folder, allowance);
        // How far the walk has come depends on the threads, so none of it counts.
        match allowance.spend(0) {
            Ok(()) => (found, new),
            Err(error) => (Found::new([Item::Fault(Place::default(), error.into())]), None),
        }
    });
    let is_bundle = |item: &Item<T>| matches!(item, Item::Fact(_, Fact::Bundle(_)));
    let has_code =
        found.has_code() || (input.needs.all_bundles && found.items.iter().any(is_bundle));
    if !has_code && found.is_sound() {
        return Err(Error::no_code_object(description(input.bytes, &found)));
    }
    for item in &mut found.items {
        if let Item::Fault(place, fault) = item
            && fault.rule == Rule::CodeUnread
        {
            // Packages ship test data in every state and format.
            let is_inner_package = fault.subject != Subject::Bundle && !place.is_whole_file();
            if !input.is_named || (is_inner_package && has_code) {
                fault.blocks = Blocks::Nothing;
            }
        }
    }
    Ok((found, new))
}

fn description<T>(bytes: &[u8], found: &Found<T>) -> String {
    const MOST_SHOWN: usize = 3;
    let noun = recognition::noun(bytes);
    let mut held = Vec::new();
    for &(_, part) in &found.skipped {
        let part = if part == EXCLUDED { "excluded files" } else { part };
        if part != noun && !held.contains(&part) {
            held.push(part);
        }
    }
    match held.len() {
        0 => noun.to_owned(),
        1..=MOST_SHOWN => format!("{noun}, and holds only {}", held.join(" and ")),
        _ => format!("{noun}, and holds only other files, such as {}", held[0]),
    }
}
