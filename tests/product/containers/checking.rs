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
            assert!(kdbind::patch(cut, &Default::default()).is_err(), "kind {kind}, {len} bytes");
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
fn an_unknown_version_or_method_is_called_that() {
    let (packed, image) =
        (compressed(3, Method::Zstd(3), &bundle_of(&none())), image_of(2, &none()));
    assert_clean(&packed);
    assert_clean(&image);
    for file in [with(&packed, 4, 2, 4), with(&packed, 6, 2, 2), with(&image, 4, 4, 9)] {
        assert_unread(&file, "is unknown to kdbind");
    }
}

#[test]
fn an_entry_for_amdgpu_must_hold_code() {
    let (good, broken) = (none(), with(&none(), 0, 4, 0));
    assert_damaged(&bundle(1, &[("gfx900", &good), ("gfx906", &broken)]), "container-damaged");
    assert_clean(&bundle(1, &[("gfx900", &good), ("cuda-nvptx64-nvidia-cuda--sm_80", &broken)]));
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
                assert_eq!(rules(&file)[0], "bundle-size", "{version} {method:?} {field} {wrong}");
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
    assert_eq!(target_rules("gfx90a:xnack+", &gfx90a("sramecc+:xnack+")), ["entry-target-loose"]);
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
    assert_eq!(lacking(&file, "gfx90a:xnack+"), [":bundle 2"]);

    let images = [image_of(1, &first), offload_binary(1, &[(TRIPLE, "gfx90a:xnack+", &second)])];
    let member = |images: &[Vec<u8>]| host(&[(".llvm.offloading", &images.concat())]);
    let file = archive(&[("both.o", &member(&images)), ("one.o", &member(&images[..1]))]);
    assert_eq!(lacking(&file, "gfx90a:xnack+"), ["(one.o)"]);
}

#[test]
fn expect_target_takes_a_list_and_names_what_is_there() {
    let scratch = Scratch::new();
    scratch
        .write("k", bundle(1, &[("gfx900", &none()), ("gfx90a:xnack+", &sample("xnack.hsaco"))]));
    scratch.kdbind("verify k --expect-target gfx900,gfx90a:xnack+").exits(0);
    scratch.kdbind("verify k --expect-target MI250X").exits(1).prints("XNACK is off by default");
    scratch.kdbind("doctor k --gpu MI250X").exits(1).prints("needs the other XNACK mode");
    (scratch.kdbind("verify k --expect-target gfx90a,gfx1100").exits(1))
        .prints("no code that runs on gfx1100, only for gfx900, gfx90a:xnack+");
}

#[test]
fn among_many_compressed_bundles_only_the_one_with_a_wrong_hash_is_named() {
    let sized = |number: usize| {
        let plain = padded(&bundle_of(&none()), 1 << 10);
        compressed(3, Method::Zstd(3), &[plain, vec![0; number * 7 % 11 * 333]].concat())
    };
    for wrong in [0, 6, 10] {
        let mut bundles = Vec::from_iter((0..11).map(sized));
        bundles[wrong][24] ^= 1;
        let found = findings(&fat_binary(&bundles.concat()), &[]);
        assert_eq!(found, [(format!(":bundle {}", wrong + 1), "bundle-hash")]);
    }
}

#[test]
fn an_id_that_hip_cannot_match_is_an_error_if_the_bundle_has_no_other() {
    let (object, scratch) = (none(), Scratch::new());
    let verify = |entries: &[(&str, &[u8])]| {
        scratch.write("k", bundle(1, entries));
        scratch.kdbind("verify k")
    };
    verify(&[("gfx900:xnak-", &object)]).exits(1).prints("error[entry-id]");
    verify(&[("gfx900:xnak-", &object), ("gfx900", &object)]).exits(0).prints("warning[entry-id]");
}
