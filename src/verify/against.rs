//! `--against`: whether each object is a faithful patch of the one at the same place in the original.

use std::borrow::Cow;
use std::collections::BTreeMap;

use hashbrown::HashSet;
use object::elf;

use super::Findings;
use crate::abi::HANDLE_SIZE;
use crate::code_object::{Address, CodeObject};
use crate::container::{self, Input, Walked, Watcher};
use crate::error::{Error, Result};
use crate::loader::{self, Evidence, Exposure, Fill, Handle, Loaded, Side};
use crate::parallel::Threads;
use crate::pieces::Pieces;
use crate::report::Object;
use crate::rules::{Fault, fault};

/// The original's code objects, by path. Only those of compressed bundles are copies.
pub(super) struct Originals<'a, 'w> {
    objects: BTreeMap<String, Cow<'a, [u8]>>,
    watcher: &'w dyn Watcher,
    threads: &'w Threads,
}

impl<'a, 'w> Originals<'a, 'w> {
    pub fn list(input: Input<'a, 'w>, max_inflated: u64) -> Result<Self> {
        let file: &'a [u8] = input.bytes;
        let walked: Walked<(String, Cow<'a, [u8]>)> =
            container::walk(input, max_inflated, &|bytes, place| {
                let offset: usize = bytes.as_ptr().addr().wrapping_sub(file.as_ptr().addr());
                let in_file: Option<&'a [u8]> =
                    file.get(offset..).and_then(|rest| rest.get(..bytes.len()));
                let kept = match in_file {
                    Some(bytes) => Cow::Borrowed(bytes),
                    None => Cow::Owned(Pieces::from(bytes).into_vec()?),
                };
                Ok(((place.path.clone(), kept), None))
            });
        let objects = Walked::objects(walked.items)
            .map_err(|error| Error::new(error.kind(), format!("in the original: {error}")))?;
        Ok(Self {
            objects: objects.into_iter().collect(),
            watcher: input.watcher,
            threads: input.threads,
        })
    }

    pub fn check(&self, patched: &Loaded, path: &str, findings: &mut Findings) {
        let Some(bytes) = self.objects.get(path) else {
            return findings
                .add(fault!(PatchUnfaithful, "the original has no code object at this place"));
        };
        let difference: Option<String> = match loader::load(bytes, self.threads) {
            Ok(original) => difference(&original, patched, self.threads),
            Err(fault) => Some(format!("the original cannot be read: {}", fault.message)),
        };
        self.watcher.passed(bytes.len());
        if let Some(difference) = difference {
            findings.add(fault!(PatchUnfaithful, "compared with the original, {difference}"));
        }
    }

    pub fn missing_from(&self, present: &[Object]) -> Vec<(String, Fault)> {
        let present: HashSet<&str> = present.iter().map(|object| object.path.as_str()).collect();
        (self.objects.keys().filter(|path| !present.contains(path.as_str())))
            .map(|path| {
                (
                    path.clone(),
                    fault!(
                        PatchUnfaithful,
                        "the original has a code object at this place, and this file has none"
                    ),
                )
            })
            .collect()
    }
}

fn difference(original: &Loaded, patched: &Loaded, threads: &Threads) -> Option<String> {
    if let Some((_, fault)) = loader::handle_faults(original).first() {
        return Some(format!("no patch can be faithful: {}", fault.message));
    }
    let mut fills: Vec<Fill> = Fill::all_by_runtime(original);
    fills.extend(declared(original, patched));
    // A key that is left over excuses its handle only if the loader does not touch it.
    let unbound = patched.handles.iter().filter(|handle| handle.target.is_none());
    let left: Vec<Fill> =
        unbound.filter_map(|handle| Fill::by_runtime(&patched.object, handle)).collect();
    loader::first_difference(
        &Side { loaded: original, fills: &fills },
        &Side { loaded: patched, fills: &left },
        &Exposure::find(original).spans(Evidence::Certain),
        threads,
    )
}

/// What `--bind` may have done: it gives a kernel to a handle for which the original has none.
fn declared(original: &Loaded, patched: &Loaded) -> Vec<Fill> {
    let object: &CodeObject = &original.object;
    let has_kernel = |handle: &&Handle| handle.key.is_some() || handle.target.is_some();
    let taken: HashSet<Address> =
        original.handles.iter().filter(has_kernel).map(Handle::address).collect();
    let variables = object
        .symbols
        .with_ids()
        .filter(|(_, symbol)| symbol.size() == HANDLE_SIZE && symbol.kind() != elf::STT_FUNC);
    let candidates = variables
        .map(|(id, _)| Handle::new(object, &original.image, id, None))
        .chain(original.handles.iter().copied());
    (candidates.filter(|handle| handle.target.is_none() && !taken.contains(&handle.address())))
        .filter_map(|handle| {
            let descriptor =
                &object.symbols[object.descriptor_at(patched.image.pointer(handle.address())?)?];
            Some(Fill::new(&handle, descriptor, object.descriptor(descriptor)?.sizes()))
        })
        .collect()
}
