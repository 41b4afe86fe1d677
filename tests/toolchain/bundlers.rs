//! Containers that kdbind wrote, read by LLVM's tools; and a library that Debian ships.

use crate::oracle::compare;
use crate::support::{Scratch, project};

const TARGETS: &str = "hipv4-amdgcn-amd-amdhsa--gfx900,hipv4-amdgcn-amd-amdhsa--gfx1030";

fn bundler(scratch: &Scratch, llvm: u32, arguments: &str) {
    let program = format!("/usr/lib/llvm-{llvm}/bin/clang-offload-bundler");
    scratch.run(&program, &format!("-type=o {arguments}")).exits(0);
}

/// Checks that a bundle holds patches of `first`, with so many handles, and of `gfx1030.hsaco`.
fn assert_unpacks(scratch: &Scratch, llvm: u32, bundle: &str, (first, handles): (&str, usize)) {
    let outputs = "-output=first -output=second";
    bundler(scratch, llvm, &format!("-unbundle -input={bundle} -targets={TARGETS} {outputs}"));
    for (original, patched, handles) in [(first, "first", handles), ("gfx1030.hsaco", "second", 3)]
    {
        let compared = compare(&project("testdata").join(original), &scratch.path(patched));
        assert_eq!(compared, Ok(handles), "{original} in {bundle}, by bundler {llvm}");
    }
}

#[test]
fn the_bundlers_unpack_patched_bundles() {
    // LLVM 19 cannot read version 3 at all.
    for (bundle, readers) in
        [("two.bundle", &[19, 22][..]), ("version2.ccob", &[19, 22]), ("version3.ccob", &[22])]
    {
        let scratch = Scratch::with(&[bundle]);
        scratch.kdbind(&format!("patch {bundle}")).exits(0);
        for &llvm in readers {
            assert_unpacks(&scratch, llvm, bundle, ("enqueue.hsaco", 3));
        }
    }
}

#[test]
fn the_bundlers_unpack_bundles_in_which_an_object_grew() {
    let scratch = Scratch::with(&["query.hsaco", "gfx1030.hsaco"]);
    let inputs = "-input=/dev/null -input=query.hsaco -input=gfx1030.hsaco";
    let targets = format!("-targets=host-x86_64-unknown-linux-gnu,{TARGETS}");
    for (writer, flags, readers) in [
        (22, "", &[19, 22][..]),
        (22, "-bundle-align=4096", &[19, 22]),
        (19, "-compress", &[19, 22]),
        (22, "-compress", &[22]),
    ] {
        bundler(&scratch, writer, &format!("{inputs} {targets} {flags} -output=bundle"));
        scratch.kdbind("patch bundle").exits(0);
        for &llvm in readers {
            assert_unpacks(&scratch, llvm, "bundle", ("query.hsaco", 1));
            assert!(scratch.read("first").len() > scratch.read("query.hsaco").len());
        }
    }
}

#[test]
fn llvm_unpacks_a_patched_offload_binary() {
    let scratch = Scratch::with(&["two.offloadbin"]);
    scratch.kdbind("patch two.offloadbin").exits(0);
    for (gpu, original) in [("gfx900", "enqueue.hsaco"), ("gfx1030", "gfx1030.hsaco")] {
        let arguments = format!("two.offloadbin --image=file={gpu},arch={gpu}");
        scratch.run("/usr/lib/llvm-22/bin/llvm-offload-binary", &arguments).exits(0);
        assert_eq!(compare(&project("testdata").join(original), &scratch.path(gpu)), Ok(3));
    }
}

/// Links a library with GNU ld and with lld, and checks the first bundle in each.
fn assert_links(scratch: &Scratch, inputs: &str) {
    for linker in ["ld.bfd", "ld.lld-22"] {
        scratch.run(linker, &format!("-shared {inputs} -o linked.so")).exits(0);
        scratch.kdbind("verify linked.so").exits(0);
        scratch.run("llvm-objcopy-22", "--dump-section .hip_fatbin=fatbin linked.so").exits(0);
        assert_unpacks(scratch, 22, "fatbin", ("enqueue.hsaco", 3));
    }
}

