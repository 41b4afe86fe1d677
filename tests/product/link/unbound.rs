//! No way past the wrapper is silent, and a build sees when the shim has changed.

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::{COPY, install, log, patched, with_linker};
use crate::support::sample;

#[test]
fn a_device_link_whose_output_is_not_found_is_a_warning() {
    let scratch = with_linker("cat enqueue.hsaco > elsewhere");
    scratch.write("k.o", sample("unlinked.o"));
    scratch.write("host.so", sample("libhost.so"));
    for (arguments, is_missed) in [
        ("k.o", true),
        ("-m elf64_amdgpu host.so -o out", true),
        ("-lunknown", true),
        ("k.o -o -", true),
        ("host.so", false),
        ("-m elf_x86_64 -lunknown", false),
        ("k.o -r", false),
        ("k.o -plugin-opt=emit-asm", false),
        ("k.o -o /dev/null", false),
        ("-v", false),
    ] {
        let script = format!(": > log; KDBIND_LOG=log kdbind link --linker ./ld -- {arguments}");
        let ran = scratch.shell(&script).exits(0);
        assert_eq!(ran.stderr.contains("was not bound"), is_missed, "{arguments}");
        assert_eq!(log(&scratch)[0][0], if is_missed { "missed" } else { "passed" });
    }
}

#[test]
fn a_device_link_into_a_pipe_is_a_warning() {
    let scratch = with_linker(r#"cat "$1" > "$3""#);
    let script = "mkfifo pipe; cat pipe > got &
                  kdbind link --linker ./ld -- enqueue.hsaco -o pipe; wait";
    scratch.shell(script).exits(0).complains("warning: pipe: the linker wrote into this pipe");
    assert!(scratch.read("got") == sample("enqueue.hsaco"));
}

#[test]
fn an_output_is_found_through_a_scripts_own_search_directory() {
    let scratch = with_linker("cat enqueue.hsaco > named");
    scratch.write("script", "SEARCH_DIR(dir) INCLUDE inner");
    scratch.write("dir/inner", "OUTPUT(named)");
    assert_eq!(scratch.kdbind("link --linker ./ld -- -T script").exits(0).stderr, "");
    assert!(scratch.read("named") == patched("enqueue.hsaco", ""));
}

#[test]
fn what_a_failed_linker_has_written_is_older_than_its_input() {
    let scratch = with_linker(&format!("{COPY}; exit 1"));
    scratch.kdbind("link --linker ./ld -- enqueue.hsaco -o out").exits(1);
    scratch.shell("test out -ot enqueue.hsaco").exits(0);
}

#[test]
fn the_eval_of_a_failed_shim_fails() {
    let scratch = with_linker(COPY);
    scratch.write("taken/lld", "");
    for arguments in ["d --linker ./gone", "d", "d --linker ./ld --hide all", "taken --linker ./ld"]
    {
        let ran = scratch.shell(&format!(r#"eval "$(kdbind shim {arguments})"; echo went on"#));
        assert_eq!(ran.exits(1).stdout, "", "{arguments}");
    }
}

#[test]
fn a_shim_is_written_again_only_if_it_changes() {
    let scratch = with_linker(COPY);
    let make = |options: &str| {
        scratch.kdbind(&format!("shim d --linker ./ld {options}")).exits(0);
        let file = fs::metadata(scratch.path("d/ld.lld")).unwrap();
        (file.ino(), file.modified().unwrap())
    };
    let first = make("");
    assert_eq!(make(""), first);
    assert_ne!(make("--hide handles"), first);
    scratch
        .shell("chmod -x d/lld; kdbind shim d --linker ./ld --hide handles; test -x d/lld")
        .exits(0);
}

#[test]
fn a_shim_with_options_is_added_once_to_the_files_that_ccache_hashes() {
    let scratch = with_linker(COPY);
    install(&scratch, "bin/ccache", r#"echo "${CCACHE_EXTRAFILES-configured}""#);
    let ran = scratch.shell(
        r#"PATH=$PWD/bin:$PATH; unset CCACHE_EXTRAFILES
           eval "$(kdbind shim d --linker ./ld)"
           test "${CCACHE_EXTRAFILES-unset}" = unset
           eval "$(kdbind shim d --linker ./ld --hide handles)"
           eval "$(kdbind shim d --linker ./ld --hide kernels)"
           test "$CCACHE_EXTRAFILES" = "configured:$(pwd -P)/d/ld.lld""#,
    );
    ran.exits(0);
}

#[test]
fn every_shim_is_added_once_to_the_files_that_sccache_hashes() {
    let script = r#"export SCCACHE_EXTRAFILES=mine
                    eval "$(kdbind shim d --linker ./ld)"
                    eval "$(kdbind shim d --linker ./ld)"
                    test "$SCCACHE_EXTRAFILES" = "mine:$(pwd -P)/d/ld.lld""#;
    with_linker(COPY).shell(script).exits(0);
}

#[test]
fn each_installed_version_of_lld_gets_a_shim_that_runs_that_version() {
    let scratch = with_linker(COPY);
    for version in ["beside/ld.lld-98", "beside/ld.lld-97", "bin/ld.lld-99"] {
        install(&scratch, version, &format!("echo {version}; {COPY}"));
    }
    let make = "PATH=bin:$PATH kdbind shim d --linker beside/ld.lld-98";
    scratch.shell(make).exits(0);
    for (shim, real) in
        [("ld.lld-98", "beside/ld.lld-98"), ("ld.lld-97", "beside/ld.lld-97"), ("ld.lld-99", "bin")]
    {
        scratch.shell(&format!("rm -f out; d/{shim} enqueue.hsaco -o out")).exits(0).prints(real);
        assert!(scratch.read("out") == patched("enqueue.hsaco", ""));
    }
    scratch.shell(&format!("rm bin/ld.lld-99; {make}; test ! -e d/ld.lld-99")).exits(0);
}

#[test]
fn the_outputs_name_never_holds_the_unbound_file() {
    // The last `-o` counts, as for lld.
    let linker = r#"for word; do [ "$last" = -o ] && to=$word; last=$word; done
                    cat enqueue.hsaco > "$to"; test ! -e dir/out"#;
    let scratch = with_linker(linker);
    scratch.write("script", "OUTPUT(dir/out)");
    scratch.write("rsp", "-o dir/out");
    for arguments in ["-o dir/out", "-odir/out", "--output=dir/out", "@rsp", "-T script"] {
        let script = format!(
            "rm -rf dir; mkdir dir; kdbind link --linker ./ld -- enqueue.hsaco {arguments}"
        );
        scratch.shell(&script).exits(0);
        assert_eq!(scratch.list("dir"), ["out"], "{arguments}");
        assert!(scratch.read("dir/out") == patched("enqueue.hsaco", ""), "{arguments}");
    }
}

#[test]
fn links_of_one_output_at_the_same_time_do_not_share_a_folder() {
    let scratch = with_linker(COPY);
    let script = "for n in $(seq 16); do
                    kdbind link --linker ./ld -- enqueue.hsaco -o out || touch failed &
                  done; wait";
    assert_eq!(scratch.shell(script).exits(0).stderr, "");
    assert!(scratch.read("out") == patched("enqueue.hsaco", ""));
    assert_eq!(scratch.list(".").len(), 6);
}

#[test]
fn a_failed_binding_removes_an_earlier_output_too() {
    let scratch = with_linker(COPY);
    scratch.write("out", "old");
    scratch.kdbind("link --linker ./ld -- rel.hsaco -o out").exits(1).complains("error: out: ");
    assert_eq!(scratch.list(".").len(), 5);
}
