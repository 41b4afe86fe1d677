use super::*;
use crate::elf_editor::Elf;
use crate::object_builder::Recipe;
use crate::unmoved::patched_in_host;

/// It has no relocation table, and no byte to spare for the header of one.
fn must_grow() -> Vec<u8> {
    Recipe { has_got: false, ..Recipe::plain(1) }.build()
}

fn patched_in_its_own_size(object: &[u8]) -> Vec<u8> {
    patched_in_host(&Elf(object.to_vec()), &Default::default()).unwrap().0
}

#[test]
fn a_patch_that_keeps_the_size_changes_only_that_objects_bytes() {
    let (object, other) = (enqueue(), none());
    let entries =
        [("gfx900", &other[..]), ("gfx90a", BITCODE), ("gfx900", &object), ("gfx900", &other)];
    let fat = fat_binary(&[padded(&bundle_of(&other), 4096), bundle(4096, &entries)].concat());
    for container in [
        bundle(1, &entries),
        bundle(4096, &entries),
        [image_of(1, &object), image_of(2, &other)].concat(),
        host(&[(".llvm.offloading", &image_of(2, &object))]),
        archive(&[("odd", b"\x01\x02\x03"), ("k.o", &fat), ("last", &other)]),
        fat,
    ] {
        assert!(patched(&container) == patched_where_it_lies(&container, &object));
    }
}

#[test]
fn a_compressed_bundle_keeps_its_version_and_method_and_gets_new_sizes_and_hash() {
    for object in [enqueue(), query()] {
        for (version, method) in compressed_kinds() {
            let old = compressed(version, method, &bundle_of(&object));
            let new = patched(&old);
            assert_eq!(new[..8], old[..8]);
            assert!(inflated(&new) == bundle_of(&patched(&object)), "{version} {method:?}");
        }
    }
}

#[test]
fn a_bundle_of_its_own_grows_and_keeps_its_alignment() {
    let (old, new, other) = (query(), patched(&query()), none());
    assert!(new.len() > old.len());
    for align in [1, 8, 256, 4096] {
        let result =
            patched(&bundle(align, &[("gfx900", &old), ("gfx900", &other), ("gfx900", &old)]));
        assert!(bundle_entries(&result) == [&new, &other, &new], "{align}");
        assert!(bundle_ranges(&result).iter().all(|range| range.start % align == 0));
    }
}

#[test]
fn a_row_of_its_own_grows_and_keeps_its_alignment() {
    let row = |object: &[u8]| [padded(&bundle_of(object), 16), bundle_of(&none())].concat();
    let (old, new) = (row(&query()), patched(&row(&query())));
    let second = |row: &[u8]| find(row, &bundle_of(&none()));
    assert!(new.starts_with(&bundle_of(&patched(&query()))));
    assert!(second(&new) > second(&old) && second(&new) % 16 == 0);
}

#[test]
fn offload_binaries_of_their_own_grow_and_stay_dense() {
    let file = |object: &[u8]| {
        let two = offload_binary(2, &[(TRIPLE, "gfx900", object), (TRIPLE, "gfx900", &none())]);
        [image_of(1, object), two, image_of(1, &none())].concat()
    };
    assert!(patched(&file(&query())) == file(&patched(&query())));
}

#[test]
fn an_archive_grows_and_its_index_follows_the_members() {
    let file = |object: &[u8]| {
        let odd = [&bundle_of(object)[..], &[0; 1]].concat();
        archive(&[("first", b"\x01"), ("k.hsaco", object), ("k.bundle", &odd), ("last", &none())])
    };
    let new = patched(&file(&query()));
    let archive = ArchiveFile::parse(&new[..]).unwrap();
    let indexed: Vec<_> = (archive.symbols().unwrap().unwrap())
        .map(|symbol| archive.member(symbol.unwrap().offset()).unwrap())
        .map(|member| (member.name(), member.data(&new[..]).unwrap()))
        .collect();
    let object = patched(&query());
    let expected: [(&[u8], &[u8]); 4] = [
        (b"first", b"\x01"),
        (b"k.hsaco", &object),
        (b"k.bundle", &bundle_of(&object)),
        (b"last", &none()),
    ];
    assert!(indexed == expected);
}

#[test]
fn in_a_bsd_archive_no_member_grows() {
    let file = |object: &[u8]| {
        let header = format!("{:48}{:<10}`\nk.hsaco\0", "#1/8", object.len() + 8);
        [b"!<arch>\n", header.as_bytes(), object].concat()
    };
    assert!(patched(&file(&enqueue())) == file(&patched(&enqueue())));
    assert!(patched(&file(&query())) == file(&patched_in_its_own_size(&query())));
    assert!(refusal(&file(&must_grow())).contains("GNU format"));
}

