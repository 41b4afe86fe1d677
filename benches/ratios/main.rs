//! `cargo bench`: times whole processes beside their peers, and prints the ratios of the medians.
//! `docs/performance.md` has the method and the packages that it needs.

mod inputs;
mod measure;

use std::path::Path;

use measure::{medians, peak_megabytes};

fn row(work: &str, peer: &str, [own, other]: [f64; 2], unit: &str, limit: Option<f64>) {
    let ratio = own / other;
    let verdict = match limit {
        Some(limit) => format!("{limit} ({})", if ratio <= limit { "met" } else { "MISSED" }),
        None => "-".to_owned(),
    };
    println!("| {work} | {peer} | {own:.2} {unit} | {other:.2} {unit} | {ratio:.3} | {verdict} |");
}

fn main() {
    let directory = &Path::new(env!("CARGO_TARGET_TMPDIR")).join("ratios");
    std::fs::create_dir_all(directory)
        .and_then(|()| std::env::set_current_dir(directory))
        .expect("a directory to work in");
    inputs::make();
    println!("| Work | Peer | kdbind | Peer | Ratio | At most |\n|---|---|---|---|---|---|");

    let [own, patchelf, cp] = medians(
        500,
        [
            "kdbind patch five.hsaco -o out0",
            "patchelf --set-soname x --output out1 five.hsaco",
            "cp five.hsaco out2",
        ],
    );
    row("`patch -o`, 5 handles", "`patchelf --set-soname`", [own, patchelf], "ms", Some(0.7));
    row("The same", "`cp`", [own, cp], "ms", None);

    let [own, lld, cp, fewer] = medians(
        60,
        [
            "kdbind patch 10000.hsaco -o out0",
            "ld.lld-22 -shared 10000.o -o out1",
            "cp 10000.hsaco out2",
            "kdbind patch 1000.hsaco -o out3",
        ],
    );
    row("`patch -o`, 10,000 handles", "`ld.lld-22` linking it", [own, lld], "ms", Some(0.3));
    row("The same", "`cp`", [own, cp], "ms", None);
    row("The same", "`patch -o`, 1,000 handles", [own, fewer], "ms", Some(11.0));

    let links = ["shim/ld.lld -shared five.o -o out0", "ld.lld-22 -shared five.o -o out1"];
    row(
        "A small link through the shim",
        "plain `ld.lld-22`",
        medians(200, links),
        "ms",
        Some(1.08),
    );

    let library = ["kdbind verify librocsparse.so", "llvm-readelf-22 --offloading librocsparse.so"];
    row(
        "`verify` of `librocsparse0`",
        "`llvm-readelf-22 --offloading`",
        medians(15, library),
        "ms",
        Some(0.5),
    );
    row("Its peak memory", "the same", library.map(peak_megabytes), "MB", None);
    row("The same", "the limit", [peak_megabytes(library[0]), 128.0], "MB", Some(1.0));

    let handles = ["kdbind patch 100000.hsaco -o out0", "kdbind patch 10000.hsaco -o out1"];
    row("`patch -o`, 100,000 handles", "10,000 handles", medians(9, handles), "ms", None);
    row("Its peak memory", "the same", handles.map(peak_megabytes), "MB", None);
    let trees = ["kdbind verify 10000-files", "kdbind verify 1000-files"];
    row("`verify` of 10,000 files", "1,000 files", medians(5, trees), "ms", None);
    row("Its peak memory", "the same", trees.map(peak_megabytes), "MB", None);
}
