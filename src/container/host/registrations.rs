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

/// "FPIH" and version 1, before the pointer.
pub(super) const WRAPPER: &[u8] = b"FPIH\x01\0\0\0";

/// A section with a table of names, whose fields are at these offsets.
struct Table {
    section: &'static str,
    entry_size: usize,
    /// Of a u16 that is 4 for HIP.
    kind: Option<usize>,
    flags: usize,
    name: u64,
    /// Of a u64 that is 0 for a kernel.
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
    // Up to clang 19.
    Table {
        section: "hip_offloading_entries",
        entry_size: 32,
        kind: None,
        flags: 24,
        name: 8,
        size: 16,
    },
];

/// The address of a name, and whether it is a variable's.
type Name = (u64, bool);

pub(super) fn find(bytes: &[u8]) -> Option<Registry> {
    let mut image = Image::new(bytes)?;
    let (wrappers, constructors) =
        (image.section(".hipFatBinSegment")?, image.section(".init_array")?);
    let mut wanted = vec![wrappers, constructors.clone()];
    wanted.extend(TABLES.iter().filter_map(|table| image.section(table.section)));
    image.relocate(&wanted, b"__hipRegister")?;

    let (mut tracer, mut bundles) =
        (Tracer::new(&image), HashMap::<_, Option<BTreeSet<Name>>>::new());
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

    // Names may share their ends, so they could add up to far more than the file.
    let mut size_limit = bytes.len();
    let mut registry = Registry::new();
    for (bundle, names) in bundles.into_iter().filter_map(|(bundle, names)| Some((bundle, names?)))
    {
        let mut all = BTreeSet::new();
        for (address, is_variable) in names {
            let name = c_string(image.at(address)?, 0)?;
            size_limit = size_limit.checked_sub(name.len())?;
            all.insert(Registered { is_variable, name: name.into() });
        }
        registry.insert(bundle, all.into_iter().collect());
    }
    Some(registry)
}

/// The file offset of the one bundle that a constructor registers.
fn bundle(image: &Image, calls: &[Call]) -> Option<usize> {
    let mut wrappers = calls.iter().filter(|call| call.import == b"__hipRegisterFatBinary");
    let wrapper =
        wrappers.next()?.first.filter(|&first| wrappers.all(|call| call.first == Some(first)))?;
    image.at(wrapper).filter(|bytes| bytes.starts_with(WRAPPER))?;
    Some(image.range(image.pointer(wrapper.checked_add(8)?)?)?.start)
}

/// `None` if any is no constant.
fn names(calls: &[Call]) -> Option<Vec<Name>> {
    let name = |call: &Call| match call.import {
        b"__hipRegisterFunction" => Some(call.fourth.map(|name| (name, false))),
        b"__hipRegisterVar" | b"__hipRegisterManagedVar" => {
            Some(call.fourth.map(|name| (name, true)))
        }
        _ => None,
    };
    calls.iter().filter_map(name).collect()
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
                names.insert((image.pointer(address.checked_add(self.name)?)?, is_variable));
            }
        }
        Some(names).filter(|names| !names.is_empty())
    }
}
