//! Writes and reads containers from their layouts alone, without kdbind's code.

use std::io::{Read, Write};
use std::ops::Range;

use md5::{Digest, Md5};

pub const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
pub const TRIPLE: &str = "amdgcn-amd-amdhsa";
/// Where `host` puts its first section.
pub const SECTION_START: usize = 4096;

/// A little-endian number of `width` bytes.
pub fn get(bytes: &[u8], at: usize, width: usize) -> usize {
    bytes[at..at + width].iter().rfold(0, |number, &byte| number << 8 | usize::from(byte))
}

pub fn set(bytes: &mut [u8], at: usize, width: usize, number: usize) {
    bytes[at..at + width].copy_from_slice(&number.to_le_bytes()[..width]);
}

/// A copy with one field changed.
pub fn with(bytes: &[u8], at: usize, width: usize, number: usize) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    set(&mut bytes, at, width, number);
    bytes
}

pub fn padded(bytes: &[u8], align: usize) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes.resize(bytes.len().next_multiple_of(align), 0);
    bytes
}

pub fn find(bytes: &[u8], part: &[u8]) -> usize {
    memchr::memmem::find(bytes, part).expect("the part is there")
}

fn push(bytes: &mut Vec<u8>, numbers: &[usize]) {
    bytes.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
}

/// The host's empty entry comes first. An id that starts with `gfx` gets HIP's kind and triple.
pub fn bundle(align: usize, entries: &[(&str, &[u8])]) -> Vec<u8> {
    let entries =
        || [("host-x86_64-unknown-linux-gnu", &[][..])].into_iter().chain(entries.to_vec());
    let mut bytes = BUNDLE_MAGIC.to_vec();
    push(&mut bytes, &[entries().count()]);
    let mut records = Vec::new();
    for (id, contents) in entries() {
        let id = if id.starts_with("gfx") { format!("hipv4-{TRIPLE}--{id}") } else { id.into() };
        records.push(bytes.len());
        push(&mut bytes, &[0, contents.len(), id.len()]);
        bytes.extend(id.bytes());
    }
    for (record, (_, contents)) in records.into_iter().zip(entries()) {
        let offset = bytes.len().next_multiple_of(align);
        bytes.resize(offset, 0);
        set(&mut bytes, record, 8, offset);
        bytes.extend(contents);
    }
    bytes
}

/// Where each entry after the host's has its offset, size and id length.
pub fn bundle_records(bundle: &[u8]) -> Vec<usize> {
    assert!(bundle.starts_with(BUNDLE_MAGIC));
    let (count, mut record) = (get(bundle, 24, 8), 32);
    let mut records = Vec::new();
    for _ in 1..count {
        record += 24 + get(bundle, record + 16, 8);
        records.push(record);
    }
    records
}

pub fn bundle_ranges(bundle: &[u8]) -> Vec<Range<usize>> {
    bundle_records(bundle).into_iter().map(|record| range_at(bundle, record)).collect()
}

pub fn bundle_entries(bundle: &[u8]) -> Vec<&[u8]> {
    bundle_ranges(bundle).into_iter().map(|range| &bundle[range]).collect()
}

fn range_at(bytes: &[u8], record: usize) -> Range<usize> {
    get(bytes, record, 8)..get(bytes, record, 8) + get(bytes, record + 8, 8)
}

/// A method, with its level.
#[derive(Clone, Copy, Debug)]
pub enum Method {
    Zlib(u32),
    Zstd(i32),
}

/// Each version of a compressed bundle with each method.
pub fn compressed_kinds() -> impl Iterator<Item = (usize, Method)> {
    (1..=3).flat_map(|version| [(version, Method::Zlib(6)), (version, Method::Zstd(3))])
}

/// The width of the sizes in a compressed bundle's header, and where the plain size is.
pub fn plain_size_field(version: usize) -> (usize, usize) {
    [(4, 8), (4, 12), (8, 16)][version - 1]
}

pub fn compressed(version: usize, method: Method, plain: &[u8]) -> Vec<u8> {
    let (width, plain_at) = plain_size_field(version);
    let mut bytes = vec![b'C', b'C', b'O', b'B', version as u8, 0, 0, 0];
    bytes.resize(plain_at + width, 0);
    bytes.extend(&Md5::digest(plain)[..8]);
    match method {
        Method::Zlib(level) => {
            let mut encoder =
                flate2::write::ZlibEncoder::new(bytes, flate2::Compression::new(level));
            encoder.write_all(plain).unwrap();
            bytes = encoder.finish().unwrap();
        }
        Method::Zstd(level) => {
            bytes[6] = 1;
            bytes.extend(zstd::bulk::compress(plain, level).unwrap());
        }
    }
    let total = bytes.len();
    set(&mut bytes, 8, width, total);
    set(&mut bytes, plain_at, width, plain.len());
    bytes
}

