use serde_json::json;

use super::*;

const BOTH: &str = "--expect-target gfx900,gfx906";

/// As rocBLAS has it: for each GPU a part in assembly, and a fallback part that all share.
fn rocblas() -> Tree {
    let from_source = json!([{"name": "slow", "sizeMapping": {"sourceKernel": true}}]);
    let mut tree =
        Tree::default().with("rocblas/TensileLibrary_fallback.dat", part_index(from_source));
    for gpu in ["gfx900", "gfx906"] {
        let part = format!("TensileLibrary_S_{gpu}");
        let solutions = json!([{"name": "1", "kernelName": "a"}, {"name": "2", "kernelName": "a"}, {"name": "b"}]);
        tree = tree
            .with(
                &format!("rocblas/TensileLibrary_lazy_{gpu}.dat"),
                root_index(&[&part, "TensileLibrary_fallback"]),
            )
            .with(&format!("rocblas/{part}.dat.zlib"), zlib(&part_index(solutions)))
            .with(&format!("rocblas/{part}.co"), kernels(gpu, &["a", "b"]))
            .with(
                &format!("rocblas/TensileLibrary_fallback_{gpu}-xnack-.hsaco"),
                kernels(gpu, &["slow"]),
            )
            .with(&format!("rocblas/Kernels.so-000-{gpu}.hsaco"), kernels(gpu, &["helper"]));
    }
    tree
}

#[test]
pub fn one_missing_file_is_one_finding_with_its_cost() {
    assert_eq!(rocblas().findings(BOTH), NOTHING);
    for (gone, words) in [
        ("S_gfx900.co", "needs 'TensileLibrary_S_gfx900.co' for 3 solutions"),
        ("S_gfx900.dat", "which is not there, so at least 2 solutions are lost"),
        ("fallback.dat", "names 'TensileLibrary_fallback.dat'"),
        ("fallback_gfx906", "needs 'TensileLibrary_fallback_gfx906.hsaco' for 1 solution"),
        ("Kernels.so-000-gfx906", "helper kernels"),
    ] {
        let found = rocblas().without(gone).findings("");
        assert!(found.len() == 1 && found[0].contains(words), "{gone}: {found:?}");
    }
    assert_trips("index-dangling", "", &rocblas().without("S_gfx900.co"), &rocblas());
}

#[test]
fn a_file_must_have_the_kernels_and_the_gpu_of_its_index() {
    let with_code =
        |code| rocblas().with("rocblas/TensileLibrary_S_gfx900.co", code).findings("").concat();
    assert!(with_code(kernels("gfx900", &["b", "c"])).contains("needs kernel 'a' for 2 solutions"));
    assert!(with_code(kernels("gfx906", &["a", "b"])).contains("has no code that runs on gfx900"));
    assert!(with_code(b"text".to_vec()).contains("has no code that runs on gfx900"));
    assert_eq!(with_code(bundle(1, &[("gfx900", &kernels("gfx900", &["a", "b"]))])), "");
}

#[test]
pub fn a_gpu_that_was_removed_whole_is_a_fault_only_if_it_is_expected() {
    let pruned = rocblas().without("gfx906");
    assert_eq!(pruned.findings(""), NOTHING);
    assert_eq!(pruned.rules(BOTH), ["target-missing", "index-missing"]);
    assert_trips("index-missing", BOTH, &rocblas().without("lazy_gfx906"), &rocblas());
    assert_eq!(rocblas().without("lazy").rules(BOTH), ["index-missing"; 2]);
    assert_eq!(
        rocblas().without("lazy").with("rocblas/TensileLibrary.yaml", "a: 1").rules(BOTH),
        NOTHING
    );
}

#[test]
fn with_expected_gpus_only_their_indexes_are_followed() {
    let broken = rocblas().without("S_gfx906.co");
    assert_eq!(broken.rules("--expect-target gfx900"), NOTHING);
    assert_eq!(broken.rules("--expect-target gfx906:xnack-"), ["index-dangling"]);
}

#[test]
fn a_library_needs_a_folder_of_its_own_name() {
    let library = fat_binary(&bundle(1, &[("gfx900", &kernels("gfx900", &["k"]))]));
    let flags = "--expect-target gfx900";
    assert_eq!(rocblas().with("librocblas.so.5", &library).rules(flags), NOTHING);
    let lone = rocblas().with("libhipblaslt-1a2b3c4d.so.1", &library);
    assert_eq!(lone.rules(flags), ["index-missing"]);
    assert_eq!(
        lone.clone().with("include/hipblaslt/a.h", "text").rules(&format!("{flags} --exclude *.h")),
        ["index-missing"]
    );
    // Nothing beside a file that is named alone has been looked at.
    assert_eq!(findings_in(&lone.written(), "tree/libhipblaslt-1a2b3c4d.so.1", flags), NOTHING);
}

