//! One tree, as each archiver and compressor of Debian packs it. Each must give the folder's findings.

use rayon::prelude::*;
use serde_json::{Value, json};

use crate::support::{Scratch, sample};

const FLAGS: &str = "--expect-target gfx900 --format json";

/// Each of these writes a tar archive of the current directory to its standard output.
const TARS: [&str; 14] = [
    "tar -c --format=gnu *",
    "tar -c --format=oldgnu *",
    "tar -c --format=ustar *",
    "tar -c --format=pax *",
    "tar -c --format=v7 *",
    "tar -c -b 1 *",
    "tar -c -V label *",
    "tar -c AKS2; tar -c rocblas",
    "bsdtar -cf - *",
    "bsdtar -cf - --format=pax *",
    "bsdtar -cf - --format=v7 *",
    "busybox tar -c *",
    "pax -w -x ustar *",
    "git init -q ../g && git --git-dir ../g/.git add . && git --git-dir ../g/.git archive $(git --git-dir ../g/.git write-tree)",
];

const COMPRESSORS: [&str; 14] = [
    "gzip",
    "pigz -b 32",
    "busybox gzip",
    "bzip2",
    "pbzip2 -b1",
    "lbzip2",
    "xz",
    "xz -T2 --block-size=4096",
    "xz -9",
    "pixz",
    "lzma",
    "zstd",
    "zstd --long=28",
    "pzstd -q",
];

/// Each of these writes the whole package. On its standard output, bsdtar fills the last block with zeros.
const PACKERS: [&str; 15] = [
    "bsdtar -czf - * > ../out",
    "bsdtar -cjf - * > ../out",
    "bsdtar -cJf - * > ../out",
    "bsdtar --lzma -cf - * > ../out",
    "bsdtar --zstd -cf - * > ../out",
    "bsdtar --format=zip -cf - * > ../out",
    "zip -qry ../out.zip *",
    "zip -qry -0 ../out.zip *",
    "zip -qry -Z bzip2 ../out.zip *",
    "zip -qry -fz ../out.zip *",
    "7z a -bso0 -snl -tzip ../out.zip *",
    "7z a -bso0 -snl -tzip -mm=LZMA ../out.zip *",
    "7z a -bso0 -snl -tzip -mm=LZMA:eos=off ../out.zip *",
    "7z a -bso0 -snl -tzip -mm=XZ ../out.zip *",
    "mkdir DEBIAN; printf 'Package: k\nVersion: 1\nArchitecture: all\nMaintainer: k\nDescription: k\n' > DEBIAN/control
     dpkg-deb -b . ../out > /dev/null",
];

/// kdbind does not read what these make, and must say so.
const UNREAD: [&str; 6] = [
    "tar -c * | compress > ../out",
    "tar -c * | lz4 > ../out",
    "tar -c * | lz4 -l > ../out",
    "tar -c * | lzip > ../out",
    "tar -c * | lzop > ../out",
    "7z a -bso0 ../out.7z *",
];

fn index(solutions: Value, rows: Value) -> Vec<u8> {
    let entries = [json!("solutions"), solutions, json!("library"), json!({"rows": rows})];
    [vec![0x82], entries.map(|it| rmp_serde::to_vec(&it).unwrap()).concat()].concat()
}

/// The tree starts with a name that is a magic number. Its index needs a link that leads somewhere, one
/// that does not, and an empty file.
fn packed_by(command: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("tree/AKS2/unbound", sample("enqueue.hsaco"));
    scratch.write("tree/rocblas/real.co", sample("none.hsaco"));
    scratch.write("tree/rocblas/empty.co", "");
    let parts = ["linked", "broken", "empty"];
    scratch.write(
        "tree/rocblas/TensileLibrary_lazy_gfx900.dat",
        index(json!([]), json!(parts.map(|part| json!({"type": "Placeholder", "value": part})))),
    );
    for part in parts {
        scratch
            .write(&format!("tree/rocblas/{part}.dat"), index(json!([{"name": "k"}]), json!([])));
    }
    let script = format!(
        "cd tree; ln AKS2/unbound AKS2/twin; ln -s real.co rocblas/linked.co; ln -s gone rocblas/broken.co
         {command}
         cd ..; [ -e out ] || mv out.* out"
    );
    scratch.shell(&script).exits(0);
    scratch
}

fn findings(scratch: &Scratch, path: &str) -> Vec<String> {
    let report = scratch.kdbind(&format!("verify {path} {FLAGS}")).json();
    let mut lines = Vec::new();
    for object in report["objects"].as_array().unwrap() {
        let below = object["path"].as_str().unwrap()[path.len()..].trim_matches(['/', '(', ')']);
        for finding in object["findings"].as_array().unwrap() {
            lines.push(format!("{below}: {} {}", finding["severity"], finding["message"]));
        }
    }
    lines.sort();
    lines
}

#[test]
fn each_archiver_and_compressor_gives_the_findings_of_the_folder() {
    let expected = findings(&packed_by(": > ../out"), "tree");
    assert_eq!(expected.len(), 3 + 3 + 2, "{expected:#?}");

    let mut commands = Vec::from_iter(PACKERS.map(str::to_owned));
    for tar in TARS {
        commands.push(format!("({tar}) > ../out"));
        commands.push(format!("({tar}) | gzip > ../out"));
    }
    commands.extend(COMPRESSORS.map(|compressor| format!("tar -c * | {compressor} > ../out")));
    commands.par_iter().for_each(|command| {
        assert_eq!(findings(&packed_by(command), "out"), expected, "{command}");
    });
}

#[test]
fn a_format_that_is_not_read_is_never_skipped() {
    UNREAD.par_iter().for_each(|command| {
        let scratch = packed_by(command);
        scratch.kdbind("verify out").exits(1).prints("which kdbind does not read");
        scratch
            .kdbind("verify . --allow handle-unbound,index-dangling")
            .exits(0)
            .prints("./out: warning[code-unread]");
    });
}
