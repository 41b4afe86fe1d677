// The ioctls of /dev/kfd. GPU memory is the process's own, at the same addresses.
#include "fake.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE_BITS = 12, COUNT_BITS = 28 };

int kfd = -1;
uint64_t fake_gpus = 1, fake_ioctls, fake_largest_buffer = UINT64_MAX;

static void give_up(const char *why) {
  fprintf(stderr, "%s\n", why);
  _exit(1);
}

static void get_version(struct kfd_ioctl_get_version_args *request) {
  request->major_version = 1;
  request->minor_version = 11;
}

// A negative value asks for the mode.
static void set_xnack_mode(struct kfd_ioctl_set_xnack_mode_args *request) {
  request->xnack_enabled = request->xnack_enabled > 0;
}

static void get_available_memory(struct kfd_ioctl_get_available_memory_args *request) {
  request->available = 8ull << 30;
}

static void get_clock_counters(struct kfd_ioctl_get_clock_counters_args *request) {
  uint64_t now = nanoseconds(CLOCK_MONOTONIC);
  request->gpu_clock_counter = request->cpu_clock_counter = request->system_clock_counter = now;
  request->system_clock_freq = 1000000000;
}

// gfx9/decode.py has the same bases for LDS and scratch.
static void get_apertures(struct kfd_ioctl_get_process_apertures_new_args *request) {
  struct kfd_process_device_apertures *out = (void *)request->kfd_process_device_apertures_ptr;
  request->num_of_nodes = fake_gpus;
  for (uint32_t gpu = 0; gpu < fake_gpus; gpu++)
    out[gpu] = (struct kfd_process_device_apertures){
        .lds_base = 1ull << 48, .lds_limit = (1ull << 48) + UINT32_MAX,
        .scratch_base = 2ull << 48, .scratch_limit = (2ull << 48) + UINT32_MAX,
        .gpuvm_base = 1 << 24, .gpuvm_limit = (1ull << 47) - 1,
        .gpu_id = gpu + 1};
}

// The caller has reserved the addresses. A buffer's handle is its first page and its page count.
static void allocate(struct kfd_ioctl_alloc_memory_of_gpu_args *request) {
  bool is_pinned = request->flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR;
  if (is_pinned && request->mmap_offset != request->va_addr)
    give_up("the fake GPU cannot give user memory a second address");
  if (request->size > fake_largest_buffer) give_up("too large for the fake GPU");
  request->handle = (request->va_addr >> PAGE_BITS << COUNT_BITS) | (request->size >> PAGE_BITS);
  request->mmap_offset = 0;
}

static void map(struct kfd_ioctl_map_memory_to_gpu_args *request) {
  uint64_t first = request->handle >> COUNT_BITS, count = request->handle % (1 << COUNT_BITS);
  mprotect((void *)(first << PAGE_BITS), count << PAGE_BITS, PROT_READ | PROT_WRITE);
  request->n_success = request->n_devices;
}

static void new_event(struct kfd_ioctl_create_event_args *request) {
  request->event_id = request->event_slot_index = request->event_trigger_data = create_event();
  request->event_page_offset = 1;
}

static void wait_events(struct kfd_ioctl_wait_events_args *request) {
  bool found = wait_for_events((void *)request->events_ptr, request->num_events);
  request->wait_result = found ? KFD_IOC_WAIT_RESULT_COMPLETE : KFD_IOC_WAIT_RESULT_TIMEOUT;
}

// By number alone, since the size of a request grows from one release to the next.
#define NUMBER(name) _IOC_NR(AMDKFD_IOC_##name)

static int serve(unsigned number, void *request) {
  // Events are not counted, since their use depends on timing and on the state of ROCr's pools.
  bool is_for_events = number >= NUMBER(CREATE_EVENT) && number <= NUMBER(WAIT_EVENTS);
  if (!is_for_events) __atomic_fetch_add(&fake_ioctls, 1, __ATOMIC_RELAXED);
  switch (number) {
    case NUMBER(GET_VERSION): get_version(request); break;
    case NUMBER(SET_XNACK_MODE): set_xnack_mode(request); break;
    case NUMBER(AVAILABLE_MEMORY): get_available_memory(request); break;
    case NUMBER(GET_CLOCK_COUNTERS): get_clock_counters(request); break;
    case NUMBER(GET_PROCESS_APERTURES_NEW): get_apertures(request); break;
    case NUMBER(ALLOC_MEMORY_OF_GPU): allocate(request); break;
    case NUMBER(MAP_MEMORY_TO_GPU): map(request); break;
    case NUMBER(CREATE_EVENT): new_event(request); break;
    case NUMBER(WAIT_EVENTS): wait_events(request); break;
    case NUMBER(SET_EVENT):
      set_event(((struct kfd_ioctl_set_event_args *)request)->event_id);
      break;
    case NUMBER(DESTROY_EVENT):
      destroy_event(((struct kfd_ioctl_destroy_event_args *)request)->event_id);
      break;
    case NUMBER(CREATE_QUEUE):
      if (create_queue(request)) break;
      errno = ENOMEM;
      return -1;
    case NUMBER(DESTROY_QUEUE):
      destroy_queue(((struct kfd_ioctl_destroy_queue_args *)request)->queue_id);
      break;
    default: break;  // Policies, trap handlers, pinning and unmapping need nothing.
  }
  return 0;
}

int ioctl(int fd, unsigned long command, ...) {
  va_list rest;
  va_start(rest, command);
  void *request = va_arg(rest, void *);
  va_end(rest);
  return fd == kfd ? serve(_IOC_NR(command), request) : REAL(ioctl)(fd, command, request);
}
