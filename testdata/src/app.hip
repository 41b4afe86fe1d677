// A host that launches two kernels and has two variables. -DHOST_ONLY leaves one of each out of the
// device code, and -DUNIT names the namespace.
struct dim3 { unsigned x, y, z; dim3(unsigned n) : x(n), y(1), z(1) {} };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, __SIZE_TYPE__, void *);
extern "C" int hipConfigureCall(dim3, dim3, __SIZE_TYPE__ = 0, void * = 0);
extern "C" int __hipPushCallConfiguration(dim3, dim3, __SIZE_TYPE__ = 0, void * = 0);

namespace UNIT {
__attribute__((managed)) int shared;
__attribute__((global)) void clear(int *out) { *out = shared; }
template <class T> __attribute__((global)) void twice(T *out) { *out += *out; }
#if !(defined(HOST_ONLY) && defined(__HIP_DEVICE_COMPILE__))
__attribute__((device)) int gain;
void run(int *out) { twice<<<1, 1>>>(out); }
#endif
}
