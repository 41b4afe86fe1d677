//! What a host library or program registers with HIP, which needs none of its symbols.
//!
//! Each source file has a constructor. It passes a *wrapper*, which points at its bundle, to
//! `__hipRegisterFatBinary`, and then each device name as the fourth argument of another call. With
//! `-fgpu-rdc`, clang's new driver has one constructor, which takes the names from a table instead.
//! Whatever does not look exactly like one of the two stays unknown.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::image::Image;
use super::offload_table::{self, Language};
use super::x86::{Call, Tracer};
use crate::bytes::fields::c_string;
use crate::container::formats::entries::read;
use crate::container::surroundings::{BundleId, Registered, Registry};

/// A wrapper starts with "FPIH" and version 1. The pointer to its bundle follows.
pub(super) const WRAPPER: &[u8] = b"FPIH\x01\0\0\0";

/// In a library that kpack has split it starts so instead, and has the number of its unit at 16.
const SPLIT_WRAPPER: &[u8] = b"HIPK\x01\0\0\0";

/// A registered name whose text has not been read yet.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Name {
    address: u64,
    is_variable: bool,
}

/// The names for each bundle. They are `None` where they are unknown.
type NamesByBundle = HashMap<BundleId, Option<BTreeSet<Name>>>;

pub(super) fn find(bytes: &[u8]) -> Option<Registry> {
    let mut image = Image::new(bytes)?;
    let wrappers = image.section(".hipFatBinSegment")?;
    let constructors = image.section(".init_array")?;
    let mut wanted = vec![wrappers, constructors.clone()];
    wanted.extend(offload_table::section_names().filter_map(|name| image.section(name)));
    image.relocate(&wanted, b"__hipRegister")?;

    let mut tracer = Tracer::new(&image);
    let mut bundles = NamesByBundle::new();
    for slot in constructors.step_by(8) {
        let calls =
            image.pointer(slot).and_then(|address| tracer.calls(address)).unwrap_or_default();
        let Some(bundle) = bundle(&image, &calls) else { continue };
        let known = bundles.entry(bundle).or_insert_with(|| Some(BTreeSet::new()));
        match (known.as_mut(), names(&calls)) {
            (Some(known), Some(names)) => known.extend(names),
            _ => *known = None,
        }
    }
    let mut unknown = bundles.values_mut().filter(|names| names.is_none());
    if let (Some(only), None) = (unknown.next(), unknown.next()) {
        *only = names_in_table(&image);
    }

    read_names(&image, bundles)
}

fn read_names(image: &Image, bundles: NamesByBundle) -> Option<Registry> {
    // Names may share their ends, so they could add up to far more than the file.
    let mut bytes_left = image.bytes.len();
    let mut registry = Registry::new();
    for (bundle, names) in bundles {
        let Some(names) = names else { continue };
        registry.insert(bundle, texts(image, names, &mut bytes_left)?.into());
    }
    Some(registry)
}

/// Reads the names, each once, and takes their lengths from `bytes_left`.
fn texts(image: &Image, names: BTreeSet<Name>, bytes_left: &mut usize) -> Option<Vec<Registered>> {
    let mut all = BTreeSet::new();
    for Name { address, is_variable } in names {
        let name = c_string(image.segments.at(address)?, 0)?;
        *bytes_left = bytes_left.checked_sub(name.len())?;
        all.insert(Registered { is_variable, name: name.into() });
    }
    Some(all.into_iter().collect())
}

/// The one bundle that a constructor registers.
fn bundle(image: &Image, calls: &[Call]) -> Option<BundleId> {
    let mut registrations = calls.iter().filter(|call| call.import == b"__hipRegisterFatBinary");
    let wrapper = registrations.next()?.first?;
    if registrations.any(|call| call.first != Some(wrapper)) {
        return None;
    }
    let contents = image.segments.at(wrapper)?;
    if contents.starts_with(SPLIT_WRAPPER) {
        return Some(BundleId::Unit(u32::from_le_bytes(read(contents, 16).ok()?)));
    }
    if !contents.starts_with(WRAPPER) {
        return None;
    }
    let address = image.pointer(wrapper.checked_add(8)?)?;
    Some(BundleId::Offset(image.segments.range(address)?.start))
}

/// Returns the names that the calls register, or `None` if any of them is not a constant.
fn names(calls: &[Call]) -> Option<Vec<Name>> {
    let mut names = Vec::new();
    for call in calls {
        let is_variable = match call.import {
            b"__hipRegisterFunction" => false,
            b"__hipRegisterVar" | b"__hipRegisterManagedVar" => true,
            _ => continue,
        };
        names.push(Name { address: call.fourth?, is_variable });
    }
    Some(names)
}

fn names_in_table(image: &Image) -> Option<BTreeSet<Name>> {
    // Surfaces, textures and declarations have other low bits.
    const KIND_AND_EXTERN: u32 = 0xf;
    const MANAGED: u32 = 1;
    let mut names = BTreeSet::new();
    for entry in offload_table::entries(image, Language::Hip)? {
        if entry.flags & KIND_AND_EXTERN <= MANAGED {
            names.insert(Name {
                address: image.pointer(entry.name_pointer)?,
                is_variable: entry.is_variable,
            });
        }
    }
    Some(names).filter(|names| !names.is_empty())
}

/// The kernels that OpenMP's runtime looks up in the image for a GPU when it loads that.
pub(super) fn openmp_kernels(bytes: &[u8]) -> Option<Vec<Registered>> {
    let mut kernels = kernels_in_table(bytes, Language::OpenMp)?;
    // The table also has entries of no size for what a program requires, and for indirect functions.
    kernels.retain(|kernel| kernel.name.starts_with(b"__omp_offloading_"));
    Some(kernels)
}

pub(super) fn kernels_in_table(bytes: &[u8], language: Language) -> Option<Vec<Registered>> {
    let mut image = Image::new(bytes)?;
    let entries = offload_table::entries(&image, language).filter(|it| !it.is_empty())?;
    let tables =
        Vec::from_iter(offload_table::section_names().filter_map(|name| image.section(name)));
    image.relocate(&tables, b"__tgt_")?;
    let mut names = BTreeSet::new();
    for entry in entries.iter().filter(|entry| !entry.is_variable) {
        names.insert(Name { address: image.pointer(entry.name_pointer)?, is_variable: false });
    }
    let mut bytes_left = bytes.len();
    texts(&image, names, &mut bytes_left)
}

/// How many kernels of HIP a linked file lists although it registers no device code at all.
pub(super) fn count_unlinked_kernels(bytes: &[u8]) -> usize {
    let Some(image) = Image::new(bytes) else { return 0 };
    if image.section(".hipFatBinSegment").is_some() {
        return 0;
    }
    let entries = offload_table::entries(&image, Language::Hip).unwrap_or_default();
    entries.iter().filter(|entry| !entry.is_variable).count()
}
