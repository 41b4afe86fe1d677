//! Reading, extracting, patching and checking bundles, offload binaries, host files and archives.

use kdbind::{ErrorKind, Report, VerifyOptions};
use object::read::archive::ArchiveFile;

use crate::container_builder::*;
use crate::support::{Scratch, sample};

const BITCODE: &[u8] = b"BC\xc0\xde\x35\x14\0\0";

/// For gfx900. Its patch keeps its size.
fn enqueue() -> Vec<u8> {
    sample("enqueue.hsaco")
}

/// For gfx900. It has no relocation table, so its patch is larger.
fn query() -> Vec<u8> {
    sample("query.hsaco")
}

/// For gfx900. It has no handle, and no finding.
fn none() -> Vec<u8> {
    sample("none.hsaco")
}

fn bundle_of(object: &[u8]) -> Vec<u8> {
    bundle(1, &[("gfx900", object)])
}

fn image_of(version: usize, object: &[u8]) -> Vec<u8> {
    offload_binary(version, &[(TRIPLE, "gfx900", object)])
}

/// One container of each kind, which holds the object once.
fn each_kind(object: &[u8]) -> Vec<Vec<u8>> {
    let plain = bundle_of(object);
    let mut kinds: Vec<_> = compressed_kinds().map(|(v, m)| compressed(v, m, &plain)).collect();
    kinds.extend([image_of(1, object), image_of(2, object), fat_binary(&plain)]);
    kinds.extend([archive(&[("k.o", object)]), plain]);
    kinds
}

#[track_caller]
fn patched(bytes: &[u8]) -> Vec<u8> {
    let new = kdbind::patch(bytes, &Default::default()).unwrap().bytes.expect("it has handles");
    let mut options = VerifyOptions::default();
    options.against = Some(bytes);
    let report = kdbind::verify(&new, &options).unwrap();
    assert!(!report.has_errors(), "{report:#?}");
    new
}

#[track_caller]
fn refusal(bytes: &[u8]) -> String {
    let error = kdbind::patch(bytes, &Default::default()).map(|done| done.report).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Refused, "{error}");
    error.to_string()
}

#[track_caller]
fn inspected(bytes: &[u8]) -> Report {
    kdbind::inspect(bytes, &Default::default()).unwrap()
}

#[track_caller]
fn places(bytes: &[u8]) -> Vec<String> {
    inspected(bytes).objects.into_iter().map(|object| object.path).collect()
}

/// Each finding's place and rule, when code is expected for `targets`.
#[track_caller]
fn findings(bytes: &[u8], targets: &[&str]) -> Vec<(String, &'static str)> {
    let mut options = VerifyOptions::default();
    options.expect_targets = targets.iter().map(|&target| target.into()).collect();
    let objects = kdbind::verify(bytes, &options).unwrap().objects;
    let of = |object: &kdbind::Object| -> Vec<_> {
        object.findings.iter().map(|finding| (object.path.clone(), finding.rule)).collect()
    };
    objects.iter().flat_map(of).collect()
}

#[track_caller]
fn rules(bytes: &[u8]) -> Vec<&'static str> {
    findings(bytes, &[]).into_iter().map(|(_, rule)| rule).collect()
}

#[track_caller]
fn assert_clean(bytes: &[u8]) {
    assert_eq!(findings(bytes, &[]), []);
}

/// `verify` names the rule, and the other two functions fail.
#[track_caller]
fn assert_damaged(bytes: &[u8], rule: &str) {
    assert_eq!(rules(bytes), [rule]);
    assert_eq!(kdbind::patch(bytes, &Default::default()).unwrap_err().kind(), ErrorKind::Damaged);
    assert_eq!(kdbind::inspect(bytes, &Default::default()).unwrap_err().kind(), ErrorKind::Damaged);
}

