//! Makes code objects with any layout and any number of handles.

use std::cell::RefCell;

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Recipe {
    /// The private and group size of each child.
    pub children: Vec<(u32, u32)>,
    pub handle_size: usize,
    pub is_bss: bool,
    pub is_local: bool,
    /// Each handle has a GOT entry, and so there is a `.rela.dyn`.
    pub has_got: bool,
    /// A variable stands in a note section right after the metadata.
    pub has_own_note: bool,
    /// Inside `.note`, another note stands before the metadata and after each part of it.
    pub has_notes_among_metadata: bool,
    pub has_comment: bool,
    pub kernels_in_a_note: usize,
    /// A permutation of 0 to 6: the order of the sections that may stand anywhere.
    pub order: Vec<usize>,
    /// Edits each note before it is encoded.
    pub edit: fn(usize, &mut Value),
}

impl Recipe {
    pub fn plain(children: usize) -> Self {
        Self {
            children: vec![(16, 32); children],
            handle_size: 16,
            is_bss: false,
            is_local: false,
            has_got: true,
            has_own_note: false,
            has_notes_among_metadata: false,
            has_comment: false,
            kernels_in_a_note: 1,
            order: (0..7).collect(),
            edit: |_, _| {},
        }
    }

    /// One kernel for each map, whose keys replace or add to the usual ones.
    pub fn with_kernels(mach: u8, kernels: &[Value]) -> Vec<u8> {
        thread_local!(static KERNELS: RefCell<Vec<Value>> = const { RefCell::new(Vec::new()) });
        KERNELS.set(kernels.to_vec());
        let edit = |index: usize, note: &mut Value| {
            let keys = KERNELS.with_borrow(|kernels| kernels[index].as_object().unwrap().clone());
            note["amdhsa.kernels"][0].as_object_mut().unwrap().extend(keys);
        };
        let mut bytes = Self { edit, ..Self::plain(kernels.len()) }.build();
        bytes[48] = mach;
        bytes
    }

    pub fn build(&self) -> Vec<u8> {
        // Contents depend on addresses, but sizes do not.
        let places = self.lay_out(&self.sections(&[]));
        let sections = self.sections(&places);
        let mut file = Vec::new();
        for (section, &(_, address)) in
            sections.iter().zip(&places).filter(|(s, _)| s.kind != NOBITS)
        {
            file.resize(address, 0);
            file.extend(&section.bytes);
        }
        file.resize(file.len().next_multiple_of(8), 0);
        let index = |name: &str| sections.iter().position(|s| s.name == name);
        let span =
            |name: &str| index(name).map(|i| (places[i].1, places[i].1 + sections[i].bytes.len()));
        let table = file.len();
        file.extend([0; 64]);
        let mut name = 1;
        for (section, &(_, address)) in sections.iter().zip(&places) {
            let link = index(section.link).map_or(0, |i| i + 1);
            let (loaded, offset) =
                (if section.flags == 0 { 0 } else { address }, address.min(table));
            let fields =
                [(name, 4), (section.kind, 4), (section.flags, 8), (loaded, 8), (offset, 8)];
            file.extend(pack(&fields));
            let entry_size = if matches!(section.kind, 2 | 4 | 11) { 24 } else { 0 };
            file.extend(pack(&[
                (section.bytes.len(), 8),
                (link, 4),
                (section.info, 4),
                (section.align, 8),
                (entry_size, 8),
            ]));
            name += section.name.len() + 1;
        }
        let loaded_end = span(".symtab").unwrap().0;
        let notes = (span(".note").unwrap().0, span(".note.own").or(span(".note")).unwrap().1);
        let image_end = span(".bss").map_or(loaded_end, |bss| bss.1);
        let mut head = b"\x7fELF\x02\x01\x01\x40\x03\0\0\0\0\0\0\0".to_vec();
        head.extend(pack(&[
            (3, 2),
            (224, 2),
            (1, 4),
            (0, 8),
            (64, 8),
            (table, 8),
            (0x12c, 4),
            (64, 2),
            (56, 2),
            (3, 2),
            (64, 2),
        ]));
        head.extend(pack(&[(sections.len() + 1, 2), (index(".shstrtab").unwrap() + 1, 2)]));
        let dynamic = span(".dynamic").unwrap();
        for (kind, (start, end), memory_end, align) in [
            (1, (0, loaded_end), image_end, 4096),
            (2, dynamic, dynamic.1, 8),
            (4, notes, notes.1, 4),
        ] {
            head.extend(pack(&[
                (kind, 4),
                (7, 4),
                (start, 8),
                (start, 8),
                (start, 8),
                (end - start, 8),
                (memory_end - start, 8),
                (align, 8),
            ]));
        }
        file[..head.len()].copy_from_slice(&head);
        file
    }

