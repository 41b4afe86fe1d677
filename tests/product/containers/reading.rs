use super::*;

#[test]
fn bundles_of_any_alignment_are_read() {
    for align in [1, 2, 3, 8, 16, 4096] {
        let bytes = bundle(align, &[("gfx900", &none()), ("gfx1030", &sample("gfx1030.hsaco"))]);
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
        let row = kinds.iter().flat_map(|item| padded(item, align)).collect::<Vec<_>>().repeat(8);
        let expected: Vec<_> = (1..=56).map(|n| format!(":bundle {n}:gfx900")).collect();
        assert_eq!(places(&fat_binary(&row)), expected);
    }
}

#[test]
fn offload_binaries_stand_in_a_row_and_version_2_has_several_images() {
    let (first, second) = (none(), sample("xnack.hsaco"));
    let two = offload_binary(2, &[(TRIPLE, "gfx900", &first), (TRIPLE, "gfx90a:xnack+", &second)]);
    let file = host(&[(".llvm.offloading", &[image_of(1, &first), two].concat())]);
    assert_eq!(places(&file), [":image 1:gfx900", ":image 2:gfx900", ":image 2:gfx90a:xnack+"]);
    assert_clean(&file);
}

#[test]
fn a_place_names_the_section_where_a_host_file_has_two() {
    let (fat, image) = (bundle_of(&none()), image_of(1, &none()));
    let file = host(&[(".hip_fatbin", &fat), (".rodata", BITCODE), (".llvm.offloading", &image)]);
    assert_eq!(places(&file), [":.hip_fatbin:bundle 1:gfx900", ":.llvm.offloading:image 1:gfx900"]);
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
    let images =
        [(TRIPLE, "gfx90a", BITCODE), ("nvptx64", "sm_80", &cubin), (TRIPLE, "gfx900", &object)];
    let members = [("a.bc", BITCODE), ("unlinked.o", &sample("unlinked.o")), ("k.hsaco", &object)];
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
