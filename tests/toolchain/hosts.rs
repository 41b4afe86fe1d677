//! What stripped host files register, however they were compiled and linked.

use rayon::prelude::*;

use crate::support::Scratch;

/// The version of clang, its flags, and those of the link.
const BUILDS: [(u32, &str, &str); 11] = [
    (19, "-O2 -fPIC", "-shared"),
    (19, "-O0 -fPIC", "-shared -fuse-ld=lld"),
    (19, "-O2 -fPIC -fgpu-rdc", "-shared -fgpu-rdc --hip-link"),
    (22, "-O2 -fPIC --no-offload-new-driver --offload-compress", "-shared -Wl,-z,now"),
    (
        22,
        "-O3 -fPIC --no-offload-new-driver -fno-plt -march=x86-64-v4",
        "-shared -fuse-ld=lld -Wl,-z,pack-relative-relocs",
    ),
    (22, "-Os -fPIC --no-offload-new-driver -Xarch_host -fcf-protection", "-shared -Wl,-z,ibtplt"),
    (22, "-O2 -fno-pic --no-offload-new-driver", "-no-pie main.o -L. -lhip"),
    (22, "-O2 -fPIC --offload-new-driver", "-shared"),
    (22, "-O2 -fPIC --offload-new-driver -fgpu-rdc", "-shared --offload-link"),
    (22, "-O2 -fPIC --offload-new-driver -fgpu-rdc", "-shared --offload-link -fuse-ld=lld"),
    (19, "-O2 -fPIC --offload-new-driver -fgpu-rdc", "-shared --offload-link"),
];

#[test]
fn only_what_the_device_code_lacks_is_reported() {
    BUILDS.par_iter().for_each(|(llvm, flags, link)| {
        let scratch = Scratch::with(&["src/app.hip"]);
        let clang = format!("/usr/lib/llvm-{llvm}/bin/clang -w -nogpulib --offload-arch=gfx900 --offload-arch=gfx1030");
        let script = format!(
            "for name in RegisterFatBinary RegisterFunction RegisterVar RegisterManagedVar; do echo \"void __hip$name() {{}}\"; done |
               cc -shared -xc - -o libhip.so
             echo 'int main() {{}}' | cc -c -xc - -o main.o
             {clang} -x hip -nogpuinc {flags} -c src/app.hip -DUNIT=a -o a.o
             {clang} -x hip -nogpuinc {flags} -c src/app.hip -DUNIT=b -DHOST_ONLY -o b.o
             {clang} -no-hip-rt -s a.o b.o {link} -Wl,--unresolved-symbols=ignore-all -o host"
        );
        scratch.shell(&script).exits(0);
        let report = scratch.kdbind("verify host --format json").exits(0).json();
        let findings = report["objects"].as_array().unwrap().iter().flat_map(|it| it["findings"].as_array().unwrap());
        assert_eq!(
            Vec::from_iter(findings.map(|finding| finding["message"].as_str().unwrap())),
            ["kernel '_ZN1b5twiceIiEEvPT_'", "variable '_ZN1b4gainE'"]
                .map(|what| format!("the host registers {what}, which the code for gfx900, gfx1030 lacks")),
            "clang {llvm} {flags} {link}"
        );
    });
}