#[test]
fn a_patched_host_object_links() {
    let scratch = Scratch::with(&["libhost.a"]);
    scratch.run("llvm-ar-22", "x libhost.a").exits(0);
    for object in ["one.o", "two.o"] {
        scratch.kdbind(&format!("patch {object}")).exits(0);
        assert_links(&scratch, object);
    }
}

#[test]
fn a_patched_archive_links_by_its_symbol_index() {
    let scratch = Scratch::with(&["libhost.a"]);
    scratch.kdbind("patch libhost.a").exits(0);
    for symbol in ["one", "two"] {
        assert_links(&scratch, &format!("-u {symbol} libhost.a"));
    }
}

#[test]
fn debians_rocrand_has_seven_code_objects_and_no_error() {
    let scratch = Scratch::new();
    scratch.shell("apt-get download librocrand1").exits(0);
    let report = scratch.kdbind("verify . --format json").exits(0).json();
    assert_eq!(report["objects"].as_array().unwrap().len(), 7);
}

#[test]
fn packages_that_the_usual_tools_wrote_are_read() {
    let scratch = Scratch::with(&["libhost.so", "none.hsaco"]);
    let long = "n".repeat(150);
    let script = format!(
        "mkdir -p out root/DEBIAN root/{long}; mv libhost.so none.hsaco root/{long}; ln -s {long} root/link
         printf 'Package: k\\nVersion: 1\\nArchitecture: all\\nMaintainer: none\\nDescription: k\\n' > root/DEBIAN/control
         for z in gzip xz zstd none; do dpkg-deb -Z$z -b root out/$z.deb; done
         for z in gz xz zst; do tar -caf out/k.tar.$z root; done
         tar --format=pax -cf out/pax.tar root
         zip -qry out/k.zip root; zip -qry -fz out/64.zip root; zip -qry - root | cat > out/piped.zip"
    );
    scratch.shell(&script).exits(0);
    for package in scratch.list("out") {
        let ran = scratch
            .kdbind(&format!("verify out/{package} --allow handle-unbound --deny code-unread"));
        ran.exits(0).prints("5 code objects");
        scratch.kdbind(&format!("inspect out/{package}")).prints(&format!("{long}/none.hsaco)"));
    }
    scratch.shell("zip -qr -P secret k.zip root; kdbind verify k.zip").exits(1).prints("encrypted");
}

#[test]
fn windows_files_that_llvm_wrote_are_read() {
    let scratch = Scratch::with(&["version3.ccob"]);
    scratch.write("k.s", ".section .hip_fatbin,\"dr\"\n.incbin \"version3.ccob\"\n");
    let script = "clang-22 -target x86_64-pc-windows-msvc -c k.s -o k.obj
        lld-link-22 /dll /noentry k.obj /out:k.dll; lld-link-22 /lib k.obj /out:static.lib";
    scratch.shell(script).exits(0);
    for file in ["k.obj", "k.dll", "static.lib"] {
        scratch.kdbind(&format!("inspect {file}")).exits(0).prints(":bundle 1:gfx1030:");
    }
}

#[test]
fn the_bundler_unpacks_the_patched_sections_of_an_object_file() {
    let scratch = Scratch::with(&["enqueue.hsaco", "gfx1030.hsaco"]);
    scratch.shell("echo 'int x;' | cc -xc -c - -o host.o").exits(0);
    let inputs = "-input=host.o -input=enqueue.hsaco -input=gfx1030.hsaco";
    bundler(
        &scratch,
        22,
        &format!("{inputs} -targets=host-x86_64-unknown-linux-gnu,{TARGETS} -output=k.o"),
    );
    assert!(scratch.read("k.o").starts_with(b"\x7fELF"));
    scratch.kdbind("patch k.o").exits(0);
    assert_unpacks(&scratch, 22, "k.o", ("enqueue.hsaco", 3));
}