/// `container` with `object` in it replaced by its patch, which has the same size.
fn patched_where_it_lies(container: &[u8], object: &[u8]) -> Vec<u8> {
    let mut expected = container.to_vec();
    expected[find(container, object)..][..object.len()].copy_from_slice(&patched(object));
    expected
}

mod reading {
    use super::*;

    #[test]
    fn bundles_of_any_alignment_are_read() {
        for align in [1, 2, 3, 8, 16, 4096] {
            let bytes =
                bundle(align, &[("gfx900", &none()), ("gfx1030", &sample("gfx1030.hsaco"))]);
            assert_eq!(places(&bytes), [":bundle 1:gfx900", ":bundle 1:gfx1030"], "{align}");
        }
    }

    #[test]
    fn an_object_reads_the_same_in_each_container_as_alone() {
        let described = |bytes: &[u8]| {
            let objects = inspected(bytes).objects;
            assert_eq!(objects.len(), 1);
            format!("{:?}", (&objects[0].target, &objects[0].kernels, &objects[0].handles))
        };
        for container in each_kind(&enqueue()) {
            assert_eq!(described(&container), described(&enqueue()));
        }
    }

    #[test]
    fn what_llvms_own_tools_wrote_is_read() {
        let samples = ["two.bundle", "two.offloadbin", "version2.ccob", "version3.ccob"];
        for (name, copies) in
            samples.map(|name| (name, 1)).into_iter().chain([("libhost.so", 2), ("libhost.a", 2)])
        {
            let objects = inspected(&sample(name)).objects;
            let targets: Vec<_> = objects.iter().map(|o| o.target.as_deref().unwrap()).collect();
            assert_eq!(targets, ["gfx900", "gfx1030"].repeat(copies), "{name}");
        }
    }

    #[test]
    fn a_magic_number_inside_the_data_starts_nothing() {
        let decoy = [b"\0CCOB\x02\0\x01\0", BUNDLE_MAGIC, b"\x10\xff\x10\xad\x7fELF"].concat();
        let plain = bundle(1, &[("gfx900", &none()), ("cuda-nvptx64-nvidia-cuda--sm_80", &decoy)]);
        // Level 0 stores the bytes as they are.
        let mut row: Vec<_> = (1..=3).map(|v| compressed(v, Method::Zlib(0), &plain)).collect();
        row.push(plain);
        assert!(row.iter().all(|item| find(item, &decoy) > 0));
        let file = fat_binary(&row.concat());
        assert_eq!(places(&file), [1, 2, 3, 4].map(|n| format!(":bundle {n}:gfx900")));
        assert_clean(&file);
    }

    #[test]
    fn a_host_file_has_many_bundles_of_all_kinds_in_a_row() {
        let plain = bundle_of(&none());
        let mut kinds: Vec<_> = compressed_kinds().map(|(v, m)| compressed(v, m, &plain)).collect();
        kinds.push(plain);
        for align in [1, 16, 4096] {
            let row =
                kinds.iter().flat_map(|item| padded(item, align)).collect::<Vec<_>>().repeat(8);
            let expected: Vec<_> = (1..=56).map(|n| format!(":bundle {n}:gfx900")).collect();
            assert_eq!(places(&fat_binary(&row)), expected);
        }
    }

    #[test]
    fn offload_binaries_stand_in_a_row_and_version_2_has_several_images() {
        let (first, second) = (none(), sample("xnack.hsaco"));
        let two =
            offload_binary(2, &[(TRIPLE, "gfx900", &first), (TRIPLE, "gfx90a:xnack+", &second)]);
        let file = host(&[(".llvm.offloading", &[image_of(1, &first), two].concat())]);
        assert_eq!(places(&file), [":image 1:gfx900", ":image 2:gfx900", ":image 2:gfx90a:xnack+"]);
        assert_clean(&file);
    }

