//! `cargo bench`: times whole processes beside their peers, and prints the ratios of the medians.
//! `docs/reference/performance.md` has the method and the packages that it needs.

mod inputs;
mod measure;

use std::path::Path;

use measure::{medians, peak_megabytes};

const INSTRUCTION_RULES: &str = "register-overrun,kernarg-overrun,scratch-overrun,register-unset";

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
    slimming();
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
        let peer = format!("dpkg-deb --fsys-tarfile {file}");
        verify(&format!("Debian's `{name}`"), file, ["`dpkg-deb --fsys-tarfile`", &peer], 3);
    }
    let plain = format!("kdbind verify hipblaslt --allow {INSTRUCTION_RULES}");
    let tree = [&plain[..], &format!("{plain},bundle-hash")];
    let work = "`verify` of `libhipblaslt1`, unpacked, without instructions";
    time(work, "with `--allow bundle-hash`", medians(5, tree));

    for (name, file) in [("tensorflow-rocm", "tensorflow.whl"), ("jax-rocm7-pjrt", "jax.whl")] {
        verify(
            &format!("the `{name}` wheel"),
            file,
            ["`unzip -t`", &format!("unzip -t {file}")],
            5,
        );
    }
    let summary = ["kdbind inspect --summary jax.whl", "unzip -t jax.whl"];
    time("`inspect --summary` of it", "`unzip -t`", medians(5, summary));

    let large = ["kdbind verify large.whl", "unzip -t large.whl"];
    time("`verify` of a wheel with a library of 5 GB", "`unzip -t`", medians(1, large));
    memory(large);
}

/// No peer reads instructions. So the run without them stands beside the peer, and the default run beside
/// that one.
fn verify(name: &str, file: &str, [peer_name, peer]: [&str; 2], rounds: usize) {
    let default = format!("kdbind verify {file}");
    let plain = format!("{default} --allow {INSTRUCTION_RULES}");
    let [with_code, without_code, of_peer] = medians(rounds, [&default, &plain, peer]);
    time(&format!("`verify` of {name}, without instructions"), peer_name, [without_code, of_peer]);
    time("The default run", "the run above", [with_code, without_code]);
    row("Its peak memory", peer_name, [&default, peer].map(peak_megabytes), "MB");
}

fn plain_files() {
    let peer = ["`llvm-readelf-22 --offloading`", "llvm-readelf-22 --offloading librocsparse.so"];
    verify("`librocsparse0`", "librocsparse.so", peer, 15);

    // Both fail because they find no code.
    let tree = [
        "! kdbind verify /usr/lib/llvm-22",
        "! grep -rlF __CLANG_OFFLOAD_BUNDLE__ /usr/lib/llvm-22",
    ];
    time("`verify` of `/usr/lib/llvm-22`", "`grep -rlF` for a bundle's magic", medians(15, tree));

    let objects = inputs::some_objects();
    let code =
        medians(3, [&format!("kdbind verify {objects}"), &format!("llvm-objdump-22 -d {objects}")]);
    time("`verify` of objects for gfx90a", "`llvm-objdump-22 -d`", code);
}

fn slimming() {
    let lines = [
        "kdbind slim librocblas.so --compress -o out0",
        "zstd -3 -T0 --long=27 -fq librocblas.so -o out1",
    ];
    time("`slim --compress` of rocBLAS's library", "`zstd -3 -T0 --long=27`", medians(5, lines));
    memory(lines);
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