#[test]
fn an_excluded_or_linked_file_is_not_missing() {
    assert_eq!(rocblas().findings("--exclude *.co"), NOTHING);
    assert_eq!(rocblas().findings(&format!("{BOTH} --exclude *lazy_gfx906*")), NOTHING);
    let scratch = rocblas().written();
    let script = "mv tree/rocblas/TensileLibrary_S_gfx900.co tree/real; ln -s ../real tree/rocblas/TensileLibrary_S_gfx900.co
                  tar -C tree -cf p.tar .; gzip -k p.tar";
    scratch.shell(script).exits(0);
    for path in ["tree", "p.tar", "p.tar.gz"] {
        assert_eq!(findings_in(&scratch, path, ""), NOTHING);
    }
    scratch.shell("rm tree/real; tar -C tree -cf p.tar .; gzip -kf p.tar").exits(0);
    for path in ["tree", "p.tar", "p.tar.gz"] {
        scratch.kdbind(&format!("verify {path}")).exits(1).prints("index-dangling");
    }
}

#[test]
fn a_familys_folder_above_the_libraries_does_not_join_them() {
    let under = |folder: &str, library: &str, tree: Tree| {
        let moved = tree
            .0
            .into_iter()
            .map(|(path, bytes)| (format!("{folder}/{}", path.replace("rocblas", library)), bytes));
        Vec::from_iter(moved)
    };
    let whole = under("sdk_gfx90X", "hipblaslt", rocblas());
    let pruned = under("sdk_gfx90X", "rocblas", rocblas().without("gfx906"));
    let tree = Tree([whole, pruned].concat().into_iter().collect());
    assert_eq!(tree.rules(BOTH), ["index-missing", "target-missing"]);

    let apart = [("gfx900", "gfx906"), ("gfx906", "gfx900")]
        .map(|(own, other)| under(&format!("sdk_{own}"), "rocblas", rocblas().without(other)));
    assert_eq!(Tree(apart.concat().into_iter().collect()).rules(BOTH), NOTHING);
}

#[test]
fn an_empty_file_is_no_index_and_no_store() {
    for name in ["TensileLibrary_lazy_gfx900.dat", "k.aks2"] {
        let sound =
            Tree::default().with("k", sample("none.hsaco")).with("none.aks2", aks2(&[("a", &[])]));
        assert_eq!(sound.with(name, "").rules(""), ["code-unread"]);
    }
    assert_eq!(
        rocblas().with("rocblas/Kernels.so-000-gfx900.hsaco", "").rules(""),
        ["index-dangling"]
    );
}

#[test]
fn packages_that_are_installed_together_complete_each_other_and_other_builds_do_not() {
    let shared = Tree::default().with(
        "rocblas/TensileLibrary_fallback.dat",
        &rocblas().0["rocblas/TensileLibrary_fallback.dat"],
    );
    let own = rocblas().without("fallback.dat");
    let wheels = Tree::default()
        .with("host.whl", shared.wheel())
        .with("a.whl", own.clone().without("gfx906").wheel())
        .with("b.whl", own.without("gfx900").wheel());
    assert_eq!(wheels.findings(BOTH), NOTHING);
    assert_eq!(wheels.without("host").rules(""), ["index-dangling"; 2]);

    let builds = Tree::default()
        .with("a.whl", rocblas().wheel())
        .with("b.whl", rocblas().without("S_gfx900.co").wheel());
    assert_eq!(builds.rules(""), ["index-dangling"]);
}

#[test]
fn a_name_in_an_index_leads_nowhere_but_into_its_folder() {
    let outside = rocblas().with("other.dat", part_index(json!([])));
    for name in ["../other", "/etc/passwd", "../rocblas/TensileLibrary_fallback"] {
        let tree =
            outside.clone().with("rocblas/TensileLibrary_lazy_gfx900.dat", root_index(&[name]));
        assert_eq!(tree.rules(""), ["index-dangling"], "{name}");
    }
}

#[test]
fn other_orders_of_keys_and_format_2_are_read() {
    let solution = json!({"name": "gone"});
    let library = json!({"type": "Single", "rows": []});
    let packed = rmp_serde::to_vec(&solution).unwrap();
    let mut format_2 = index_of(&[
        ("format_version", json!(2)),
        ("solutions_index", json!([0, 0, 1])),
        ("library", library.clone()),
    ]);
    format_2[0] += 1;
    format_2.extend(
        [b"\xaesolutions_blob\xc4", &[2 * packed.len() as u8][..], &packed, &packed].concat(),
    );
    let sorted = index_of(&[
        ("version", json!("4")),
        ("library", library),
        ("solutions", json!([solution, solution])),
    ]);
    for index in [format_2, sorted] {
        let found =
            rocblas().with("rocblas/TensileLibrary_S_gfx900.dat.zlib", zlib(&index)).findings("");
        assert!(found.concat().contains("needs kernel 'gone' for 2 solutions"), "{found:?}");
    }
}

