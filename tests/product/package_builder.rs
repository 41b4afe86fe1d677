//! Writes packages, Windows files and kpack archives from their layouts, without kdbind's code.

use std::io::Write;

use serde_json::json;

use crate::container_builder::{host, padded, set};

pub type Members<'m> = &'m [(&'m str, &'m [u8])];

pub const STORED: usize = 0;
pub const DEFLATED: usize = 8;

fn record(fields: &[(usize, usize)]) -> Vec<u8> {
    fields.iter().flat_map(|&(width, number)| number.to_le_bytes()[..width].to_vec()).collect()
}

pub fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

pub fn xz(plain: &[u8]) -> Vec<u8> {
    liblzma::encode_all(plain, 0).unwrap()
}

pub fn zstd(plain: &[u8]) -> Vec<u8> {
    zstd::encode_all(plain, 1).unwrap()
}

pub fn zip(method: usize, members: Members) -> Vec<u8> {
    let (mut bytes, mut directory) = (Vec::new(), Vec::new());
    for (name, plain) in members {
        let packed = gzip(plain);
        let (data, trailer) = packed[10..].split_at(packed.len() - 18);
        let data = if method == DEFLATED { data } else { plain };
        let sizes = record(&[(4, data.len()), (4, plain.len()), (2, name.len()), (2, 0)]);
        let common =
            [&record(&[(2, 20), (2, 0), (2, method), (4, 0)]), &trailer[..4], &sizes].concat();
        let rest = record(&[(6, 0), (4, 0), (4, bytes.len())]);
        directory.extend([b"PK\x01\x02\x14\x03", &common[..], &rest, name.as_bytes()].concat());
        bytes.extend([b"PK\x03\x04", &common[..], name.as_bytes(), data].concat());
    }
    let count = members.len();
    let end =
        record(&[(4, 0), (2, count), (2, count), (4, directory.len()), (4, bytes.len()), (2, 0)]);
    [&bytes[..], &directory, b"PK\x05\x06", &end].concat()
}

/// Names are written as they are, also with `..` in them.
pub fn tar_member(name: &str, kind: u8, size: usize) -> Vec<u8> {
    let mut header = tar::Header::new_ustar();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(tar::EntryType::new(kind));
    header.set_size(size as u64);
    header.set_cksum();
    header.as_bytes().to_vec()
}

pub fn tar(members: Members) -> Vec<u8> {
    let member = |(name, plain): &(&str, &[u8])| {
        [tar_member(name, b'0', plain.len()), padded(plain, 512)].concat()
    };
    members.iter().flat_map(member).chain([0; 1024]).collect()
}

pub fn deb(members: Members) -> Vec<u8> {
    let parts = [
        ("debian-binary", b"2.0\n".to_vec()),
        ("control.tar.xz", xz(&tar(&[("control", b"Package: k\n")]))),
        ("data.tar.xz", xz(&tar(members))),
    ];
    let member = |(name, data): &(&str, Vec<u8>)| {
        let header = format!("{name:16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", 0, 0, 0, 644, data.len());
        padded(&[header.as_bytes(), data].concat(), 2)
    };
    b"!<arch>\n".iter().copied().chain(parts.iter().flat_map(member)).collect()
}

/// One package of each kind.
pub fn each_package(members: Members) -> Vec<Vec<u8>> {
    let tar = tar(members);
    vec![
        zip(STORED, members),
        zip(DEFLATED, members),
        gzip(&tar),
        xz(&tar),
        zstd(&tar),
        deb(members),
        tar,
    ]
}

/// An x86-64 DLL. Each section is padded with bytes that belong to no bundle.
pub fn dll(sections: Members) -> Vec<u8> {
    image(sections, &[])
}