#[test]
fn in_a_host_file_an_object_grows_into_the_padding_to_the_last_byte() {
    let room = bundle_of(&patched(&query())).len();
    let file = |object: &[u8], room: usize| {
        fat_binary(&[padded(&bundle_of(object), room), bundle_of(&none())].concat())
    };
    assert!(patched(&file(&query(), room)) == file(&patched(&query()), room));
    assert_eq!(patched(&file(&query(), room - 1)).len(), file(&query(), room - 1).len());
    let refusal = refusal(&file(&must_grow(), 1));
    assert!(refusal.starts_with("bundle 1:gfx900: ") && refusal.contains("link time"), "{refusal}");
}

#[test]
fn in_a_host_file_an_object_grows_into_the_padding_between_entries() {
    let file =
        |object: &[u8]| fat_binary(&bundle(16384, &[("gfx900", object), ("gfx900", &none())]));
    assert!(patched(&file(&query())) == file(&patched(&query())));
}

#[test]
fn in_a_host_file_an_object_without_room_is_refused() {
    let tight = fat_binary(&bundle(1, &[("gfx900", &must_grow()), ("gfx900", &none())]));
    let image = host(&[(".llvm.offloading", &padded(&image_of(1, &must_grow()), 65536))]);
    let hardest = fat_binary(&compressed(3, Method::Zstd(19), &bundle_of(&must_grow())));
    for file in [archive(&[("k.o", &tight)]), tight, image, hardest] {
        assert!(refusal(&file).contains("nothing in a host file may move"));
    }
}

#[test]
fn in_a_host_file_a_bundle_is_compressed_harder_to_fit() {
    let old = compressed(2, Method::Zstd(19), &bundle_of(&enqueue()));
    let room = patched(&old).len() - 1;
    assert!(old.len() <= room);
    let new = patched(&fat_binary(&padded(&old, room)));
    let bundle = &new[SECTION_START..][..get(&new, SECTION_START + 8, 4)];
    assert!(inflated(bundle) == bundle_of(&patched(&enqueue())));
    assert!(new == fat_binary(&padded(bundle, room)));
}

#[test]
fn in_a_host_file_a_bundle_that_shrinks_leaves_zeros_and_moves_nothing() {
    for version in 1..=3 {
        let (old, next) =
            (compressed(version, Method::Zlib(0), &bundle_of(&enqueue())), bundle_of(&none()));
        let file = |first: &[u8]| fat_binary(&[&padded(first, old.len())[..], &next].concat());
        assert!(patched(&old).len() < old.len());
        assert!(patched(&file(&old)) == file(&patched(&old)));
    }
}

#[test]
fn a_second_patch_of_a_container_changes_nothing() {
    let samples = ["two.bundle", "two.offloadbin", "version2.ccob", "libhost.so", "libhost.a"];
    for container in each_kind(&enqueue()).into_iter().chain(samples.map(sample)) {
        assert!(kdbind::patch(&patched(&container), &Default::default()).unwrap().bytes.is_none());
    }
}

#[test]
fn a_file_is_patched_whole_or_not_at_all() {
    let good = bundle_of(&enqueue());
    for bad in [bundle_of(&sample("based.hsaco")), bundle_of(&must_grow()), b"junk".to_vec()] {
        let file = fat_binary(&[&good[..], &bad, &good].concat());
        let scratch = Scratch::new();
        scratch.write("lib.so", &file);
        scratch.kdbind("patch lib.so").exits(1).complains("lib.so");
        scratch.kdbind("patch lib.so -o out").exits(1);
        assert!(scratch.read("lib.so") == file);
        assert_eq!(scratch.list("."), ["lib.so"]);
    }
}

#[test]
fn a_file_without_handles_is_not_rewritten() {
    use std::os::unix::fs::MetadataExt;
    for container in each_kind(&none()) {
        let scratch = Scratch::new();
        scratch.write("file", &container);
        let identity =
            || scratch.path("file").metadata().map(|m| (m.ino(), m.modified().unwrap())).unwrap();
        let before = identity();
        scratch.kdbind("patch file").exits(0).prints("nothing to bind");
        assert_eq!(identity(), before);
        assert!(scratch.read("file") == container);
    }
}

#[test]
fn a_compressed_bundle_without_handles_keeps_its_bytes_beside_one_that_is_patched() {
    let idle = compressed(2, Method::Zlib(0), &bundle_of(&none()));
    let file = fat_binary(&[idle, bundle_of(&enqueue())].concat());
    assert!(patched(&file) == patched_where_it_lies(&file, &enqueue()));
}
