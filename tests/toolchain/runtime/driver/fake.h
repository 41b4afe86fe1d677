// A stand-in for the amdkfd kernel driver and one GPU, backed by host memory. It is preloaded, and
// sits at the ioctl boundary because ROCr 6.3 and later link the driver library statically.
#pragma once
#define _GNU_SOURCE
#include <dlfcn.h>
#include <hsa/hsa.h>
#include <linux/kfd_ioctl.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

// The C library's function of a name that this library replaces.
#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

// What machine.py reads and sets.
extern uint64_t fake_ioctls, fake_dispatches, fake_largest_buffer;
extern void (*fake_on_dispatch)(const hsa_kernel_dispatch_packet_t *);
extern void (*fake_on_lookup)(const char *name, uint64_t address);
extern bool (*fake_on_copy)(void);

static inline uint64_t nanoseconds(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1000000000ull + time.tv_nsec;
}

#pragma GCC visibility push(hidden)

// events.c
uint32_t create_event(void);
void destroy_event(uint32_t id);
void set_event(uint32_t id);
bool wait_for_events(const struct kfd_event_data *wanted, uint32_t count);

// queues.c
bool create_queue(struct kfd_ioctl_create_queue_args *);
void destroy_queue(uint32_t id);

// kfd.c
extern int kfd;

#pragma GCC visibility pop
