// The files that the runtimes expect on a machine with a GPU and an installed ROCm.
#include "fake.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TOPOLOGY "/sys/devices/virtual/kfd/kfd/topology"

static bool starts_with(const char *text, const char *start) {
  return !strncmp(text, start, strlen(start));
}

static const char *redirect(const char *path) {
  static __thread char moved[PATH_MAX];
  if (starts_with(path, "/dev/dri/")) return "/dev/zero";
  if (starts_with(path, TOPOLOGY))  // machine.py writes this one.
    snprintf(moved, sizeof moved, "topology%s", path + strlen(TOPOLOGY));
  else if (starts_with(path, "/usr/lib/llvm-"))  // comgr's precompiled header names its sources.
    snprintf(moved, sizeof moved, "%s%s", getenv("FAKE_ROOT"), path);
  else
    return path;
  return moved;
}

int open(const char *path, int flags, ...) {
  if (!strcmp(path, "/dev/kfd")) return kfd = REAL(open)("/dev/zero", flags);
  va_list rest;
  va_start(rest, flags);
  mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  return REAL(open)(redirect(path), flags, mode);
}

int stat(const char *path, struct stat *status) { return REAL(stat)(redirect(path), status); }
FILE *fopen(const char *path, const char *mode) { return REAL(fopen)(redirect(path), mode); }
DIR *opendir(const char *path) { return REAL(opendir)(redirect(path)); }

// libdrm, as far as ROCr asks it for a device, a name and a clock rate.
int drmOpenRender(int minor) { return open("/dev/zero", O_RDWR); }
int amdgpu_device_get_fd(intptr_t device) { return device; }
int amdgpu_device_deinitialize(intptr_t device) { return 0; }
const char *amdgpu_get_marketing_name(intptr_t device) { return "Fake GPU"; }

int amdgpu_device_initialize(int fd, uint32_t *major, uint32_t *minor, intptr_t *device) {
  *device = dup(fd);
  return 0;
}

int amdgpu_query_gpu_info(intptr_t device, void *info) {
  memset(info, 0, 64);
  return 0;
}
