// The GPU's command processor: a thread that takes packets from the queues. It does ROCr's copy
// kernel with memmove, and hands every other dispatch to `fake_on_dispatch`, if that is set.
#include "fake.h"

#include <hsa/amd_hsa_signal.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { MAX_QUEUES = 64, BUSY_NS = 20000000 };

uint64_t fake_dispatches;
void (*fake_on_dispatch)(const hsa_kernel_dispatch_packet_t *);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t queue_count;
static struct queue {
  hsa_kernel_dispatch_packet_t *ring;
  uint64_t slots, *read_index;
} queues[MAX_QUEUES];

// ROCr's own kernels have a 256-byte amd_kernel_code_t just before their code. Its copy kernels
// get (source, destination) pairs, one for each phase and one for the end, then the grid size.
static bool run_as_copy(const hsa_kernel_dispatch_packet_t *packet) {
  const uint64_t *header = (uint64_t *)packet->kernel_object, *arguments = packet->kernarg_address;
  if (!header || !arguments || header[2] != 256) return false;
  for (int phases = 2; phases <= 4; phases += 2) {
    const uint64_t *end = arguments + 2 * phases;
    uint64_t size = end[0] - arguments[0];
    if ((uint32_t)end[2] == packet->grid_size_x && end[1] - arguments[1] == size) {
      memmove((void *)arguments[1], (void *)arguments[0], size);
      return true;
    }
  }
  return false;
}

static bool is_blocked(const hsa_barrier_and_packet_t *barrier) {
  for (int i = 0; i < 5; i++) {
    const amd_signal_t *signal = (amd_signal_t *)barrier->dep_signal[i].handle;
    if (signal && signal->value) return true;
  }
  return false;
}

static void retire(struct queue *queue, hsa_kernel_dispatch_packet_t *packet) {
  // Read first: a waiter may destroy the signal as soon as it changes.
  amd_signal_t *done = (amd_signal_t *)packet->completion_signal.handle;
  uint32_t event = done && done->event_mailbox_ptr ? done->event_id : 0;
  packet->header = HSA_PACKET_TYPE_INVALID;
  __atomic_fetch_add(queue->read_index, 1, __ATOMIC_RELEASE);
  if (done) __atomic_fetch_sub(&done->value, 1, __ATOMIC_RELEASE);
  if (event) set_event(event);
}

static bool process_next_packet(struct queue *queue) {
  hsa_kernel_dispatch_packet_t *packet = &queue->ring[*queue->read_index % queue->slots];
  uint8_t type = __atomic_load_n(&packet->header, __ATOMIC_ACQUIRE);
  if (type == HSA_PACKET_TYPE_INVALID) return false;
  if (type == HSA_PACKET_TYPE_BARRIER_AND && is_blocked((void *)packet)) return false;
  if (type == HSA_PACKET_TYPE_KERNEL_DISPATCH) {
    fake_dispatches++;
    if (!run_as_copy(packet) && fake_on_dispatch) fake_on_dispatch(packet);
  }
  retire(queue, packet);
  return true;
}

// Nothing listens to the doorbells, so it polls, and faster while there is work.
static void *process_queues(void *unused) {
  uint64_t last_work = 0;
  prctl(PR_SET_TIMERSLACK, 1);
  for (;;) {
    pthread_mutex_lock(&lock);
    for (struct queue *queue = queues; queue < queues + queue_count; queue++)
      if (queue->ring && process_next_packet(queue)) last_work = nanoseconds(CLOCK_MONOTONIC);
    pthread_mutex_unlock(&lock);
    usleep(nanoseconds(CLOCK_MONOTONIC) - last_work < BUSY_NS ? 50 : 500);
  }
  return unused;
}

bool create_queue(struct kfd_ioctl_create_queue_args *request) {
  static pthread_t processor;
  pthread_mutex_lock(&lock);
  bool possible = request->queue_type == KFD_IOC_QUEUE_TYPE_COMPUTE_AQL && queue_count < MAX_QUEUES;
  if (possible) {
    if (!queue_count) pthread_create(&processor, NULL, process_queues, NULL);
    request->queue_id = queue_count++;
    request->doorbell_offset = 8 * request->queue_id;
    queues[request->queue_id] = (struct queue){
        .ring = (void *)request->ring_base_address,
        .slots = request->ring_size / sizeof(hsa_kernel_dispatch_packet_t),
        .read_index = (void *)request->read_pointer_address};
  }
  pthread_mutex_unlock(&lock);
  return possible;
}

void destroy_queue(uint32_t id) {
  pthread_mutex_lock(&lock);
  queues[id].ring = NULL;
  pthread_mutex_unlock(&lock);
}
