use super::*;

fn library() -> Vec<u8> {
    fat_binary(&compressed(3, Method::Zstd(3), &bundle_of(&none())))
}

#[test]
fn each_package_gives_its_members_code_by_path() {
    let members =
        [("README", &b"text"[..]), ("empty", b""), ("./lib/a.so", &library()), ("k.co", &none())];
    for package in each_package(&members) {
        assert_eq!(places(&package), ["(lib/a.so):bundle 1:gfx900", "(k.co)"]);
        assert_clean(&package);
    }
}

#[test]
fn a_fault_in_a_package_is_found() {
    for package in each_package(&[("k.co", &enqueue())]) {
        assert_eq!(rules(&package), ["handle-unbound"; 3]);
    }
}

#[test]
fn a_compressed_file_is_read_as_the_file() {
    let (plain, tape_block) = (library(), 10240);
    let (first, second) = plain.split_at(1000);
    for compress in [gzip, xz, zstd] {
        assert_eq!(places(&compress(&plain)), [":bundle 1:gfx900"]);
        assert_eq!(places(&[compress(first), compress(second)].concat()), [":bundle 1:gfx900"]);
    }
    assert_clean(&padded(&gzip(&plain), tape_block));
}

#[test]
fn packages_nest() {
    let conda = zip(
        STORED,
        &[("pkg.tar.zst", &zstd(&tar(&[("lib/a.a", &archive(&[("k.o", &library())]))])))],
    );
    for package in each_package(&[("x.conda", &conda)]) {
        assert_eq!(places(&package), ["(x.conda)(pkg.tar.zst)(lib/a.a)(k.o):bundle 1:gfx900"]);
    }
}

#[test]
fn each_member_must_have_an_expected_target() {
    for package in each_package(&[("a.so", &library()), ("b.co", &sample("xnack.hsaco"))]) {
        let lacking = findings(&package, &["gfx900"]);
        assert_eq!(lacking, [("(b.co)".into(), "target-missing")]);
    }
}

#[test]
fn no_truncation_of_a_package_is_clean() {
    for (kind, package) in each_package(&[("a", &none()), ("b", &none())]).iter().enumerate() {
        // One of a tar archive's two end marks is enough.
        let end = package.len() - if package.ends_with(&[0; 1024]) { 1024 } else { 1 };
        for len in (512..end).step_by(37).chain([512, end - 1]) {
            let report = kdbind::verify(&package[..len], &Default::default());
            assert!(report.unwrap().has_errors(), "kind {kind}, {len} bytes");
        }
    }
}

#[test]
fn a_package_that_cannot_be_read_says_why() {
    let wheel = zip(DEFLATED, &[("k.co", &none())]);
    let directory = find(&wheel, b"PK\x01\x02");
    assert_damaged_package(&wheel[..wheel.len() - 30], "truncated");
    assert_unread(&with(&wheel, directory + 8, 2, 1), "member 'k.co' is encrypted");
    assert_unread(&with(&wheel, directory + 10, 2, 98), "compression method");
    assert_damaged_package(&with(&wheel, directory + 16, 4, 7), "checksum");
    assert_damaged_package(&[tar_member("k.co", b'0', 512), vec![1; 100]].concat(), "truncated");
    assert_unread(b"7z\xbc\xaf\x27\x1c....", "a 7z archive");
    assert_unread(b"\x1f\x9d\x90....", "`compress`");
    assert_damaged_package(b"\xed\xab\xee\xdb\x03\0", "the RPM package's headers");
}

#[test]
fn a_broken_package_among_a_packages_files_is_only_a_warning() {
    let wheel = zip(DEFLATED, &[("k.co", &none()), ("tests/broken.zip", b"PK\x03\x04...")]);
    assert_eq!(findings(&wheel, &[]), [("(tests/broken.zip)".into(), "code-unread")]);
    assert!(!kdbind::verify(&wheel, &Default::default()).unwrap().has_errors());
    walked(&wheel, "").exits(0).prints("warning[code-unread]");
}

#[test]
fn names_and_links_in_a_package_lead_nowhere() {
    let scratch = Scratch::with(&["enqueue.hsaco"]);
    let mut link = tar::Header::new_ustar();
    link.set_entry_type(tar::EntryType::Symlink);
    link.set_size(0);
    link.set_link_name("enqueue.hsaco").unwrap();
    link.set_cksum();
    let files = tar(&[("../escaped", &none()), ("/\x1b[2J", &none())]);
    scratch.write("file", [link.as_bytes(), &files[..]].concat());
    scratch.kdbind("verify file").exits(0).prints("2 code objects");
    scratch.kdbind("extract file -o out/deep").exits(0).prints("file(/\\x1b[2J) -> out/deep/");
    assert_eq!((scratch.list("out").len(), scratch.list("out/deep").len()), (1, 2));
}

#[test]
fn what_is_read_only_is_refused_when_named_and_an_error_in_a_walk() {
    let holders = |object: &[u8]| {
        let (plain, mut all) = (bundle_of(object), each_package(&[("k.co", object)]));
        all.retain(|package| !package.starts_with(b"PK"));
        all.extend([dll(&[(".hip_fatbin", &plain)]), coff(".hip_fatbin", &plain), gzip(object)]);
        all.extend([kpack("gfx900", true, &[("a#0", object)]), host(&[(".rodata", object)])]);
        all
    };
    for file in holders(&enqueue()) {
        assert!(refusal(&file).contains("link time"));
        let scratch = Scratch::with(&["enqueue.hsaco"]);
        scratch.write("file", &file);
        scratch.kdbind("patch .").exits(1).prints("file: not patched").complains("link time");
        assert!(scratch.read("file") == file);
        scratch.kdbind("verify enqueue.hsaco").exits(0);
    }
    for file in holders(&patched(&enqueue())) {
        assert!(kdbind::patch(&file, &Default::default()).unwrap().bytes.is_none());
    }
}

#[test]
fn a_package_comes_through_a_pipe() {
    for package in each_package(&[("k.co", &none())]) {
        let scratch = Scratch::new();
        scratch.write("file", package);
        scratch.shell("cat file | kdbind verify -").exits(0).prints("1 code object");
    }
}

#[test]
fn a_tar_archive_needs_no_magic_number() {
    let scratch = Scratch::new();
    scratch.write("k.gz", gzip(&none()));
    let script = "tar --format=v7 -cf a k.gz; gzip -k a; kdbind verify a a.gz";
    scratch.shell(script).exits(0).prints("2 code objects");
}
