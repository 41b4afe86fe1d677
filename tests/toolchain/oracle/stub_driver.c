// A stand-in for the kernel-driver library (libhsakmt): one CPU and one gfx900,
// backed by host memory. It lets AMD's packaged runtime start without a GPU.
// Link with -rdynamic, so that these definitions win over the real library's.
#define _GNU_SOURCE
#include <hsakmttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define OK HSAKMT_STATUS_SUCCESS
#define SUCCEEDS(name) int name(void) { return OK; }

SUCCEEDS(hsaKmtOpenKFD)
SUCCEEDS(hsaKmtCloseKFD)
SUCCEEDS(hsaKmtRuntimeDisable)
SUCCEEDS(hsaKmtReleaseSystemProperties)
SUCCEEDS(hsaKmtGetNodeCacheProperties)
SUCCEEDS(hsaKmtSetMemoryPolicy)
SUCCEEDS(hsaKmtSetTrapHandler)
SUCCEEDS(hsaKmtFreeMemory)
SUCCEEDS(hsaKmtUnmapMemoryToGPU)
SUCCEEDS(hsaKmtDestroyEvent)
SUCCEEDS(hsaKmtSetEvent)

int hsaKmtRuntimeEnable(void) { return HSAKMT_STATUS_NOT_SUPPORTED; }

int stub_xnack;  // Set before the runtime starts.
HSAuint64 stub_largest;  // The limit for one allocation. Set once the runtime has made its own.

int hsaKmtGetXNACKMode(int *mode) {
  *mode = stub_xnack;
  return OK;
}

int hsaKmtGetVersion(HsaVersionInfo *version) {
  *version = (HsaVersionInfo){1, 8};
  return OK;
}

int hsaKmtAcquireSystemProperties(HsaSystemProperties *system) {
  *system = (HsaSystemProperties){.NumNodes = 2};
  return OK;
}

int hsaKmtGetNodeProperties(unsigned node, HsaNodeProperties *p) {
  memset(p, 0, sizeof *p);
  p->NumMemoryBanks = 1;
  if (node == 0) {
    p->NumCPUCores = 1;
    return OK;
  }
  p->NumFComputeCores = p->NumSIMDPerCU = 4;
  p->NumShaderBanks = p->NumArrays = p->NumCUPerArray = 1;
  p->WaveFrontSize = 64;
  p->MaxWavesPerSIMD = 8;
  p->EngineId.ui32.Major = 9;
  p->Capability.ui32.DoorbellType = 2;
  return OK;
}

int hsaKmtGetNodeMemoryProperties(unsigned node, unsigned banks, HsaMemoryProperties *p) {
  memset(p, 0, banks * sizeof *p);
  p->HeapType = node ? HSA_HEAPTYPE_FRAME_BUFFER_PUBLIC : HSA_HEAPTYPE_SYSTEM;
  p->SizeInBytes = node ? 1ull << 40 : 16ull << 30;  // More than any GPU has; see stub_largest.
  return OK;
}

int hsaKmtGetClockCounters(unsigned node, HsaClockCounters *clock) {
  (void)node;
  *clock = (HsaClockCounters){.SystemClockFrequencyHz = 1000000000};
  return OK;
}

// Each node hands out fixed 8 GiB slots, so two runs load at the same address.
int hsaKmtAllocMemory(unsigned node, HSAuint64 size, HsaMemFlags flags, void **address) {
  static unsigned long used[2];
  (void)flags;
  // ROCr clears the whole image. How much fits depends on the GPU, so this is no verdict on a file.
  if (stub_largest && size > stub_largest) {
    fputs("the image is too large for the stub GPU\n", stderr);
    _exit(1);
  }
  unsigned long slot = __atomic_fetch_add(&used[node != 0], 1, __ATOMIC_RELAXED);
  void *wanted = (void *)((node ? 0x200000000000ul : 0x100000000000ul) + (slot << 33));
  *address = mmap(wanted, size, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
  return *address == MAP_FAILED ? HSAKMT_STATUS_NO_MEMORY : OK;
}

int hsaKmtMapMemoryToGPU(void *address, HSAuint64 size, HSAuint64 *gpu_address) {
  (void)size;
  if (gpu_address) *gpu_address = (HSAuint64)address;
  return OK;
}

int hsaKmtMapMemoryToGPUNodes(void *address, HSAuint64 size, HSAuint64 *gpu_address) {
  return hsaKmtMapMemoryToGPU(address, size, gpu_address);
}

int hsaKmtCreateEvent(void *description, int manual_reset, int signalled, HsaEvent **event) {
  (void)description, (void)manual_reset, (void)signalled;
  *event = calloc(1, sizeof **event);
  return OK;
}

int hsaKmtWaitOnEvent(void) {
  usleep(10000);
  return HSAKMT_STATUS_WAIT_TIMEOUT;
}

int hsaKmtWaitOnMultipleEvents(void) { return hsaKmtWaitOnEvent(); }
