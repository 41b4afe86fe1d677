//! Packages and host libraries as real tools make them.

use rayon::prelude::*;

use crate::support::Scratch;

const SPEC: &str = "\
Name: k
Version: 1
Release: 1
Summary: A sample
License: None
AutoReqProv: no
%description
A sample.
%install
mkdir -p %{buildroot}/opt/k
cd %{buildroot}/opt/k
cp %{_topdir}/enqueue.hsaco a
ln a b
ln -s a c
echo text > d
%files
/opt/k
";

#[test]
fn each_payload_of_rpmbuild_is_read_under_every_name_of_a_file() {
    ["w9.gzdio", "w9.bzdio", "w2.lzdio", "w2.xzdio", "w3.zstdio", "w.ufdio"].par_iter().for_each(|payload| {
        let scratch = Scratch::with(&["enqueue.hsaco"]);
        scratch.write("k.spec", SPEC);
        let script = format!(
            "rpmbuild --quiet -bb k.spec -D \"_topdir $PWD\" -D '_binary_payload {payload}' -D '__os_install_post %nil' -D '_build_id_links none'
             mv RPMS/*/*.rpm k.rpm"
        );
        scratch.shell(&script).exits(0);
        let ran = scratch.kdbind("verify k.rpm").exits(1).prints("2 code objects in 1 file: 6 errors");
        ran.prints("k.rpm(opt/k/a): error[handle-unbound]").prints("k.rpm(opt/k/b): error[handle-unbound]");
        let mut corrupt = scratch.read("k.rpm");
        *corrupt.last_mut().unwrap() ^= 1;
        scratch.write("corrupt.rpm", corrupt);
        scratch.kdbind("verify corrupt.rpm").exits(1).prints("error[code-unread]");
        scratch.kdbind("verify k.rpm --exclude b").exits(1).prints("1 code object in 1 file");
    });
}

#[test]
fn a_self_extracting_zip_archive_is_read() {
    let scratch = Scratch::with(&["enqueue.hsaco"]);
    let script = "zip -q k.zip enqueue.hsaco; cat \"$(command -v unzipsfx)\" k.zip > plain; cp plain adjusted; zip -qA adjusted";
    scratch.shell(script).exits(0);
    for name in ["plain", "adjusted"] {
        scratch
            .kdbind(&format!("verify {name}"))
            .exits(1)
            .prints("(enqueue.hsaco): error[handle-unbound]");
    }
}

#[test]
fn relocatable_device_code_needs_the_device_link() {
    for llvm in [19, 22] {
        let scratch = Scratch::with(&["src/app.hip", "none.hsaco"]);
        let clang = format!("/usr/lib/llvm-{llvm}/bin/clang -w -nogpulib --offload-arch=gfx900");
        let script = format!(
            "{clang} -x hip -nogpuinc -O2 -fPIC --offload-new-driver -fgpu-rdc -c src/app.hip -DUNIT=a -o a.o
             {clang} -no-hip-rt -shared --offload-link a.o -o linked.so
             cc -shared a.o -o plain.so
             {clang} -x hip -nogpuinc -O2 -fPIC -c src/app.hip -DUNIT=b -o other.o
             {clang} -no-hip-rt -shared --offload-link a.o other.o -o mixed-linked.so
             cc -shared a.o other.o -o mixed-plain.so"
        );
        scratch.shell(&script).exits(0);
        scratch
            .kdbind("verify linked.so a.o --deny warnings")
            .complains("a.o: no AMDGPU")
            .prints("0 errors");
        scratch.kdbind("verify mixed-linked.so --deny warnings").exits(0);
        for file in ["plain.so", "mixed-plain.so"] {
            scratch.kdbind(&format!("verify {file}")).exits(1).prints("error[device-link-missing]");
        }
    }
}

/// The second function's region is hidden from the device pass with `-DHIDE`. The declarations stand in
/// for OpenMP's device runtime.
const REGIONS: &str = "
void first(int *p) {
#pragma omp target map(p[0:1])
  *p += 1;
}
#if !(defined(HIDE) && defined(__AMDGCN__))
void second(int *p) {
#pragma omp target map(p[0:1])
  *p -= 1;
}
#endif
#ifdef __AMDGCN__
#pragma omp begin declare target
__attribute__((used)) int __kmpc_target_init(void *a, void *b) { return -1; }
__attribute__((used)) void __kmpc_target_deinit(void) {}
__attribute__((used)) int __kmpc_get_hardware_thread_id_in_block(void) { return 0; }
#pragma omp end declare target
#endif
";

#[test]
fn the_image_must_have_each_kernel_of_openmps_table() {
    let scratch = Scratch::new();
    scratch.write("a.c", REGIONS);
    let script = "PATH=/usr/lib/llvm-22/bin:$PATH
        for name in SHOW HIDE; do
          clang -fopenmp --offload-arch=gfx900 -nogpulib -nogpuinc -fPIC -O2 -D$name -c a.c
          clang-linker-wrapper --host-triple=x86_64-pc-linux-gnu --linker-path=$(command -v ld.lld) -shared a.o -o $name.so
        done";
    scratch.shell(script).exits(0);
    scratch.kdbind("verify SHOW.so --deny warnings").exits(0);
    scratch
        .kdbind("verify HIDE.so")
        .exits(0)
        .prints("_second_l8', which the code for gfx900 lacks")
        .prints("1 warning");
}