    #[test]
    fn a_place_names_the_section_where_a_host_file_has_two() {
        let (fat, image) = (bundle_of(&none()), image_of(1, &none()));
        let file = host(&[(".hip_fatbin", &fat), (".rodata", &fat), (".llvm.offloading", &image)]);
        assert_eq!(
            places(&file),
            [":.hip_fatbin:bundle 1:gfx900", ":.llvm.offloading:image 1:gfx900"]
        );
    }

    #[test]
    fn members_and_entries_of_one_name_have_different_places() {
        let object = none();
        let file = archive(&[("k.o", &object), ("k.o", &object), ("k.o", &object)]);
        assert_eq!(places(&file), ["(k.o)", "(k.o)#2", "(k.o)#3"]);
        let file = bundle(1, &[("gfx900", &object), ("gfx900", &object), ("gfx900#2", &object)]);
        assert_eq!(places(&file), ["", "#2", "#2#2"].map(|end| format!(":bundle 1:gfx900{end}")));
    }

    #[test]
    fn each_report_names_an_object_by_its_place() {
        let row = [bundle_of(&none()), bundle(1, &[("gfx900:xnack-", &enqueue())])].concat();
        let scratch = Scratch::new();
        scratch.write("libfoo.a", archive(&[("k.o", &fat_binary(&row))]));
        for command in [
            "inspect",
            "inspect --format json",
            "inspect --format dot",
            "verify",
            "verify --format json",
            "verify --format sarif",
            "verify --format junit",
            "patch --dry-run",
            "patch --dry-run --format json",
            "extract -o out",
        ] {
            scratch
                .kdbind(&format!("{command} libfoo.a"))
                .prints("libfoo.a(k.o):bundle 2:gfx900:xnack-");
        }
    }

    #[test]
    fn bitcode_and_other_vendors_entries_are_skipped_and_counted() {
        let (object, cubin) = (none(), host(&[]));
        let entries =
            [("gfx90a", BITCODE), ("cuda-nvptx64-nvidia-cuda--sm_80", &cubin), ("gfx900", &object)];
        let images = [
            (TRIPLE, "gfx90a", BITCODE),
            ("nvptx64", "sm_80", &cubin),
            (TRIPLE, "gfx900", &object),
        ];
        let members =
            [("a.bc", BITCODE), ("unlinked.o", &sample("unlinked.o")), ("k.hsaco", &object)];
        for file in [bundle(1, &entries), offload_binary(2, &images), archive(&members)] {
            let scratch = Scratch::new();
            scratch.write("file", file);
            let totals = "1 code object in 1 file: 0 errors, 0 warnings; 2 container parts skipped";
            scratch.kdbind("verify file").exits(0).prints(totals);
        }
    }

    #[test]
    fn a_container_of_only_bitcode_is_skipped_in_a_walk_and_fails_when_named() {
        let scratch = Scratch::with(&["none.hsaco"]);
        scratch.write("bitcode.o", fat_binary(&bundle_of(BITCODE)));
        scratch.kdbind("verify .").exits(0).prints("1 file skipped");
        scratch.kdbind("verify bitcode.o").exits(2).complains("no AMDGPU HSA code object");
    }
}

mod extracting {
    use super::*;

    fn contents(scratch: &Scratch, directory: &str) -> Vec<Vec<u8>> {
        let read = |name: &String| scratch.read(&format!("{directory}/{name}"));
        scratch.list(directory).iter().map(read).collect()
    }

    #[test]
    fn an_object_comes_out_of_each_container_intact() {
        for container in each_kind(&enqueue()) {
            let scratch = Scratch::new();
            scratch.write("file", container);
            scratch.kdbind("extract file -o new/out").exits(0);
            assert!(contents(&scratch, "new/out") == [enqueue()]);
        }
    }

    #[test]
    fn files_are_named_for_their_places() {
        let scratch = Scratch::with(&["libhost.a"]);
        (scratch.kdbind("extract libhost.a -o out").exits(0)).prints(
            "libhost.a(two.o):bundle 1:gfx900 -> out/libhost.a_two.o_bundle_1_gfx900.hsaco",
        );
        let pair = [sample("gfx1030.hsaco"), enqueue()];
        assert!(contents(&scratch, "out") == [pair.clone(), pair].concat());
    }

