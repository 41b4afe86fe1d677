// The driver's events, on which ROCr sleeps until a signal changes.
#include "fake.h"

#include <pthread.h>
#include <stdlib.h>

enum { MAX_EVENTS = 8192, LONGEST_WAIT_NS = 10000000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
// Event 0 means none.
static struct { bool used, set; } events[MAX_EVENTS] = {{.used = true}};

uint32_t create_event(void) {
  uint32_t id = 0;
  pthread_mutex_lock(&lock);
  while (events[id].used)
    if (++id == MAX_EVENTS) abort();
  events[id].used = true;
  events[id].set = false;
  pthread_mutex_unlock(&lock);
  return id;
}

void destroy_event(uint32_t id) {
  pthread_mutex_lock(&lock);
  events[id].used = false;
  pthread_mutex_unlock(&lock);
}

void set_event(uint32_t id) {
  pthread_mutex_lock(&lock);
  events[id].set = true;
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&lock);
}

static bool take_any(const struct kfd_event_data *wanted, uint32_t count) {
  bool found = false;
  for (uint32_t i = 0; i < count; i++) {
    found |= events[wanted[i].event_id].set;
    events[wanted[i].event_id].set = false;
  }
  return found;
}

// ROCr reads the signal again after each wait, so with a short timeout a lost event only delays it.
bool wait_for_events(const struct kfd_event_data *wanted, uint32_t count) {
  uint64_t end = nanoseconds(CLOCK_REALTIME) + LONGEST_WAIT_NS;
  struct timespec deadline = {end / 1000000000, end % 1000000000};
  pthread_mutex_lock(&lock);
  bool found = take_any(wanted, count);
  while (!found && !pthread_cond_timedwait(&changed, &lock, &deadline))
    found = take_any(wanted, count);
  pthread_mutex_unlock(&lock);
  return found;
}
