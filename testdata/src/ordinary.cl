// Ordinary code that computes addresses outside its own data. Each macro adds one way to do that.
#include "common.h"
static constant int lut[8] = {3, 1, 4, 1, 5, 9, 2, 6};
static global int counts[8] = {1};
#ifdef POINTER
constant int *global before_lut = lut - POINTER;
#endif
#ifdef CONSTRUCTOR
global int started;
__attribute__((constructor)) void start(void) { started = __builtin_amdgcn_workitem_id_x(); }
#endif
#ifdef DESTRUCTOR
global int stopped;
__attribute__((destructor)) void stop(void) { stopped = __builtin_amdgcn_workitem_id_x(); }
#endif
#ifdef PRINTF
// A stand-in for the device library's, which the compiler calls for `printf`.
global char printed[64];
global char *__printf_alloc(uint size) { return printed; }
#endif
#ifdef FOLD
#include "tables.h"
kernel void reader(global int *out, int start) { read_tables(out, start); }
#endif
kernel void parent(global int *out, int c) {
  out[1] = lut[c - LUT_BASE] + counts[c - COUNTS_BASE]++;
#ifdef PRINTF
  printf("%d\n", c);
#endif
  ENQUEUE(^{ out[0] = c; });
  ENQUEUE(^{ USE_PRIVATE(40, out, c) });
}
