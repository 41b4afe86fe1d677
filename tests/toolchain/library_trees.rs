//! Generates trees of libraries with random needs, search paths, links and versions.

use std::fmt::Write;

use crate::random::Random;
use crate::support::Scratch;

/// The only file with device code. Nothing needs it.
pub const FIRST: &str = "app/libfirst.so";

const FOLDERS: [&str; 4] = ["app", "lib", "lib/deep", "other"];
const NAMES: [&str; 4] = ["liba.so.1", "libb.so.1", "libc2.so", "libd.so.2"];
/// A library may be needed under these too. It is linked against a stand-in with that SONAME.
const PATH_NAMES: [&str; 2] = ["$ORIGIN/libb.so.1", "${ORIGIN}/../lib/liba.so.1"];
/// `TOP` is replaced by the tree's own path. `linked` is a link to `lib/deep`.
const SEARCH_ENTRIES: [&str; 14] = [
    "$ORIGIN",
    "$ORIGIN",
    "${ORIGIN}/",
    "$ORIGIN/..",
    "$ORIGIN/../lib",
    "$ORIGIN/../lib",
    "$ORIGIN/../other",
    "$ORIGIN/deep",
    "$ORIGIN/../linked",
    "$ORIGIN/../linked/..",
    "$ORIGIN/absent/../../lib",
    "$ORIGIN/../../tree/other",
    "TOP/lib",
    "/nonexistent/lib",
];

/// Makes the objects and the stand-ins that all trees are linked from.
pub fn parts() -> Scratch {
    let scratch = Scratch::with(&["none.hsaco"]);
    scratch.write("code.s", ".section .rodata\n.incbin \"none.hsaco\"\n");
    let mut script = "as code.s -o code.o; as /dev/null -o empty.o; as --32 /dev/null -o 32.o
        ld -m elf_i386 -shared 32.o -o 32.so; ld -shared empty.o -o hip.so
        cp hip.so arm.so; printf '\\267' | dd of=arm.so bs=1 seek=18 conv=notrunc status=none\n"
        .to_owned();
    for (number, name) in NAMES.iter().enumerate() {
        let [old, new] = ["old", "new"].map(|age| format!("{age}{number}"));
        scratch.write(&format!("{old}.map"), format!("OLD {{ global: {old}; }};"));
        scratch.write(
            &format!("{new}.map"),
            format!("OLD {{ global: {old}; }}; NEW {{ global: {new}; }};"),
        );
        write!(
            script,
            "echo '.data; .globl {old}, {new}; {old}: {new}: .quad 0' | as -o defines{number}.o
             echo '.data; .quad {new}' | as -o uses{number}.o
             ld -shared defines{number}.o --version-script {new}.map -soname {name} -o name{number}.so\n"
        )
        .unwrap();
    }
    for (number, name) in PATH_NAMES.iter().enumerate() {
        writeln!(script, "ld -shared empty.o -soname '{name}' -o path{number}.so").unwrap();
    }
    scratch.shell(&script).exits(0);
    scratch
}

/// A script that builds one tree in the folder `tree`. `$P` is the folder of the `parts`.
pub fn script(random: &mut Random) -> String {
    let mut script = "mkdir -p tree/app tree/lib/deep tree/other tree/rocm; cd tree
        touch lib/keep lib/deep/keep other/keep; ln -s lib/deep linked
        cp $P/hip.so rocm/libamdhip64.so.7\n"
        .to_owned();
    script += &link(random, FIRST, "$P/code.o", None);
    for (number, name) in NAMES.iter().enumerate() {
        for folder in FOLDERS {
            let path = format!("{folder}/{name}");
            script += &match random.pick(0..40) {
                0..6 => String::new(),
                6..31 => library(random, &path, number),
                31..33 => format!(
                    "{}ln -s {name}.real {path}\n",
                    library(random, &format!("{path}.real"), number)
                ),
                // This one may dangle, or be part of a loop.
                33..37 => format!(
                    "ln -sr {}/{name} {path} 2>/dev/null || true\n",
                    random.one_of(&FOLDERS)
                ),
                37 => format!("cp $P/32.so {path}\n"),
                38 => format!("cp $P/arm.so {path}\n"),
                _ => {
                    format!("echo '{}' > {path}\n", "not a library ".repeat(random.one_of(&[1, 9])))
                }
            };
        }
    }
    script
}

fn library(random: &mut Random, path: &str, number: usize) -> String {
    let age = random.one_of(&["old", "new", "new", "new", "new"]);
    let soname = match random.pick(0..10) {
        0 => String::new(),
        1 => format!("-soname {}", random.one_of(&NAMES)),
        _ => format!("-soname {}", NAMES[number]),
    };
    let inputs = format!("$P/defines{number}.o --version-script $P/{age}{number}.map {soname}");
    link(random, path, &inputs, Some(number))
}

fn link(random: &mut Random, path: &str, inputs: &str, own: Option<usize>) -> String {
    let mut command = format!("ld -shared -z noexecstack -o {path} {inputs}");
    let mut numbers = Vec::from_iter((0..NAMES.len()).filter(|&number| Some(number) != own));
    for _ in 0..random.pick(usize::from(own.is_none())..3) {
        let number = numbers.remove(random.pick(0..numbers.len()));
        match random.pick(0..12) {
            0 => write!(command, " $P/path{}.so", random.pick(0..PATH_NAMES.len())),
            1..5 => write!(command, " $P/uses{number}.o $P/name{number}.so"),
            _ => write!(command, " $P/name{number}.so"),
        }
        .unwrap();
    }
    let count = random.one_of(&[0, 2, 3, 4, 5, 6]);
    let entries = Vec::from_iter((0..count).map(|_| random.one_of(&SEARCH_ENTRIES)));
    if !entries.is_empty() {
        let tags = random.one_of(&["--enable-new-dtags", "--disable-new-dtags"]);
        let list = entries.join(":").replace("TOP", "'\"$PWD\"'");
        write!(command, " {tags} -rpath '{list}'").unwrap();
    }
    command + "\n"
}
