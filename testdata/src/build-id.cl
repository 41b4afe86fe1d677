// Reads the note to which a linker script gives the symbol `build_id`: in code, or through a pointer.
#include "common.h"
extern __attribute__((visibility("hidden"))) constant uint build_id[9];
#ifdef POINTER
constant uint *global pointer = build_id;
#define build_id pointer
#endif
kernel void parent(global uint *out, int seed) {
  for (int i = 0; i < 9; i++) out[i] = build_id[i];
  ENQUEUE(^{ out[9] = seed; });
}