    fn lay_out(&self, sections: &[Section]) -> Vec<(&'static str, usize)> {
        let mut next: usize = 64 + 3 * 56;
        let place = |section: &Section| {
            let address = next.next_multiple_of(section.align);
            next = address + section.bytes.len();
            (section.name, address)
        };
        sections.iter().map(place).collect()
    }

    fn notes(&self) -> Vec<u8> {
        let entry = |(i, (private, group)): (usize, &(u32, u32))| {
            json!({".name": format!("k{i}"), ".symbol": format!("k{i}.kd"), ".device_enqueue_symbol": format!("k{i}.runtime.handle"),
                ".private_segment_fixed_size": private, ".group_segment_fixed_size": group, ".kernarg_segment_size": 0,
                ".kernarg_segment_align": 8, ".wavefront_size": 64, ".sgpr_count": 2, ".vgpr_count": 1, ".max_flat_workgroup_size": 64})
        };
        let entries: Vec<Value> = self.children.iter().enumerate().map(entry).collect();
        let other = if self.has_notes_among_metadata { own_note() } else { Vec::new() };
        let mut notes = other.clone();
        for (number, kernels) in entries.chunks(self.kernels_in_a_note).enumerate() {
            let mut document = json!({"amdhsa.version": [1, 2], "amdhsa.target": "amdgcn-amd-amdhsa--gfx900", "amdhsa.kernels": kernels});
            (self.edit)(number, &mut document);
            let contents = rmp_serde::to_vec(&document).unwrap();
            notes.extend(
                [pack(&[(7, 4), (contents.len(), 4), (32, 4)]), b"AMDGPU\0\0".to_vec(), contents]
                    .concat(),
            );
            notes.resize(notes.len().next_multiple_of(4), 0);
            notes.extend(&other);
        }
        notes
    }

