//! Binds the handles of one code object: view, bindings, plan, bytes, check.

mod bindings;
mod check;
mod dynamic;
mod hash_tables;
mod hide;
mod layout;
mod notes;
mod options;
mod plan;
mod relocations;
mod writer;

pub use options::{Hide, PatchOptions};

use bindings::{Bindings, Strictness};
use object::elf;
use plan::Plan;

use crate::container::{self, Input, Place, Walked};
use crate::error::Result;
use crate::loader::{self, Exposure, Loaded};
use crate::parallel::Threads;
use crate::pieces::Pieces;
use crate::report::{Finding, Handle, HandleState, Object, Report, Severity};
use crate::rules::{Fault, Rule, fault};

/// Patches every code object in a file, or none. The pieces are `None` if there is nothing to do.
///
/// `is_chosen` tells that the user named this very file, so that it must have what `--bind` names.
pub(crate) fn file<'a>(
    input: Input<'a, '_>,
    options: &PatchOptions,
    is_chosen: bool,
) -> Result<(Report, Option<Pieces<'a>>)> {
    options.validate()?;
    let walked: Walked<Object> = container::walk(input, options.max_inflated, &|bytes, place| {
        let is_strict: bool = is_chosen && place.is_whole_file();
        object(
            bytes,
            place,
            options,
            if is_strict { Strictness::MustHave } else { Strictness::MayLack },
            input.threads,
        )
    });
    let report: Report =
        Report { objects: Walked::objects(walked.items)?, skipped: walked.skipped };
    Ok((report, walked.replacement))
}

fn object<'a>(
    bytes: &'a [u8],
    place: &Place,
    options: &PatchOptions,
    strictness: Strictness,
    threads: &Threads,
) -> Result<(Object, Option<Pieces<'a>>)> {
    let original: Loaded = loader::load(bytes, threads)?;
    refuse_if_unbindable(&original, options)?;
    let bindings: Bindings = Bindings::resolve(&original, options, strictness)?;
    let unchanged = || Ok((report(&original, &bindings, place, options, false), None));
    if bindings.all.is_empty() && (options.hide.is_none() || original.handles.is_empty()) {
        return unchanged();
    }
    // A plan trusts the layout, and `--bind` calls for one where no key does.
    refuse_layout(&original)?;
    let exposure = Exposure::find(&original);
    let Some(plan) = Plan::new(&original, &bindings, &exposure, options)? else {
        return unchanged();
    };
    let pieces = writer::write(&original.object.elf, plan);
    let (result, (report, fills)) = threads.join(
        bytes.len(),
        || pieces.to_vec(),
        || {
            (
                report(&original, &bindings, place, options, true),
                check::expected(&original, &bindings),
            )
        },
    );
    let result = result?;
    check::check(&original, &fills, &exposure, options, &result, threads)?;
    // A container keeps only the changes, so that its memory does not grow with its size.
    Ok((report, Some(if place.is_whole_file() { result.into() } else { pieces })))
}

/// Refuses a file in which a key could have been missed, and then one whose keys cannot be trusted.
fn refuse_if_unbindable(loaded: &Loaded, options: &PatchOptions) -> Result<()> {
    let object = &loaded.object;
    if let Some(fault) = loaded.unreadable_metadata() {
        return Err(fault.clone().into());
    }
    let has_key: bool = object.metadata.entries.iter().any(|entry| !entry.handle.is_empty());
    if has_key || (options.hide.is_some() && !loaded.handles.is_empty()) {
        refuse_layout(loaded)?;
    }
    Ok(())
}

/// Refuses a file in which a new relocation would be wrong, or has no place. Other faults, such
/// as a missing `.symtab` or an undefined symbol, are the same after the patch as before.
fn refuse_layout(loaded: &Loaded) -> Result<()> {
    let has_other_table: bool =
        (loaded.object.elf.loaded_sections()).any(|section| match section.kind {
            elf::SHT_REL | elf::SHT_ANDROID_REL | elf::SHT_ANDROID_RELA => true,
            kind => kind == elf::SHT_RELA && !section.is_applied(),
        });
    let blocks = |fault: &&Fault| match fault.rule {
        Rule::SegmentBase | Rule::SectionHeadersMissing => true,
        Rule::RelocationTable => has_other_table,
        rule => rule.is_damage(),
    };
    loaded.faults.iter().find(blocks).map_or(Ok(()), |fault| Err(fault.clone().into()))
}

fn report(
    original: &Loaded,
    bindings: &Bindings,
    place: &Place,
    options: &PatchOptions,
    changed: bool,
) -> Object {
    let object = &original.object;
    let mut report: Object = Object { changed, ..Object::new(&place.path, object) };
    let mut warn = |fault: Fault| report.findings.push(Finding::new(fault, Severity::Warning));
    if changed {
        original
            .faults
            .iter()
            .filter(|fault| fault.rule == Rule::NoteDropped)
            .cloned()
            .for_each(&mut warn);
    }
    let mut handles: Vec<Handle> = Vec::with_capacity(bindings.all.len());
    for binding in &bindings.all {
        handles.push(Handle::bound(
            &binding.handle,
            object.kernel_name(binding.descriptor),
            binding.sizes,
        ));
        if options.hide != Some(Hide::Kernels) {
            binding
                .handle
                .key
                .and_then(|entry| loader::kernel_not_found(object, entry))
                .map(&mut warn);
        }
    }
    for handle in original.handles.iter().filter(|handle| !bindings.has(handle.address())) {
        let described: Handle = Handle::new(original, handle);
        if described.state == HandleState::Orphan {
            warn(fault!(
                HandleOrphan,
                "no kernel names handle {}, so it stays unbound",
                handle.symbol.quoted()
            ));
        }
        handles.push(described);
    }
    Object { handles, ..report }
}
