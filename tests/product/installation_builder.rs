//! Writes Tensile's indexes, AOTriton's stores and RPM packages from their layouts, without kdbind's code.

use std::io::Write;

use serde_json::{Value, json};

use crate::container_builder::padded;
use crate::object_builder::Recipe;
use crate::package_builder::{Members, xz};

/// A code object for gfx900 or gfx906 with kernels of these names.
pub fn kernels(gpu: &str, names: &[&str]) -> Vec<u8> {
    let mach = if gpu == "gfx900" { 0x2c } else { 0x2f };
    let object = Recipe::with_kernels(
        mach,
        &Vec::from_iter(names.iter().map(|name| json!({".name": name}))),
    );
    kdbind::patch(&object, &Default::default()).unwrap().bytes.unwrap_or(object)
}

/// The keys come in the order given.
pub fn index_of(entries: &[(&str, Value)]) -> Vec<u8> {
    let mut bytes = vec![0x80 + entries.len() as u8];
    for (key, value) in entries {
        bytes.extend(rmp_serde::to_vec(key).unwrap());
        bytes.extend(rmp_serde::to_vec(value).unwrap());
    }
    bytes
}

pub fn root_index(parts: &[&str]) -> Vec<u8> {
    let row = |part: &&str| json!({"library": {"type": "Placeholder", "value": part}, "predicate": {"type": "Processor", "value": "x"}});
    let rows = Vec::from_iter(parts.iter().map(row));
    index_of(&[("solutions", json!([])), ("library", json!({"type": "Hardware", "rows": rows}))])
}

pub fn part_index(solutions: Value) -> Vec<u8> {
    index_of(&[("solutions", solutions), ("library", json!({"type": "Single", "index": 0.5}))])
}

pub fn zlib(plain: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

pub fn bzip2(plain: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

pub fn lzma(preset: u32, plain: &[u8]) -> Vec<u8> {
    let options = liblzma::stream::LzmaOptions::new_preset(preset).unwrap();
    let stream = liblzma::stream::Stream::new_lzma_encoder(&options).unwrap();
    let mut encoder = liblzma::write::XzEncoder::new_stream(Vec::new(), stream);
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

fn words(numbers: &[usize]) -> Vec<u8> {
    numbers.iter().flat_map(|&number| (number as u32).to_le_bytes()).collect()
}

/// The inflated contents of an AOTriton store, and the size of their directory.
pub fn aks2_contents(variants: Members) -> (Vec<u8>, usize) {
    let mut directory = Vec::new();
    let mut objects = Vec::new();
    for (name, object) in variants {
        directory.extend(words(&[0, 256, objects.len(), object.len(), name.len() + 1]));
        directory.extend(format!("{name}\0").bytes());
        objects.extend(*object);
    }
    ([&directory[..], &objects].concat(), directory.len())
}

pub fn aks2_of(contents: &[u8], count: usize, directory_size: usize) -> Vec<u8> {
    [&b"AKS2"[..], &words(&[contents.len(), count, directory_size]), &xz(contents)].concat()
}

pub fn aks2(variants: Members) -> Vec<u8> {
    let (contents, directory_size) = aks2_contents(variants);
    aks2_of(&contents, variants.len(), directory_size)
}

pub fn cpio(members: Members) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (inode, (name, contents)) in members.iter().chain(&[("TRAILER!!!", &[][..])]).enumerate() {
        let fields = [inode, 0o100_644, 0, 0, 1, 0, contents.len(), 0, 0, 0, 0, name.len() + 1, 0];
        let header = format!("070701{}{name}\0", fields.map(|it| format!("{it:08x}")).concat());
        bytes.extend(padded(header.as_bytes(), 4));
        bytes.extend(padded(contents, 4));
    }
    bytes
}

/// Its two headers have 3 bytes of data each, so that only the first is padded.
pub fn rpm(payload: &[u8]) -> Vec<u8> {
    let header = b"\x8e\xad\xe8\x01\0\0\0\0\0\0\0\0\0\0\0\x03abc";
    [&padded(b"\xed\xab\xee\xdb", 96)[..], &padded(header, 8), header, payload].concat()
}