#[test]
fn a_damaged_index_is_one_finding() {
    for path in ["rocblas/TensileLibrary_lazy_gfx900.dat", "rocblas/TensileLibrary_fallback.dat"] {
        let index = &rocblas().0[path];
        for len in (13..index.len()).step_by(29) {
            assert_eq!(
                rocblas().with(path, &index[..len]).rules(BOTH),
                ["container-damaged"],
                "{len}"
            );
        }
    }
    let path = "rocblas/TensileLibrary_S_gfx900.dat.zlib";
    let packed = &rocblas().0[path];
    assert_eq!(rocblas().with(path, &packed[..packed.len() - 1]).rules(""), ["container-damaged"]);
    assert_eq!(rocblas().with(path, "garbage").rules(""), ["index-dangling"]);
    assert_eq!(
        rocblas().with("rocblas/TensileLibrary_lazy_gfx900.dat", "garbage").rules(""),
        ["code-unread"]
    );
}

#[test]
fn a_bomb_or_a_deep_index_is_refused() {
    let start = b"\x82\xa9solutions\x90\xa7library";
    let deep = [&start[..], &[0x91; 100_000], &[0]].concat();
    let bomb = zlib(&[&start[..], b"\xc6\x01\0\0\0", &vec![0; 1 << 24]].concat());
    for index in [deep, bomb] {
        let tree = rocblas().with("rocblas/TensileLibrary_fallback.dat", index);
        assert_eq!(tree.rules("--max-inflated 1M"), ["limit-exceeded"]);
    }
}

/// One GPU's index with its only part, in a folder.
fn with_library(tree: Tree, folder: &str, gpu: &str) -> Tree {
    let part = format!("TensileLibrary_S_{gpu}");
    tree.with(&format!("{folder}/TensileLibrary_lazy_{gpu}.dat"), root_index(&[&part]))
        .with(&format!("{folder}/{part}.dat"), part_index(json!([{"name": "a"}])))
        .with(&format!("{folder}/{part}.co"), kernels(gpu, &["a"]))
}

fn library_in(folder: &str) -> Tree {
    with_library(Tree::default(), folder, "gfx900")
}

#[test]
fn an_index_counts_only_in_the_folder_that_the_library_opens() {
    let gfx900 = "--expect-target gfx900";
    for folder in ["", "/gfx900", "/gfx900-xnack-"] {
        assert_eq!(library_in(&format!("rocblas/library{folder}")).rules(gfx900), NOTHING);
    }
    let hidden = |library: &str| {
        library_in(&format!("{library}/library"))
            .with(&format!("{library}/library/gfx900/x"), "left")
    };
    assert_eq!(hidden("hipblaslt").rules(gfx900), NOTHING);
    for tree in [
        hidden("rocblas"),
        library_in("rocblas/library/gfx900-xnack+"),
        library_in("hipblaslt/library/gfx906"),
    ] {
        assert_eq!(tree.rules(gfx900), ["index-missing"]);
        tree.written()
            .kdbind(&format!("verify tree {gfx900}"))
            .exits(1)
            .prints("the folder that it opens");
    }
    for path in ["tree/rocblas", "tree/rocblas/library"] {
        let command = format!("verify {path} {gfx900}");
        hidden("rocblas").written().kdbind(&command).exits(1).prints("[index-missing]");
        library_in("rocblas/library").written().kdbind(&command).exits(0);
    }
    let beside_an_empty_folder =
        "mkdir tree/rocblas/library/gfx900; kdbind verify tree --expect-target gfx900";
    library_in("rocblas/library").written().shell(beside_an_empty_folder).exits(1);
}

#[test]
fn an_index_that_the_gpu_does_not_open_is_not_followed() {
    let tree = with_library(
        library_in("rocblas/library/gfx900-xnack-"),
        "rocblas/library/gfx900-xnack+",
        "gfx900",
    )
    .without("xnack+/TensileLibrary_S_gfx900.co");
    assert_eq!(tree.rules("--expect-target gfx900"), NOTHING);
    assert_eq!(tree.rules("--expect-target gfx900:xnack+"), ["index-dangling"]);
}

#[test]
fn a_missing_index_is_an_error_only_beside_other_files_of_its_gpu() {
    let verify =
        |tree: Tree| tree.written().kdbind(&format!("verify tree {BOTH} --allow target-missing"));
    verify(rocblas().without("lazy_gfx906")).exits(1).prints("error[index-missing]");
    verify(rocblas().without("gfx906")).exits(0).prints("warning[index-missing]");
}

#[test]
fn a_mapping_is_missing_only_where_another_gpu_has_its_own() {
    let both = with_library(library_in("hipblaslt/library"), "hipblaslt/library", "gfx906");
    let with_mapping = |tree: Tree, gpu: &str| {
        tree.with(
            &format!("hipblaslt/library/TensileLiteLibrary_lazy_{gpu}Mapping.dat"),
            b"\x81\xa10\xa1a",
        )
    };
    assert_eq!(both.rules(BOTH), NOTHING);
    let with_one = with_mapping(both, "gfx900_");
    assert_eq!(with_one.rules(BOTH), ["index-dangling"]);
    assert_eq!(with_one.rules("--expect-target gfx900"), NOTHING);
    assert_eq!(with_mapping(with_one.clone(), "gfx906_").rules(BOTH), NOTHING);
    assert_eq!(with_mapping(with_one, "").rules(BOTH), NOTHING);
}
