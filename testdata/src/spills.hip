// A kernel that needs over 100 VGPRs, and so spills if GROUP leaves it fewer, and a small template.
#define KERNEL __attribute__((global))
namespace demo {
KERNEL __attribute__((amdgpu_flat_work_group_size(1, GROUP))) void reverse(volatile float *p) {
  float v[100];
  p += __builtin_amdgcn_workitem_id_x();
#pragma unroll
  for (int i = 0; i < 100; i++) v[i] = p[i];
#pragma unroll
  for (int i = 0; i < 100; i++) p[i] = v[99 - i];
}
template <class T> KERNEL void rotate(T *out) {
  __attribute__((shared)) T tile[4096];
  tile[__builtin_amdgcn_workitem_id_x()] = *out;
  __builtin_amdgcn_s_barrier();
  *out = tile[4095 - __builtin_amdgcn_workitem_id_x()];
}
template KERNEL void rotate(float *);
#if GROUP < 1024
template KERNEL void rotate(double *);
#endif
}
