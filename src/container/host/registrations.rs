//! What a host library or program registers with HIP, which needs none of its symbols.
//!
//! Each source file has a constructor. It passes a *wrapper*, which points at its bundle, to
//! `__hipRegisterFatBinary`, and then each device name as the fourth argument of another call. With
//! `-fgpu-rdc`, clang's new driver has one constructor, which takes the names from a table instead.
//! Whatever does not look exactly like one of the two stays unknown.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::image::Image;
use super::x86::{Call, Tracer};
use crate::bytes::fields::c_string;
use crate::container::entries::read;
use crate::container::surroundings::{Registered, Registry};

/// A wrapper starts with "FPIH" and version 1. The pointer to its bundle follows.
pub(super) const WRAPPER: &[u8] = b"FPIH\x01\0\0\0";

/// A section with a table of names, whose fields are at these offsets.
struct Table {
    section: &'static str,
    entry_size: usize,
    /// The offset of a u16 that is 4 for HIP.
    kind: Option<usize>,
    flags: usize,
    name: u64,
    /// The offset of a u64 that is 0 for a kernel.
    size: usize,
}

const TABLES: [Table; 2] = [
    Table {
        section: "llvm_offload_entries",
        entry_size: 56,
        kind: Some(10),
        flags: 12,
        name: 24,
        size: 32,
    },
    // clang writes this table up to version 19.
    Table {
        section: "hip_offloading_entries",
        entry_size: 32,
        kind: None,
        flags: 24,
        name: 8,
        size: 16,
    },
];

/// A registered name whose text has not been read yet.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Name {
    address: u64,
    is_variable: bool,
}

/// The names for each bundle, by its file offset. They are `None` where they are unknown.
type NamesByBundle = HashMap<usize, Option<BTreeSet<Name>>>;

pub(super) fn find(bytes: &[u8]) -> Option<Registry> {
    let mut image = Image::new(bytes)?;
    let wrappers = image.section(".hipFatBinSegment")?;
    let constructors = image.section(".init_array")?;
    let mut wanted = vec![wrappers, constructors.clone()];
    wanted.extend(TABLES.iter().filter_map(|table| image.section(table.section)));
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
        *only = TABLES.iter().find_map(|table| table.names(&image));
    }

    read_names(&image, bundles)
}

fn read_names(image: &Image, bundles: NamesByBundle) -> Option<Registry> {
    // Names may share their ends, so they could add up to far more than the file.
    let mut bytes_left = image.bytes.len();
    let mut registry = Registry::new();
    for (bundle, names) in bundles {
        let Some(names) = names else { continue };
        let mut all = BTreeSet::new();
        for Name { address, is_variable } in names {
            let name = c_string(image.at(address)?, 0)?;
            bytes_left = bytes_left.checked_sub(name.len())?;
            all.insert(Registered { is_variable, name: name.into() });
        }
        registry.insert(bundle, all.into_iter().collect());
    }
    Some(registry)
}

/// The file offset of the one bundle that a constructor registers.
fn bundle(image: &Image, calls: &[Call]) -> Option<usize> {
    let mut registrations = calls.iter().filter(|call| call.import == b"__hipRegisterFatBinary");
    let wrapper = registrations.next()?.first?;
    if registrations.any(|call| call.first != Some(wrapper)) {
        return None;
    }
    if !image.at(wrapper)?.starts_with(WRAPPER) {
        return None;
    }
    let address = image.pointer(wrapper.checked_add(8)?)?;
    Some(image.range(address)?.start)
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

impl Table {
    fn names(&self, image: &Image) -> Option<BTreeSet<Name>> {
        // Surfaces, textures and declarations have other low bits.
        const KIND_AND_EXTERN: u32 = 0xf;
        const MANAGED: u32 = 1;
        let mut names = BTreeSet::new();
        for address in image.section(self.section)?.step_by(self.entry_size) {
            let entry = image.at(address)?.get(..self.entry_size)?;
            let is_hip = self.kind.is_none_or(|at| read(entry, at).ok() == Some([4, 0]));
            let flags = u32::from_le_bytes(read(entry, self.flags).ok()?);
            if is_hip && flags & KIND_AND_EXTERN <= MANAGED {
                let is_variable = read(entry, self.size).ok()? != [0; 8];
                let name = image.pointer(address.checked_add(self.name)?)?;
                names.insert(Name { address: name, is_variable });
            }
        }
        Some(names).filter(|names| !names.is_empty())
    }
}
