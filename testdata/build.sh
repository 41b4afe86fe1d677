#!/bin/bash
# Rebuilds the objects in this directory from src/.
# Needs Debian's clang-N and lld-N (15, 16, 19 and 22), llvm-22 and clang-tools-19 and -22.
# released/ has objects as each release patched them, and its baseline. They are never rebuilt.
# Everything is built with -nogpulib and src/stubs.h, so it is for loading and not for running.
set -euo pipefail
cd "$(dirname "$0")"
BIN=/usr/lib/llvm-22/bin
T=$(mktemp -d)
trap 'rm -r "$T"' EXIT

# compile CLANG SOURCE OUTPUT FLAGS...
compile() {
  "clang-$1" -c -cl-std=CL2.0 -target amdgcn-amd-amdhsa -mcpu=gfx900 -O2 -w -nogpulib -include src/stubs.h \
    -fdebug-compilation-dir=. "src/$2.cl" -o "$3" "${@:4}"
}
# object NAME CLANG SOURCE FLAGS...; LINK has the linker's options.
object() {
  compile "$2" "$3" "$T/$1.o" "${@:4}"
  # shellcheck disable=SC2086
  "ld.lld-$2" -shared "$T/$1.o" ${LINK:-} -o "$1.hsaco"
}
v() { echo "-mcode-object-version=$1"; }

object enqueue 22 enqueue "$(v 5)" -g
object gfx1030 22 enqueue "$(v 5)" -mcpu=gfx1030
object generic 22 plain "$(v 6)" -mcpu=gfx11-generic
object xnack 22 none "$(v 5)" -mcpu=gfx90a:xnack+
object none 22 none "$(v 5)"
object version2 16 plain "$(v 2)"
object version3 15 plain "$(v 3)"
object bss 15 globals "$(v 4)"
object rodata 19 plain "$(v 5)" -gdwarf-4
object lines-only 19 plain "$(v 5)" -gline-tables-only -gz
object helper 22 helper "$(v 5)"
object nested 22 nested "$(v 5)"
object indirect 22 indirect "$(v 5)"
object query 22 query "$(v 5)"
object declared 22 declared "$(v 5)"
LINK=--emit-relocs object emit-relocs 22 globals "$(v 5)"
LINK=--strip-all object stripped 22 plain "$(v 5)"
LINK=--build-id object version2-build-id 16 plain "$(v 2)"
LINK="-z rel" object rel 22 plain "$(v 5)"
LINK=--pack-dyn-relocs=relr object relr 22 globals "$(v 5)"
LINK=--image-base=0x100000 object based 22 plain "$(v 5)"
cp "$T/enqueue.o" unlinked.o
$BIN/llvm-objcopy --only-keep-debug enqueue.hsaco enqueue.debug

# Two inputs, and so two metadata notes.
compile 22 unit "$T/a.o" "$(v 5)" -DENTRY=first -DN=20
compile 22 unit "$T/b.o" "$(v 5)" -DENTRY=second -DN=50 -DHELPER=other
ld.lld-22 -shared "$T/a.o" "$T/b.o" -o two-notes.hsaco

# Containers of enqueue.hsaco and gfx1030.hsaco.
bundle() {
  "/usr/lib/llvm-$1/bin/clang-offload-bundler" -type=o -input=/dev/null -input=enqueue.hsaco -input=gfx1030.hsaco \
    -targets=host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--gfx900,hipv4-amdgcn-amd-amdhsa--gfx1030 \
    -output="$2" "${@:3}"
}
bundle 22 two.bundle -bundle-align=4096
bundle 19 version2.ccob -compress
bundle 22 version3.ccob -compress
$BIN/llvm-offload-binary -o two.offloadbin \
  --image=file=enqueue.hsaco,triple=amdgcn-amd-amdhsa,arch=gfx900,kind=hip \
  --image=file=gfx1030.hsaco,triple=amdgcn-amd-amdhsa,arch=gfx1030,kind=openmp
# host ENTRY BUNDLE OUTPUT
host() {
  clang-22 -x hip --offload-arch=gfx900 -nogpuinc -nogpulib -fPIC -O2 -c src/host.hip -DENTRY="$1" -cuid="$1" \
    --offload-host-only -Xclang -fcuda-include-gpubinary -Xclang "$2" -o "$3"
}
host one two.bundle "$T/one.o"
host two version3.ccob "$T/two.o"
ld.lld-22 -shared "$T/two.o" "$T/one.o" -o libhost.so
rm -f libhost.a
$BIN/llvm-ar rcD libhost.a "$T/one.o" "$T/two.o"
# Two releases of a library. The second has lost a GPU and a kernel, and spills.
release() {
  clang-22 -x hip -nogpuinc -nogpulib --no-offload-new-driver --offload-device-only --offload-compress -O2 \
    -mcode-object-version=5 -cuid=demo src/spills.hip -o "$1.hipfb" "${@:2}"
}
release demo-1.0 -DGROUP=256 --offload-arch=gfx906,gfx942,gfx1100
release demo-1.1 -DGROUP=1024 --offload-arch=gfx906,gfx942
chmod 644 ./*.hsaco libhost.so
