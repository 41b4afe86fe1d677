#!/bin/bash
# Fuzzes one target, starting from testdata: run.sh TARGET [SECONDS [LIBFUZZER OPTION...]]
# The targets are metadata, elf, instructions, containers and response_files. Needs a C++ compiler, for libFuzzer.
set -euo pipefail
cd "$(dirname "$0")/../.."
target=$1
corpus=tests/fuzz/corpus/$target
mkdir -p "$corpus"

# note SAMPLE TEXT SIZE_BEFORE START_AFTER: the contents of the note, found from the first TEXT in it.
note() {
  local at size
  at=$(grep -abo -m1 -e "$2" "testdata/$1.hsaco" | sed -n '1s/:.*//p')
  size=$(od -An -tu4 -j $((at - $3)) -N4 "testdata/$1.hsaco")
  dd if="testdata/$1.hsaco" of="$corpus/$1" bs=1 skip=$((at + $4)) count=$((size)) status=none
}
case $target in
  metadata)
    for sample in stripped version3 query none; do note $sample AMDGPU 8 8; done
    note version2 --- 12 0
    ;;
  elf) cp testdata/*.hsaco "$corpus" ;;
  containers) tests/fuzz/seed-containers "$corpus" ;;
  response_files) printf -- '-o "a b" c\\ d @1\f'"'e'"' @2\f\377\376x\0' > "$corpus/seed" ;;
esac

# With a --target, build scripts stay free of the instrumentation.
host=$(rustc --print host-tuple)
built=${CARGO_TARGET_DIR:-target}/fuzz
flags=(--cfg fuzzing -Cdebug-assertions -Cpasses=sancov-module)
flags+=(-Cllvm-args=-sanitizer-coverage-{level=4,inline-8bit-counters,pc-table,trace-compares})
RUSTFLAGS="${flags[*]}" cargo build --quiet --locked --release --manifest-path tests/fuzz/Cargo.toml \
  --target "$host" --target-dir "$built" --example "$target"
mkdir -p tests/fuzz/artifacts
exec "$built/$host/release/examples/$target" "$corpus" -artifact_prefix=tests/fuzz/artifacts/ \
  -max_total_time="${2:-300}" -timeout=10 -print_final_stats=1 "${@:3}"
