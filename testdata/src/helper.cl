// An enqueue in a function that is not inlined, and a nested one.
#include "common.h"
__attribute__((noinline)) void helper(global int *out, int i) { ENQUEUE(^{ out[2] = i; }); }
kernel void caller(global int *out, int i) { helper(out, i); }
kernel void bystander(global int *out) { out[0] = 1; }
kernel void nester(global int *out, int i) { ENQUEUE(^{ ENQUEUE(^{ out[1] = i; }); }); }
