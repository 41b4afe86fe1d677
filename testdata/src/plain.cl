// Three children, on lines 4, 5 and 6.
#include "common.h"
kernel void parent(global int *out, int i) {
  ENQUEUE(^{ out[0] = i; });
  ENQUEUE(^{ USE_PRIVATE(40, out, i) });
  ENQUEUE(^(local void *p) { out[0] = ((local int *)p)[i]; }, 256u);
}