    #[test]
    fn no_name_leads_outside_the_directory_or_onto_another() {
        let scratch = Scratch::new();
        let (absolute, long) = (scratch.path("escaped").display().to_string(), "x".repeat(5000));
        let names = [
            "../escaped",
            &absolute,
            "..",
            ".",
            "a/b",
            "a_b",
            "A_B",
            "a b",
            "-rf",
            "\x1b[2J",
            &long,
        ];
        // Bytes after its end make each object unlike the others.
        let objects: Vec<_> = (1..=names.len()).map(|n| [none(), vec![0; n]].concat()).collect();
        let named: Vec<_> = names.into_iter().zip(objects.iter().map(Vec::as_slice)).collect();
        for (file, out) in [(archive(&named), "archive"), (bundle(1, &named), "bundle")] {
            scratch.write("file", file);
            let ran = scratch.kdbind(&format!("extract file -o out/{out}")).exits(0);
            assert!(!ran.stdout.contains('\x1b'));
            let mut written = contents(&scratch, &format!("out/{out}"));
            written.sort();
            assert!(written == objects, "{}", ran.stdout);
        }
        assert_eq!(scratch.list("."), ["file", "out"]);
        assert_eq!(scratch.list("out"), ["archive", "bundle"]);
    }

    #[test]
    fn nothing_is_overwritten_and_a_second_run_adds_nothing() {
        let scratch = Scratch::new();
        scratch.write("k", bundle_of(&none()));
        scratch.write("out/k_bundle_1_gfx900.hsaco", "mine");
        std::os::unix::fs::symlink("../outside", scratch.path("out/k_bundle_1_gfx900~2.hsaco"))
            .unwrap();
        for _ in 0..2 {
            scratch.kdbind("extract k -o out").exits(0).prints("-> out/k_bundle_1_gfx900~3.hsaco");
            assert_eq!(scratch.list("out").len(), 3);
        }
        assert_eq!(scratch.read("out/k_bundle_1_gfx900.hsaco"), b"mine");
        assert!(scratch.read("out/k_bundle_1_gfx900~3.hsaco") == none());
        assert_eq!(scratch.list("."), ["k", "out"]);
    }

    #[test]
    fn a_damaged_container_gives_nothing() {
        let scratch = Scratch::new();
        scratch.write("file", [bundle_of(&none()), b"junk".to_vec()].concat());
        scratch.kdbind("extract file -o out").exits(1).complains("belong to no bundle");
        assert_eq!(scratch.list("."), ["file"]);
    }
}

mod patching {
    use super::*;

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
            archive(&[
                ("first", b"\x01"),
                ("k.hsaco", object),
                ("k.bundle", &odd),
                ("last", &none()),
            ])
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
    fn a_bsd_archive_is_patched_only_if_no_member_grows() {
        let file = |object: &[u8]| {
            let header = format!("{:48}{:<10}`\nk.hsaco\0", "#1/8", object.len() + 8);
            [b"!<arch>\n", header.as_bytes(), object].concat()
        };
        assert!(patched(&file(&enqueue())) == file(&patched(&enqueue())));
        assert!(refusal(&file(&query())).contains("GNU format"));
    }

    #[test]
    fn in_a_host_file_an_object_grows_into_the_padding_to_the_last_byte() {
        let room = bundle_of(&patched(&query())).len();
        let file = |object: &[u8], room: usize| {
            fat_binary(&[padded(&bundle_of(object), room), bundle_of(&none())].concat())
        };
        assert!(patched(&file(&query(), room)) == file(&patched(&query()), room));
        let refusal = refusal(&file(&query(), room - 1));
        assert!(
            refusal.starts_with("bundle 1:gfx900: ") && refusal.contains("link time"),
            "{refusal}"
        );
    }