    fn sections(&self, places: &[(&str, usize)]) -> Vec<Section> {
        let find = |name: &str| places.iter().position(|place| place.0 == name);
        let at = |name: &str| find(name).map_or(0, |i| places[i].1);
        let count = self.children.len();
        let home = if self.is_bss { ".bss" } else { ".data" };
        let (mut strings, mut locals, mut globals) = (vec![0], vec![0; 24], Vec::new());
        let (mut descriptors, mut relocations) = (Vec::new(), Vec::new());
        let mut define = |name: String, info: usize, section: &str, offset: usize, size: usize| {
            let index = find(section).map_or(0, |i| i + 1);
            let symbol = pack(&[
                (strings.len(), 4),
                (info, 1),
                (0, 1),
                (index, 2),
                (at(section) + offset, 8),
                (size, 8),
            ]);
            strings.extend(name.bytes().chain([0]));
            if info >> 4 == 0 { &mut locals } else { &mut globals }.extend(symbol);
            globals.len() / 24
        };
        for (i, &(private, group)) in self.children.iter().enumerate() {
            define(format!("k{i}"), 0x12, ".text", i * 256, 4);
            define(format!("k{i}.kd"), 0x11, ".rodata", i * 64, 64);
            let (info, offset) = (if self.is_local { 0x01 } else { 0x11 }, i * self.handle_size);
            let symbol =
                define(format!("k{i}.runtime.handle"), info, home, offset, self.handle_size);
            let (kind, symbol, addend) =
                if self.is_local { (13, 0, at(home) + offset) } else { (3, symbol, 0) };
            relocations.extend(pack(&[
                (at(".got") + i * 8, 8),
                (kind, 4),
                (symbol, 4),
                (addend, 8),
            ]));
            let entry = (at(".text") + i * 256).wrapping_sub(at(".rodata") + i * 64);
            descriptors.extend(pack(&[
                (group as usize, 4),
                (private as usize, 4),
                (0, 8),
                (entry, 8),
            ]));
            descriptors.extend([0; 40]);
        }
        let mut tags = vec![(6, at(".dynsym")), (11, 24), (5, at(".dynstr")), (10, strings.len())];
        if self.has_got {
            tags.extend([(7, at(".rela.dyn")), (8, relocations.len()), (9, 24)]);
        }
        let tags = tags
            .into_iter()
            .chain([(0, 0)])
            .flat_map(|(tag, value)| pack(&[(tag, 8), (value, 8)]))
            .collect();
        let section = |name, kind, flags, align, link, bytes| Section {
            name,
            kind,
            flags,
            align,
            link,
            info: 0,
            bytes,
        };
        let first_global = locals.len() / 24;
        let mut groups = [
            vec![
                section(".note", 7, 2, 4, "", self.notes()),
                section(".note.own", 7, 2, 4, "", own_note()),
            ],
            vec![Section {
                info: 1,
                ..section(".dynsym", 11, 2, 8, ".dynstr", [&[0; 24][..], &globals].concat())
            }],
            vec![section(".dynstr", 3, 2, 1, "", strings.clone())],
            vec![section(".rela.dyn", 4, 2, 8, ".dynsym", relocations)],
            vec![section(".rodata", 1, 2, 64, "", descriptors)],
            vec![section(".text", 1, 6, 256, "", [0, 0, 0x81, 0xbf].repeat(count * 64))],
            vec![
                section(".dynamic", 6, 3, 8, ".dynstr", tags),
                section(".got", 1, 3, 8, "", vec![0; count * 8]),
            ],
        ];
        let mut all: Vec<Section> =
            self.order.iter().flat_map(|&i| std::mem::take(&mut groups[i])).collect();
        all.retain(|s| {
            (s.name != ".rela.dyn" || self.has_got) && (s.name != ".note.own" || self.has_own_note)
        });
        all.push(section(
            ".data",
            1,
            3,
            8,
            "",
            vec![if self.is_bss { 7 } else { 0 }; count * self.handle_size],
        ));
        all.push(Section {
            info: first_global,
            ..section(".symtab", 2, 0, 8, ".strtab", [locals, globals].concat())
        });
        all.extend(self.has_comment.then(|| section(".comment", 1, 0, 1, "", vec![b'c'; 80])));
        all.push(section(".strtab", 3, 0, 1, "", strings));
        all.push(section(".shstrtab", 3, 0, 1, "", Vec::new()));
        let names = all.len() - 1;
        all.extend(
            self.is_bss
                .then(|| section(".bss", NOBITS, 3, 8, "", vec![0; count * self.handle_size])),
        );
        all[names].bytes =
            [0].into_iter().chain(all.iter().flat_map(|s| s.name.bytes().chain([0]))).collect();
        all
    }
}

fn own_note() -> Vec<u8> {
    [pack(&[(4, 4), (4, 4), (1, 4)]), b"own\0data".to_vec()].concat()
}

const NOBITS: usize = 8;

struct Section {
    name: &'static str,
    kind: usize,
    flags: usize,
    align: usize,
    link: &'static str,
    info: usize,
    bytes: Vec<u8>,
}

/// Values with their widths, little-endian.
fn pack(fields: &[(usize, usize)]) -> Vec<u8> {
    fields.iter().flat_map(|&(value, width)| value.to_le_bytes().into_iter().take(width)).collect()
}
