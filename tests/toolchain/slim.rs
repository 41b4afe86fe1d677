//! Slimmed libraries of each linker and kind of wrapper, in packagers' tools and in the real HIP.

use rayon::prelude::*;

use crate::oracle::{Load, load};
use crate::release::{Feature, RELEASE};
use crate::support::Scratch;

const UNIT: &str = r#"
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
static __attribute__((device)) int table[100000] = {1, 2, SEED};
extern "C" __attribute__((global)) void ENTRY(int *out) { *out = table[*out]++; }
"#;

/// It stands in for HIP, and calls the library that its argument names.
const CALLER: &str = r#"
#include <dlfcn.h>
int hipLaunchKernel, __hipPopCallConfiguration;
void *__hipRegisterFatBinary(void *wrapper) { return wrapper; }
void __hipRegisterFunction(void) {} void __hipRegisterVar(void) {} void __hipUnregisterFatBinary(void) {}
int main(int count, char **words) { return ((int (*)(void))dlsym(dlopen(words[1], RTLD_NOW), "catches"))() != 7; }
"#;

const HIP: &str =
    "--offload-arch=gfx906,gfx1030,gfx1100 -nogpulib -fPIC -w -mcode-object-version=5";

fn with_units() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("unit.hip", UNIT);
    scratch.write("caller.c", CALLER);
    scratch.write(
        "host.cc",
        r#"extern "C" int catches() { try { throw 7; } catch (int n) { return n; } }"#,
    );
    let compile =
        format!("clang-22 -x hip {HIP} -O2 -nogpuinc --no-offload-new-driver -c unit.hip");
    let script = format!(
        "g++ -g -fPIC -c host.cc; cc -rdynamic caller.c -o caller
         {compile} -DENTRY=one -DSEED=3 -o one.o; {compile} -DENTRY=two -DSEED=4 -o two.o
         {compile} -DENTRY=one -DSEED=3 -fgpu-rdc -o one-rdc.o; {compile} -DENTRY=two -DSEED=4 -fgpu-rdc -o two-rdc.o"
    );
    scratch.shell(&script).exits(0);
    scratch
}

#[test]
fn a_slimmed_library_survives_packaging_and_gives_the_same_memory() {
    let scratch = with_units();
    let rdc = format!(
        "clang++-22 --hip-link -fgpu-rdc -no-hip-rt --no-offload-new-driver {HIP} one-rdc.o two-rdc.o"
    );
    let links = [
        ("bfd", "g++ one.o two.o -fuse-ld=bfd"),
        ("bfd-relr", "g++ one.o two.o -fuse-ld=bfd -Wl,-z,pack-relative-relocs"),
        ("gold", "g++ one.o two.o -fuse-ld=gold"),
        ("lld", "g++ one.o two.o -fuse-ld=lld"),
        ("lld-relr", "g++ one.o two.o -fuse-ld=lld -Wl,-z,pack-relative-relocs"),
        ("lld-rdc", &format!("{rdc} -fuse-ld=lld")),
    ];
    links.par_iter().for_each(|(name, link)| {
        let script = format!(
            "{link} -shared -B/usr/lib/llvm-22/bin -Wl,--build-id,-Bsymbolic host.o -o {name}
             objcopy --only-keep-debug {name} {name}.debug; kdbind extract {name} --target gfx1030 --kernel two -o {name}.code"
        );
        scratch.shell(&script).exits(0);
        let options = [Load::Hip("two"), Load::Gpu("gfx1030")];
        let want = load(&scratch.path(name), &options).unwrap();
        let code = scratch.read(&format!("{name}.code/{}", scratch.list(&format!("{name}.code"))[0]));

        for (slim, flag) in [(format!("{name}-one"), "--target gfx1030"), (format!("{name}-packed"), "--compress")] {
            let script = format!(
                "kdbind slim {name} {flag} -o {slim}; kdbind slim {slim} {flag} -o {slim}.again; cmp {slim} {slim}.again
                 strip {slim} -o {slim}.gnu; llvm-strip-22 {slim} -o {slim}.llvm
                 patchelf --set-rpath '$ORIGIN/../some/long/path.libs' {slim}.gnu --output {slim}.repaired
                 address=$(nm {slim} | sed -n 's/ T catches//p'); addr2line -e {name}.debug $address | grep host.cc
                 [ \"$(readelf -n {slim} | grep 'Build ID')\" = \"$(readelf -n {name}.debug | grep 'Build ID')\" ]"
            );
            scratch.shell(&script).exits(0);
            assert!(scratch.read(&slim).len() * 2 < scratch.read(name).len(), "{slim}");
            for file in ["", ".gnu", ".llvm", ".repaired"].map(|suffix| format!("{slim}{suffix}")) {
                scratch.shell(&format!("./caller ./{file}; kdbind verify {file} --deny warnings")).exits(0);
                if flag != "--compress" || !RELEASE.refuses(Feature::CompressedBundle) {
                    let got = load(&scratch.path(&file), &options).expect(&file);
                    want.same_code_and_data(&got, &code).expect(&file);
                }
            }
        }
    });
}

#[test]
fn a_slimmed_program_of_each_linker_runs() {
    let scratch = with_units();
    scratch.write(
        "main.c",
        CALLER.split("int main").next().unwrap().to_owned()
            + "int catches(void); int main(void) { return catches() != 7; }",
    );
    for linker in ["bfd", "gold", "lld"] {
        for kind in ["-pie", "-no-pie"] {
            let script = format!(
                "g++ -xc main.c -xnone host.o one.o two.o {kind} -B/usr/lib/llvm-22/bin -fuse-ld={linker} -o program
                 kdbind slim program --target gfx1100 --compress -o slim; ./slim; strip slim; ./slim
                 patchelf --set-rpath /x program --output moved; kdbind slim moved --compress --in-place; ./moved"
            );
            scratch.shell(&script).exits(0);
            assert!(
                scratch.read("slim").len() * 20 < scratch.read("program").len(),
                "{linker} {kind}"
            );
        }
    }
}

#[test]
fn a_slimmed_wheel_keeps_its_modes_and_dates_and_installs() {
    let script = r#"mkdir -p p p-1.dist-info; g++ -shared one.o two.o host.o -o p/a.so; echo 'x = 1' > p/z.py
        printf 'Metadata-Version: 2.1\nName: p\nVersion: 1\n' > p-1.dist-info/METADATA
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-any\n' > p-1.dist-info/WHEEL
        printf 'p/z.py,,\np/a.so,,\n' > p-1.dist-info/RECORD; chmod 600 p/z.py; touch -d 2001-02-03 p/*
        zip -q - p/z.py p/a.so p-1.dist-info/* | cat > p-1-py3-none-any.whl
        list() { zipinfo -T p-1-py3-none-any.whl | awk '/^-/ { print $1, $7, $8 }'; }
        list > before; kdbind slim p-1-py3-none-any.whl --compress --in-place; list | diff before -
        unzip -tq p-1-py3-none-any.whl; /usr/bin/python3 -m venv venv; venv/bin/pip install -q --no-index ./p-1-*.whl
        ./caller venv/lib/*/site-packages/p/a.so; grep -c CCOB venv/lib/*/site-packages/p/a.so"#;
    with_units().shell(script).exits(0);
}