    #[test]
    fn in_a_host_file_an_object_grows_into_the_padding_between_entries() {
        let file =
            |object: &[u8]| fat_binary(&bundle(16384, &[("gfx900", object), ("gfx900", &none())]));
        assert!(patched(&file(&query())) == file(&patched(&query())));
    }

    #[test]
    fn in_a_host_file_an_object_without_room_is_refused() {
        let tight = fat_binary(&bundle(1, &[("gfx900", &query()), ("gfx900", &none())]));
        let image = host(&[(".llvm.offloading", &padded(&image_of(1, &query()), 65536))]);
        let hardest = fat_binary(&compressed(3, Method::Zstd(19), &bundle_of(&query())));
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
            assert!(
                kdbind::patch(&patched(&container), &Default::default()).unwrap().bytes.is_none()
            );
        }
    }

    #[test]
    fn a_file_is_patched_whole_or_not_at_all() {
        let good = bundle_of(&enqueue());
        for bad in [bundle_of(&sample("based.hsaco")), bundle_of(&query()), b"junk".to_vec()] {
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
            let identity = || {
                scratch.path("file").metadata().map(|m| (m.ino(), m.modified().unwrap())).unwrap()
            };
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
}

mod checking {
    use super::*;

    /// An object whose ELF header has these features.
    fn gfx90a(features: &str) -> Vec<u8> {
        let setting = |name: &str| match features.split(':').find(|one| one.starts_with(name)) {
            None => 1,
            Some(feature) => 2 + usize::from(feature.ends_with('+')),
        };
        with(&sample("xnack.hsaco"), 49, 1, setting("xnack") | setting("sramecc") << 2)
    }

    fn target_rules(id: &str, object: &[u8]) -> Vec<&'static str> {
        let of = |file: Vec<u8>| -> Vec<_> {
            rules(&file).into_iter().filter(|rule| rule.starts_with("entry-")).collect()
        };
        let rules = of(bundle(1, &[(id, object)]));
        assert_eq!(of(offload_binary(1, &[(TRIPLE, id, object)])), rules);
        rules
    }

    /// The places that have no code for the target.
    fn lacking(file: &[u8], target: &str) -> Vec<String> {
        let missing =
            findings(file, &[target]).into_iter().filter(|(_, rule)| *rule == "target-missing");
        missing.map(|(place, _)| place).collect()
    }

    #[test]
    fn no_truncation_of_a_container_is_clean() {
        let mut containers = each_kind(&none());
        containers.push(archive(&[("a.o", &none()), ("b.o", &none())]));
        for (kind, container) in containers.iter().enumerate() {
            assert_clean(container);
            for len in 0..container.len() {
                let cut = &container[..len];
                match kdbind::verify(cut, &Default::default()) {
                    Ok(report) => assert!(report.has_errors(), "kind {kind}, {len} bytes"),
                    // Too little is left of the magic number, or just that of an empty archive.
                    Err(_) => assert!(len <= 8, "kind {kind}, {len} bytes"),
                }
                assert!(
                    kdbind::patch(cut, &Default::default()).is_err(),
                    "kind {kind}, {len} bytes"
                );
            }
        }
    }

    #[test]
    fn a_walk_does_not_skip_a_truncated_container() {
        let scratch = Scratch::new();
        let kinds = each_kind(&none());
        for (index, container) in kinds.iter().enumerate() {
            scratch.write(&format!("file{index}"), &container[..container.len() / 2]);
        }
        let ran = scratch.kdbind("verify .").exits(1);
        assert_eq!(ran.stdout.matches(": error[").count(), kinds.len(), "{}", ran.stdout);
    }

    #[test]
    fn only_zeros_may_follow_a_bundle() {
        assert_clean(&[bundle_of(&none()), vec![0, 0]].concat());
        assert_damaged(&[bundle_of(&none()), vec![0, 1]].concat(), "container-damaged");
    }

    #[test]
    fn an_unknown_version_or_method_is_damage() {
        let (packed, image) =
            (compressed(3, Method::Zstd(3), &bundle_of(&none())), image_of(2, &none()));
        assert_clean(&packed);
        assert_clean(&image);
        for file in [with(&packed, 4, 2, 4), with(&packed, 6, 2, 2), with(&image, 4, 4, 3)] {
            assert_damaged(&file, "container-damaged");
        }
    }

    #[test]
    fn an_entry_for_amdgpu_must_hold_code() {
        let (good, broken) = (none(), with(&none(), 0, 4, 0));
        assert_damaged(&bundle(1, &[("gfx900", &good), ("gfx906", &broken)]), "container-damaged");
        assert_clean(&bundle(
            1,
            &[("gfx900", &good), ("cuda-nvptx64-nvidia-cuda--sm_80", &broken)],
        ));
    }

    #[test]
    fn an_entry_must_end_within_its_container() {
        let (plain, image) = (bundle_of(&none()), image_of(1, &none()));
        for (record, file) in [(bundle_records(&plain)[0], plain), (32 + 24, image)] {
            assert_clean(&file);
            for field in [record, record + 8] {
                assert_damaged(&with(&file, field, 8, get(&file, field, 8) + 1), "entry-bounds");
                assert_damaged(&with(&file, field, 8, usize::MAX), "entry-bounds");
            }
        }
    }

    #[test]
    fn an_entry_may_not_reach_out_of_its_section() {
        let plain = bundle_of(&none());
        let longer = with(&plain, bundle_records(&plain)[0] + 8, 8, none().len() + 1);
        assert_damaged(&fat_binary(&longer), "entry-bounds");
        assert_clean(&fat_binary(&[longer, vec![0]].concat()));
    }

    #[test]
    fn entries_may_touch_but_not_overlap() {
        let file = bundle(1, &[("gfx900", &none()), ("gfx900", &none())]);
        assert_clean(&file);
        for record in bundle_records(&file) {
            assert_damaged(&with(&file, record, 8, get(&file, record, 8) - 1), "entry-overlap");
        }
    }

    #[test]
    fn entries_may_be_listed_in_any_order() {
        let file = |object: &[u8]| {
            let file = bundle(1, &[("gfx900", object), ("gfx900", object)]);
            let (records, ranges) = (bundle_records(&file), bundle_ranges(&file));
            with(&with(&file, records[0], 8, ranges[1].start), records[1], 8, ranges[0].start)
        };
        assert_clean(&file(&none()));
        assert!(bundle_entries(&patched(&file(&query()))) == [&patched(&query()); 2]);
    }

    #[test]
    fn a_compressed_bundle_must_have_the_hash_of_its_contents() {
        for (version, method) in compressed_kinds() {
            let mut file = compressed(version, method, &bundle_of(&none()));
            assert_clean(&file);
            let (width, plain_at) = plain_size_field(version);
            file[plain_at + width + 7] ^= 1;
            assert_damaged(&file, "bundle-hash");
        }
    }

    #[test]
    fn a_compressed_bundle_must_have_the_sizes_in_its_header() {
        for (version, method) in compressed_kinds() {
            let file = padded(&compressed(version, method, &bundle_of(&none())), 4096);
            assert_clean(&file);
            let (width, plain_at) = plain_size_field(version);
            for field in [8, plain_at] {
                let right = get(&file, field, width);
                for wrong in [0, right - 1, right + 1] {
                    let file = with(&file, field, width, wrong);
                    assert_eq!(
                        rules(&file)[0],
                        "bundle-size",
                        "{version} {method:?} {field} {wrong}"
                    );
                    assert!(kdbind::patch(&file, &Default::default()).is_err());
                }
            }
        }
    }

    #[test]
    fn an_entrys_id_must_name_a_gpu_that_its_object_runs_on() {
        for (object, right, wrong) in [
            (none(), "gfx900", "gfx906"),
            (none(), "gfx900:xnack+", "gfx9-generic"),
            (sample("generic.hsaco"), "gfx11-generic", "gfx12-generic"),
            (sample("generic.hsaco"), "gfx1100", "gfx1030"),
            (gfx90a("xnack+"), "gfx90a:xnack+", "gfx90a:xnack-"),
            (gfx90a("sramecc-"), "gfx90a:sramecc-", "gfx90a:sramecc+"),
        ] {
            assert_eq!(target_rules(right, &object), [""; 0], "{right}");
            assert_eq!(target_rules(wrong, &object), ["entry-target"], "{wrong}");
        }
    }

    #[test]
    fn an_id_that_leaves_a_needed_feature_open_is_a_warning() {
        assert_eq!(target_rules("gfx90a", &gfx90a("")), [""; 0]);
        assert_eq!(target_rules("gfx90a", &gfx90a("xnack+")), ["entry-target-loose"]);
        assert_eq!(
            target_rules("gfx90a:xnack+", &gfx90a("sramecc+:xnack+")),
            ["entry-target-loose"]
        );
        let file = bundle(1, &[("gfx90a", &sample("xnack.hsaco"))]);
        assert!(!kdbind::verify(&file, &Default::default()).unwrap().has_errors());
    }

    #[test]
    fn an_expected_target_needs_code_that_runs_on_it() {
        for (object, id, covered, missing) in [
            (none(), "gfx900", "gfx900:xnack+", "gfx906"),
            (sample("generic.hsaco"), "gfx11-generic", "gfx1101", "gfx1200"),
            (sample("gfx1030.hsaco"), "gfx1030", "gfx1030", "gfx10-3-generic"),
            (gfx90a("xnack+"), "gfx90a:xnack+", "gfx90a:sramecc-:xnack+", "gfx90a:xnack-"),
            (gfx90a("sramecc-"), "gfx90a:sramecc-", "gfx90a", "gfx90a:sramecc+"),
        ] {
            for (file, place) in [(bundle(1, &[(id, &object)]), ":bundle 1"), (object, "")] {
                assert_eq!(lacking(&file, covered), [""; 0], "{covered}");
                assert_eq!(lacking(&file, missing), [place], "{missing}");
            }
        }
    }

    #[test]
    fn each_bundle_must_have_an_expected_target_but_a_row_of_images_only_once() {
        let (first, second) = (none(), sample("xnack.hsaco"));
        let both = bundle(1, &[("gfx900", &first), ("gfx90a:xnack+", &second)]);
        let file = fat_binary(&[both, bundle_of(&first)].concat());
        assert_eq!(lacking(&file, "gfx900"), [""; 0]);
        assert_eq!(lacking(&file, "gfx90a"), [":bundle 2"]);

        let images =
            [image_of(1, &first), offload_binary(1, &[(TRIPLE, "gfx90a:xnack+", &second)])];
        let member = |images: &[Vec<u8>]| host(&[(".llvm.offloading", &images.concat())]);
        let file = archive(&[("both.o", &member(&images)), ("one.o", &member(&images[..1]))]);
        assert_eq!(lacking(&file, "gfx90a"), ["(one.o)"]);
    }

    #[test]
    fn expect_target_takes_a_list_and_names_what_is_there() {
        let scratch = Scratch::new();
        scratch.write(
            "k",
            bundle(1, &[("gfx900", &none()), ("gfx90a:xnack+", &sample("xnack.hsaco"))]),
        );
        scratch.kdbind("verify k --expect-target gfx900,gfx90a").exits(0);
        (scratch.kdbind("verify k --expect-target gfx90a,gfx1100").exits(1))
            .prints("no code that runs on gfx1100, only for gfx900, gfx90a:xnack+");
    }
}
