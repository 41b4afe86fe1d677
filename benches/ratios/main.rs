//! `cargo bench`: times whole processes beside their peers, and prints the ratios of the medians.
//! `docs/reference/performance.md` has the method and the packages that it needs.

mod inputs;
mod measure;

use std::path::Path;

use measure::{medians, peak_megabytes};

fn main() {
    let directory = &Path::new(env!("CARGO_TARGET_TMPDIR")).join("ratios");
    std::fs::create_dir_all(directory)
        .and_then(|()| std::env::set_current_dir(directory))
        .expect("a directory to work in");
    inputs::make();
    println!("| Work | Peer | kdbind | Peer | Ratio |\n|---|---|---|---|---|");
    binding();
    packages();
    plain_files();
}

fn binding() {
    let patches =
        ["kdbind patch five.hsaco -o out0", "patchelf --set-soname x --output out1 five.hsaco"];
    time("`patch -o`, 5 handles", "`patchelf --set-soname`", medians(500, patches));
    let links = ["shim/ld.lld -shared five.o -o out0", "ld.lld-22 -shared five.o -o out1"];
    time("A small link through the shim", "plain `ld.lld-22`", medians(200, links));
    let large = ["kdbind patch 10000.hsaco -o out0", "ld.lld-22 -shared 10000.o -o out1"];
    time("`patch -o`, 10,000 handles", "`ld.lld-22` linking it", medians(60, large));
}

fn packages() {
    for (name, file) in [("libhipblaslt1", "libhipblaslt1.deb"), ("librocblas4", "librocblas4.deb")]
    {
        let own = format!("kdbind verify {file}");
        let lines = [&own[..], &format!("dpkg-deb --fsys-tarfile {file}")];
        let work = format!("`verify` of Debian's `{name}`");
        time(&work, "`dpkg-deb --fsys-tarfile`", medians(5, lines));
        memory(lines);
    }
    let tree = ["kdbind verify hipblaslt", "kdbind verify hipblaslt --allow bundle-hash"];
    time("`verify` of `libhipblaslt1`, unpacked", "with `--allow bundle-hash`", medians(9, tree));
    memory(tree);

    wheel("the `tensorflow-rocm` wheel", "tensorflow.whl", 5);
    wheel("a wheel with a library of 5 GB", "large.whl", 1);
    wheel("the `jax-rocm7-pjrt` wheel", "jax.whl", 5);
    let summary = ["kdbind inspect --summary jax.whl", "unzip -t jax.whl"];
    time("`inspect --summary` of it", "the same", medians(5, summary));
}

fn wheel(name: &str, file: &str, rounds: usize) {
    let own = format!("kdbind verify {file}");
    let lines = [&own[..], &format!("unzip -t {file}")];
    time(&format!("`verify` of {name}"), "`unzip -t`", medians(rounds, lines));
    memory(lines);
}

fn plain_files() {
    let library = ["kdbind verify librocsparse.so", "llvm-readelf-22 --offloading librocsparse.so"];
    time("`verify` of `librocsparse0`", "`llvm-readelf-22 --offloading`", medians(15, library));
    memory(library);

    // Both fail because they find no code.
    let tree = [
        "! kdbind verify /usr/lib/llvm-22",
        "! grep -rlF __CLANG_OFFLOAD_BUNDLE__ /usr/lib/llvm-22",
    ];
    time("`verify` of `/usr/lib/llvm-22`", "`grep -rlF` for a bundle's magic", medians(15, tree));

    let objects = inputs::some_objects();
    let own = format!("kdbind verify --deny register-overrun,kernarg-overrun {objects}");
    let code = medians(3, [&own, &format!("llvm-objdump-22 -d {objects}")]);
    time("`verify` with the rules that read instructions", "`llvm-objdump-22 -d`", code);
}

fn time(work: &str, peer: &str, milliseconds: [f64; 2]) {
    row(work, peer, milliseconds, "ms");
}

fn memory(lines: [&str; 2]) {
    row("Its peak memory", "the same", lines.map(peak_megabytes), "MB");
}

fn row(work: &str, peer: &str, [own, other]: [f64; 2], unit: &str) {
    println!("| {work} | {peer} | {own:.1} {unit} | {other:.1} {unit} | {:.3} |", own / other);
}
