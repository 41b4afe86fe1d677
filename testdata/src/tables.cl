// A parent whose results are words of its own tables, if its seed is FOLD.
#include "common.h"
#include "tables.h"
kernel void parent(global int *out, int seed) {
  read_tables(out, seed);
  ENQUEUE(^{ volatile int unused = seed; });
}
