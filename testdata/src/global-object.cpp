// A C++ global with a destructor. Its constructor passes `&__dso_handle`, which lld puts at the ELF header.
struct Counter {
  int value;
  Counter() { value = __builtin_amdgcn_workitem_id_x(); }
  ~Counter() { *(volatile int *)&value = 0; }
} counter;

void *volatile registered[3];
extern "C" int __cxa_atexit(void (*destroy)(void *), void *object, void *library) {
  registered[0] = (void *)destroy;
  registered[1] = object;
  registered[2] = library;
  return 0;
}
