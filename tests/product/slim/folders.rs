//! Folders, from which the files of other GPUs go too.

use std::os::unix::fs::symlink;

use super::*;

/// The folder `in` has each kind of file for gfx900 and for gfx906.
fn installation() -> Scratch {
    let scratch = Scratch::new();
    for gpu in ["gfx900", "gfx906"] {
        let (part, object) = (format!("TensileLibrary_S_{gpu}"), kernels(gpu, &["k"]));
        for (path, bytes) in [
            (format!("rocblas/library/TensileLibrary_lazy_{gpu}.dat"), root_index(&[&part])),
            (format!("rocblas/library/{part}.dat"), part_index(json!([{"name": "k"}]))),
            (format!("rocblas/library/{part}.co"), object.clone()),
            (format!("aotriton.images/amd-{gpu}/a.aks2"), aks2(&[("k", &object)])),
            (
                format!("aotriton.images/amd-{gpu}/b.zip"),
                zip(0, &[("b", &aks2(&[("k", &object)]))]),
            ),
            (format!(".kpack/{gpu}.kpack"), kpack(gpu, true, &[("a#0", &object)])),
            (format!("own/{gpu}.hsaco"), object),
        ] {
            scratch.write(&format!("in/{path}"), bytes);
        }
    }
    scratch.write("in/bundles", two_gpus());
    scratch.write("in/only-gfx906", bundle(8, &[("gfx906", &object(0x52f))]));
    scratch.write("in/notes-gfx906.txt", "text");
    scratch
}

#[test]
fn only_the_files_go_that_the_tree_proves_to_be_for_other_gpus() {
    let scratch = installation();
    let of_gfx906 = |folder: &str| {
        scratch.shell(&format!("cd {folder}; find . -type f -path '*906*' | sort")).stdout
    };
    let before = of_gfx906("in");
    (scratch.kdbind("slim in --target gfx900 -o out").exits(0))
        .prints("own/gfx906.hsaco")
        .prints("is not emptied");
    assert_eq!(of_gfx906("in"), before);
    assert_eq!(of_gfx906("out"), "./notes-gfx906.txt\n./only-gfx906\n./own/gfx906.hsaco\n");
    scratch.kdbind("verify out/rocblas --expect-target gfx900 --deny index-dangling").exits(0);

    report(&scratch, "in --target gfx900 --in-place");
    scratch.shell("diff -r in out").exits(0);
    let again = report(&scratch, "in --target gfx900 --in-place");
    assert_eq!(again["size_before"], again["size_after"]);
}

#[test]
fn nothing_goes_that_the_index_of_a_kept_gpu_names() {
    let scratch = installation();
    let shared = root_index(&["TensileLibrary_S_gfx900", "TensileLibrary_S_gfx906"]);
    scratch.write("in/rocblas/library/TensileLibrary_lazy_gfx900.dat", shared);
    scratch.shell("cp -R in before").exits(0);
    scratch.kdbind("slim in --target gfx900 --in-place").exits(1).complains("index-dangling");
    scratch.shell("diff -r in before").exits(0);
}

#[test]
fn no_link_is_written_through_and_no_folder_is_overwritten() {
    let scratch = installation();
    scratch.write("outside/k", two_gpus());
    symlink("../outside/k", scratch.path("in/file")).unwrap();
    symlink("../outside", scratch.path("in/folder")).unwrap();
    scratch.kdbind("slim in --compress -o outside").exits(2).complains("new or an empty");
    scratch.kdbind("slim in --compress -o in/out").exits(2).complains("inside");
    scratch.kdbind("slim in --compress -o out").exits(0);
    scratch.kdbind("slim in --compress --in-place").exits(0).prints("a link to a file outside");
    assert!(scratch.path("out/file").is_symlink() && scratch.path("in/file").is_symlink());
    assert!(scratch.read("outside/k") == two_gpus());
}

#[test]
fn a_new_folder_is_written_whole_or_not_at_all() {
    let scratch = installation();
    scratch.write("in/cut", &two_gpus()[..9000]);
    scratch.kdbind("slim in --compress -o out").exits(1).complains("cut");
    assert_eq!(scratch.list(""), ["in"]);
}

#[test]
fn the_record_of_an_installed_package_follows() {
    let scratch = installation();
    let lines = |paths: &[&str]| {
        let line = |path: &&str| wheels::line_of_record(path, &scratch.read(&format!("in/{path}")));
        String::from_iter(paths.iter().map(line))
    };
    scratch.write(
        "in/p-1.dist-info/RECORD",
        lines(&["bundles", ".kpack/gfx906.kpack", "only-gfx906"]),
    );
    report(&scratch, "in --target gfx900 --in-place");
    assert_eq!(
        scratch.read("in/p-1.dist-info/RECORD"),
        lines(&["bundles", "only-gfx906"]).as_bytes()
    );
}

#[test]
fn hard_links_stay_linked_and_a_symbolic_link_goes_with_its_file() {
    let scratch = installation();
    scratch
        .shell("cd in; ln bundles second; ln notes* more; ln -s .kpack/gfx906.kpack gone")
        .exits(0);
    report(&scratch, "in --target gfx900 -o out");
    report(&scratch, "in --target gfx900 --in-place");
    for folder in ["in", "out"] {
        let script = "[ bundles -ef second ]; [ notes* -ef more ]; [ ! -L gone ]";
        scratch.shell(&format!("cd {folder}; {script}")).exits(0);
        assert!(scratch.read(&format!("{folder}/second")).len() < two_gpus().len());
    }
}

#[test]
fn the_report_names_each_file_once_and_no_gpu_as_both_kept_and_dropped() {
    let scratch = installation();
    scratch.write("in/gfx906.kdb", padded(b"SQLite format 3\0\x10\0tablekern_dbkern_db", 4096));
    let slimmed = scratch.kdbind("slim in --target gfx900 --dry-run").exits(0);
    assert!(
        !slimmed.prints("gfx906.kdb").prints("kept: gfx900, gfx906").stdout.contains("dropped")
    );

    scratch.write("in/cut", &two_gpus()[..9000]);
    let failed = scratch.kdbind("slim in --compress --dry-run --format json").exits(1).json();
    assert_eq!(failed["failures"][0]["path"].as_str().unwrap().matches("in/cut").count(), 1);
}
