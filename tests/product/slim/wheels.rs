//! Wheels, which `slim` and `patch` rewrite with one writer.

use base64::Engine;
use sha2::{Digest, Sha256};

use super::*;

const RECORD: &str = "p-1.dist-info/RECORD";

pub fn line_of_record(path: &str, contents: &[u8]) -> String {
    let hash = base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(Sha256::digest(contents));
    format!("\"{path}\",sha256={hash},{}\r\n", contents.len())
}

fn wheel(method: usize, members: Members) -> Vec<u8> {
    let record = String::from_iter(members.iter().map(|(path, it)| line_of_record(path, it)));
    let record = record + RECORD + ",,\r\n";
    zip(method, &[members, &[(RECORD, record.as_bytes())]].concat())
}

/// The members in their order. Their checksums must be right, and `RECORD` must list just them.
fn unpacked(wheel: &[u8]) -> Vec<(String, Vec<u8>)> {
    let archive = rawzip::ZipArchive::from_slice(wheel).unwrap();
    let mut members = Vec::new();
    for record in archive.entries().map(Result::unwrap) {
        let entry = archive.get_entry(record.wayfinder()).unwrap();
        let reader: Box<dyn std::io::Read> = match record.compression_method() {
            rawzip::CompressionMethod::STORE => Box::new(entry.data()),
            _ => Box::new(flate2::read::DeflateDecoder::new(entry.data())),
        };
        let mut contents = Vec::new();
        std::io::copy(&mut entry.verifying_reader(reader), &mut contents).unwrap();
        members.push((String::from_utf8(record.file_path().as_bytes().into()).unwrap(), contents));
    }
    let (_, record) = members.pop().unwrap();
    let lines = String::from_iter(members.iter().map(|(path, it)| line_of_record(path, it)));
    assert_eq!(String::from_utf8(record).unwrap(), lines + RECORD + ",,\r\n");
    members
}

#[test]
fn a_wheel_keeps_its_other_members_and_gets_a_right_record() {
    let scratch = Scratch::new();
    let library = hosts::linked(&scratch, "", "-shared -fPIC");
    report(&scratch, "host --target gfx900 -o alone");
    let windows = dll(&[(".hip_fat", &two_gpus())]);
    let members: Members = &[
        ("p/z.py", b"x = 1"),
        ("p/a,b.so", &library),
        ("p/empty", b""),
        ("p/w.dll", &windows),
        ("p/gfx906.kpack", &kpack("gfx906", true, &[("a#0", &object(0x52f))])),
    ];
    for method in [0, DEFLATED] {
        scratch.write("p.whl", wheel(method, members));
        let report = report(&scratch, "p.whl --target gfx900 -o out.whl");
        let actions =
            report["files"][0]["members"].as_array().unwrap().iter().map(|it| &it["action"]);
        assert_eq!(Vec::from_iter(actions), ["slimmed", "left", "removed"]);

        let mut want =
            Vec::from_iter(members[..4].iter().map(|(path, it)| (path.to_string(), it.to_vec())));
        want[1].1 = scratch.read("alone");
        assert!(unpacked(&scratch.read("out.whl")) == want);
        scratch.kdbind("slim out.whl --target gfx900 -o again.whl").exits(0).prints("p/w.dll");
        assert!(scratch.read("again.whl") == scratch.read("out.whl"));
    }
}

#[test]
fn patch_binds_inside_a_wheel() {
    let scratch = Scratch::with(&["enqueue.hsaco"]);
    scratch.kdbind("patch enqueue.hsaco -o bound").exits(0);
    for method in [0, DEFLATED] {
        scratch.write(
            "p.whl",
            wheel(method, &[("p/a.py", b"x"), ("p/k.hsaco", &sample("enqueue.hsaco"))]),
        );
        scratch.kdbind("patch p.whl -o out.whl").exits(0).prints("bound 3 handles");
        assert!(unpacked(&scratch.read("out.whl"))[1].1 == scratch.read("bound"));
        scratch.kdbind("verify out.whl --against p.whl").exits(0);
    }
}

#[test]
fn more_members_than_16_bits_count_are_all_kept() {
    let scratch = Scratch::new();
    let names = Vec::from_iter((0..66_000).map(|number| number.to_string()));
    let bundles = two_gpus();
    let mut members = Vec::from_iter(names.iter().map(|name| (&**name, &b""[..])));
    members.push(("k", &bundles));
    scratch.write("p.zip", zip(0, &members));
    report(&scratch, "p.zip --compress --in-place");
    assert_eq!(
        rawzip::ZipArchive::from_slice(scratch.read("p.zip")).unwrap().entries_hint(),
        66_001
    );
}

#[test]
fn a_signed_wheel_and_another_package_are_refused() {
    let scratch = Scratch::new();
    scratch.write("p.whl", wheel(0, &[("k", &two_gpus()), ("p-1.dist-info/RECORD.jws", b"{}")]));
    scratch.write("p.tar", tar(&[("k", &two_gpus())]));
    scratch.kdbind("slim p.whl --compress -o out").exits(1).complains("signed");
    scratch.kdbind("slim p.tar --compress -o out").exits(1).complains("only wheels");
}
