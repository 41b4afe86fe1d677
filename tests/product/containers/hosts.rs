use super::*;

#[test]
fn windows_files_are_read() {
    let (row, image) = ([bundle_of(&none()), bundle_of(&none())].concat(), image_of(1, &none()));
    let both = [":bundle 1:gfx900", ":bundle 2:gfx900"];
    assert_eq!(places(&dll(&[(".text", &[0xc3]), (".hip_fatbin", &row)])), both);
    assert_eq!(places(&coff(".hip_fatbin", &row)), both);
    assert_eq!(places(&dll(&[(".llvm.offloading", &image)])), [":image 1:gfx900"]);
    let library = archive(&[("k.obj", &coff(".llvm.offloading", &image))]);
    assert_eq!(places(&library), ["(k.obj):image 1:gfx900"]);
}

#[test]
fn a_truncated_windows_file_is_not_passed_over() {
    let library = dll(&[(".hip_fatbin", &bundle_of(&none()))]);
    assert_damaged_package(&library[..2000], "truncated");
}

#[test]
fn the_further_elf_sections_are_read_and_patched() {
    let entry = format!("__CLANG_OFFLOAD_BUNDLE__hip-{TRIPLE}--gfx900");
    let own = ("__CLANG_OFFLOAD_BUNDLE__host-x86_64-unknown-linux-gnu-", &[0][..]);
    for (file, place) in [
        (host(&[(".llvm.offloading.relocatable", &image_of(1, &enqueue()))]), ":image 1:gfx900"),
        (host(&[own, (&entry, &enqueue())]), ":gfx900"),
    ] {
        assert_eq!(places(&file), [place]);
        assert!(patched(&file) == patched_where_it_lies(&file, &enqueue()));
    }
}

#[test]
fn a_host_file_without_section_headers_is_searched() {
    let bare = with(&with(&fat_binary(&bundle_of(&none())), 40, 8, 0), 60, 4, 0);
    assert_eq!(places(&bare), [":embedded 1:gfx900"]);
}

#[test]
fn the_newer_triples_are_for_amdgpu() {
    let image = |object: &[u8]| offload_binary(1, &[("amdgpu9.00-amd-amdhsa", "gfx900", object)]);
    assert_clean(&image(&none()));
    assert_damaged(&image(&with(&none(), 0, 4, 0)), "container-damaged");
}

#[test]
fn code_in_ordinary_data_is_found_at_any_alignment() {
    let (object, plain) = (none(), bundle_of(&none()));
    let mut things = vec![object.clone(), image_of(1, &object), plain.clone()];
    things.extend(compressed_kinds().map(|(version, method)| compressed(version, method, &plain)));
    // The search goes by windows of 128 KiB.
    for before in [1, 7, (128 << 10) - 3] {
        let data = [vec![0xff; before], things.join(&b"xyz"[..])].concat();
        for file in [host(&[(".rodata", &data)]), dll(&[(".rdata", &data)]), data] {
            assert_eq!(places(&file).len(), things.len());
            assert_clean(&file);
        }
    }
}

#[test]
fn code_objects_that_follow_each_other_are_all_read() {
    let file = [none(), enqueue()].concat();
    assert_eq!(findings(&file, &[]), vec![(":embedded 2".to_owned(), "handle-unbound"); 3]);
}

#[test]
fn a_magic_number_alone_is_no_code() {
    let packed = compressed(3, Method::Zstd(3), &bundle_of(&none()));
    let starts =
        [&none()[..64], BUNDLE_MAGIC, &packed[..32], &image_of(1, &none())[..8], b"KPAK\x01"];
    for filler in [0, 1, 0xff] {
        let data = starts.map(|start| [start, &[filler; 8192]].concat()).concat();
        let file = host(&[(".rodata", &data)]);
        walked(&file, "--deny warnings").exits(0).prints("1 code object in 1 file");
    }
}

#[test]
fn another_vendors_entry_may_be_packed_in_any_way() {
    let images = [zstd(b"first"), vec![1; 3], zstd(b"second")].concat();
    let entry = ("__CLANG_OFFLOAD_BUNDLE__sycl-spir64", &images[..]);
    assert_clean(&host(&[entry, (".hip_fatbin", &bundle_of(&none()))]));
}

#[test]
fn an_object_of_version_1_is_skipped_as_that() {
    const PT_AMDGPU_HSA_LOAD_CODE_AGENT: usize = 0x6000_0003;
    let relocatable = with(&none(), 16, 2, 1);
    walked(&relocatable, "").exits(1).prints("object-unlinked");
    let old = with(&with(&relocatable, 56, 2, 1), 64, 4, PT_AMDGPU_HSA_LOAD_CODE_AGENT);
    walked(&old, "--verbose").exits(0).prints("it is a code object of version 1");
}
