// A parent that enqueues a kernel declared in source, through the device library's entry point.
typedef struct { ulong kernel_object; uint private_size, group_size; } handle_t;
__attribute__((used, section(".amdgpu.kernel.runtime.handle"))) global handle_t child_handle;

// As a block literal does, it starts with its size and alignment. The child gets a copy.
typedef struct { uint size, alignment; global int *out; int seed; } literal_t;
int __enqueue_kernel_basic(queue_t, int flags, private ndrange_t *, void *handle, void *literal);

kernel void child(literal_t literal) {
  local volatile int shared[64];
  volatile int squares[40];
  int id = get_global_id(0);
  for (int i = 0; i < 40; i++) squares[i] = i * i;
  shared[60 + id] = squares[literal.seed + id];
  barrier(CLK_LOCAL_MEM_FENCE);
  literal.out[id] = shared[63 - id];
}

kernel void parent(global int *out, int seed) {
  literal_t literal = {sizeof literal, _Alignof(literal_t), out, seed};
  ndrange_t range = ndrange_1D(4, 4);
  __enqueue_kernel_basic(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, &range, &child_handle, &literal);
}
