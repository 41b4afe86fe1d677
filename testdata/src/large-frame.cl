// Called addresses that are spilled beyond the reach of an instruction's own stack offset.
#include "common.h"
__attribute__((noinline)) int twice(int x) { return x * 2; }
__attribute__((noinline)) void helper(global int *out, int i) {
  volatile int a[3000];
  a[i] = twice(twice(i) + twice(out[0]));
  for (int j = 0; j < out[3]; j++) {
    out[j] = twice(out[j]) + twice(a[j]);
    if (out[1]) ENQUEUE(^{ out[2] = i; });
  }
}
kernel void parent(global int *out, int i) {
  volatile int a[3000];
  a[i] = twice(i) + twice(out[1]);
  for (int j = 0; j < out[get_global_id(0)]; j++) {
    switch (out[j]) {
    case 1: helper(out, j); helper(out, a[j]); break;
    case 2: ENQUEUE(^{ out[1] = i; }); ENQUEUE(^{ out[4] = i; }); break;
    default: out[j] = twice(twice(a[j]));
    }
  }
}