/// A DLL with some data, which imports nothing by name from each of these others.
pub fn dll_with_imports(data: &[u8], libraries: &[&str]) -> Vec<u8> {
    const FIRST_ADDRESS: usize = 1024 << 4;
    let table_size = 20 * (libraries.len() + 1);
    let mut table = Vec::new();
    let mut names = Vec::new();
    for library in libraries {
        let (no_thunks, name) = (table_size - 20, table_size + names.len());
        table.extend(record(&[
            (8, 0),
            (4, 0),
            (4, FIRST_ADDRESS + name),
            (4, FIRST_ADDRESS + no_thunks),
        ]));
        names.extend(format!("{library}\0").bytes());
    }
    let imports = [table, vec![0; 20], names].concat();
    let directories = record(&[(8, 0), (4, FIRST_ADDRESS), (4, table_size)]);
    image(&[(".idata", &imports), (".rdata", data)], &directories)
}

fn image(sections: Members, directories: &[u8]) -> Vec<u8> {
    let mut bytes = padded(b"MZ", 64);
    set(&mut bytes, 60, 4, 64);
    bytes.extend(b"PE\0\0");
    bytes.extend(record(&[
        (2, 0x8664),
        (2, sections.len()),
        (8, 0),
        (4, 0),
        (2, 112 + directories.len()),
        (2, 0x2022),
    ]));
    bytes.extend(padded(&record(&[(2, 0x20b)]), 108));
    bytes.extend(record(&[(4, directories.len() / 8)]));
    bytes.extend(directories);
    let mut body = Vec::new();
    for (name, plain) in sections {
        let (at, size) = (1024 + body.len(), plain.len().next_multiple_of(512));
        bytes.extend(padded(&name.as_bytes()[..name.len().min(8)], 8));
        bytes.extend(record(&[
            (4, plain.len()),
            (4, at << 4),
            (4, size),
            (4, at),
            (8, 0),
            (4, 0),
            (4, 0x40),
        ]));
        body.extend(plain.iter().chain([0xcc].repeat(size - plain.len()).iter()));
    }
    [padded(&bytes, 1024), body].concat()
}

/// An x86-64 COFF object with one section, whose name is in the string table.
pub fn coff(name: &str, plain: &[u8]) -> Vec<u8> {
    let header = record(&[(2, 0x8664), (2, 1), (4, 0), (4, 60 + plain.len()), (4, 0), (4, 0)]);
    let section = record(&[(8, 0), (4, plain.len()), (4, 60), (8, 0), (4, 0), (4, 0x40)]);
    let names = [&record(&[(4, 5 + name.len())]), name.as_bytes(), b"\0"].concat();
    [&header[..], b"/4\0\0\0\0\0\0", &section, plain, &names].concat()
}

/// An archive for one target, with each unit's code object.
pub fn kpack(target: &str, is_compressed: bool, units: Members) -> Vec<u8> {
    let mut bytes = padded(b"KPAK\x01", 64);
    let (mut toc, mut blobs) = (json!({}), Vec::new());
    bytes.extend(record(&[(4, units.len())]));
    for (ordinal, (unit, plain)) in units.iter().enumerate() {
        let data = if is_compressed { zstd(plain) } else { plain.to_vec() };
        bytes.extend(record(&[(4, data.len())]));
        blobs.push(json!({"offset": bytes.len(), "size": data.len()}));
        bytes.extend(data);
        toc[unit][target] = json!({"ordinal": ordinal, "original_size": plain.len()});
    }
    let mut table =
        json!({"toc": toc, "gfx_arches": [target], "compression_scheme": "none", "blobs": blobs});
    if is_compressed {
        (table["compression_scheme"], table["zstd_offset"]) = (json!("zstd-per-kernel"), json!(64));
    }
    let end = bytes.len();
    set(&mut bytes, 8, 8, end);
    [bytes, rmp_serde::to_vec(&table).unwrap()].concat()
}

/// A library whose units are `<name>#0` and on.
pub fn split_library(name: &str, units: usize, paths: &[&str]) -> Vec<u8> {
    let reference = rmp_serde::to_vec(&json!({"kernel_name": name, "kpack_search_paths": paths}));
    let wrapper = |unit| [&b"HIPK\x01\0\0\0"[..], &record(&[(8, 0), (8, unit)])].concat();
    let wrappers = Vec::from_iter((0..units).flat_map(wrapper));
    host(&[(".rocm_kpack_ref", &reference.unwrap()), (".hipFatBinSegment", &wrappers)])
}
