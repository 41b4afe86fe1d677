/* Stands between kdbind and the C library, to make a machine that a test cannot have.

   KILL_AT_WRITE=N  The process is killed halfway through its Nth write.
   LEAVE_OUT=proc   There is no /proc, through which a nameless file would get its name.
   LEAVE_OUT=owner  New files belong to another user and group, and cannot be given away.
   LEAVE_OUT=disk   Nothing reaches the disk. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int lacks(const char *what) { return strcmp(getenv("LEAVE_OUT"), what) == 0; }

ssize_t write(int file, const void *bytes, size_t size) {
  static int count;
  if (++count == atoi(getenv("KILL_AT_WRITE")) && REAL(write)(file, bytes, size / 2) >= 0)
    raise(SIGKILL);
  return REAL(write)(file, bytes, size);
}

int statx(int directory, const char *path, int flags, unsigned mask, struct statx *status) {
  if (lacks("proc") && strncmp(path, "/proc/", 6) == 0) return errno = ENOENT, -1;
  int result = REAL(statx)(directory, path, flags, mask, status);
  if (result == 0 && lacks("owner") && status->stx_nlink == 0) status->stx_uid++, status->stx_gid++;
  return result;
}

int fchown(int file, uid_t user, gid_t group) {
  return lacks("owner") ? (errno = EPERM, -1) : REAL(fchown)(file, user, group);
}

int fsync(int file) { return lacks("disk") ? (errno = EIO, -1) : REAL(fsync)(file); }