/// The contents of a compressed bundle, whose sizes and hash must be right.
#[track_caller]
pub fn inflated(bytes: &[u8]) -> Vec<u8> {
    let version = get(bytes, 4, 2);
    let (width, plain_at) = plain_size_field(version);
    let (hash, data) = bytes[plain_at + width..].split_at(8);
    let mut plain = Vec::new();
    match get(bytes, 6, 2) {
        0 => drop(flate2::read::ZlibDecoder::new(data).read_to_end(&mut plain).unwrap()),
        _ => plain = zstd::decode_all(data).unwrap(),
    }
    assert!(version == 1 || get(bytes, 8, width) == bytes.len(), "the total size is wrong");
    assert_eq!(get(bytes, plain_at, width), plain.len());
    assert_eq!(hash, &Md5::digest(&plain)[..8]);
    plain
}

/// Each image has a triple, an arch and its bytes. Version 1 holds one.
pub fn offload_binary(version: usize, images: &[(&str, &str, &[u8])]) -> Vec<u8> {
    let mut bytes = vec![0x10, 0xff, 0x10, 0xad, version as u8, 0, 0, 0];
    push(&mut bytes, &[0, 32, if version == 1 { 40 } else { images.len() }]);
    bytes.resize(32 + 40 * images.len(), 0);
    for (entry, (triple, arch, _)) in (32..).step_by(40).zip(images) {
        let mut table = Vec::new();
        for (key, value) in [("triple", triple), ("arch", arch)] {
            let fields = [bytes.len(), bytes.len() + key.len() + 1, value.len()];
            push(&mut table, &fields[..version + 1]);
            bytes.extend(format!("{key}\0{value}\0").bytes());
        }
        bytes = padded(&bytes, 8);
        let table_at = bytes.len();
        set(&mut bytes, entry + 8, 8, table_at);
        set(&mut bytes, entry + 16, 8, 2);
        bytes.extend(table);
    }
    for (entry, (_, _, image)) in (32..).step_by(40).zip(images) {
        let offset = bytes.len();
        set(&mut bytes, entry + 24, 8, offset);
        set(&mut bytes, entry + 32, 8, image.len());
        bytes.extend(padded(image, 8));
    }
    with(&bytes, 8, 8, bytes.len())
}

/// Each member has a name, of any length, and its bytes. The index gives each member one symbol.
pub fn archive(members: &[(&str, &[u8])]) -> Vec<u8> {
    let member = |name: &str, contents: &[u8]| {
        let header =
            format!("{name:16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", 0, 0, 0, 644, contents.len());
        [header.as_bytes(), contents, &b"\n"[..contents.len() % 2]].concat()
    };
    let (mut names, mut symbols, mut body, mut offsets) = (vec![], vec![], vec![], vec![]);
    for (index, (name, contents)) in members.iter().enumerate() {
        offsets.push(body.len());
        body.extend(member(&format!("/{}", names.len()), contents));
        names.extend(format!("{name}/\n").bytes());
        symbols.extend(format!("symbol{index}\0").bytes());
    }
    let names = member("//", &names);
    let index_size = 4 + 4 * members.len() + symbols.len();
    let start = 8 + 60 + index_size.next_multiple_of(2) + names.len();
    let numbers = [members.len()].into_iter().chain(offsets.iter().map(|offset| start + offset));
    let index: Vec<u8> = numbers.flat_map(|n| (n as u32).to_be_bytes()).chain(symbols).collect();
    [b"!<arch>\n".to_vec(), member("/", &index), names, body].concat()
}

/// An x86-64 shared library with these sections, each of which has code right after it.
pub fn host(sections: &[(&str, &[u8])]) -> Vec<u8> {
    let mut bytes = padded(b"\x7fELF\x02\x01\x01", SECTION_START);
    let (mut names, mut table) = (b"\0.shstrtab\0".to_vec(), vec![0; 64]);
    let mut add = |bytes: &mut Vec<u8>, name: usize, kind: usize, contents: &[u8]| {
        push(&mut table, &[name | kind << 32, 0, 0, bytes.len(), contents.len(), 0, 1, 0]);
        bytes.extend(contents);
    };
    for (name, contents) in sections {
        for (name, contents) in [(*name, *contents), (".text", &[0xc3; 64])] {
            add(&mut bytes, names.len(), 1, contents);
            names.extend(format!("{name}\0").bytes());
        }
    }
    add(&mut bytes, 1, 3, &names);
    bytes = padded(&bytes, 8);
    let (at, count) = (bytes.len(), table.len() / 64);
    for (at, width, number) in [
        (16, 2, 3),
        (18, 2, 62),
        (20, 4, 1),
        (40, 8, at),
        (52, 2, 64),
        (58, 2, 64),
        (60, 2, count),
        (62, 2, count - 1),
    ] {
        set(&mut bytes, at, width, number);
    }
    [bytes, table].concat()
}

pub fn fat_binary(section: &[u8]) -> Vec<u8> {
    host(&[(".hip_fatbin", section)])
}
