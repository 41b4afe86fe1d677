/* Uses include/kdbind.h as a C program would. Usage: c_interface CASE, in a directory of samples. */
#define _DEFAULT_SOURCE
#include <dirent.h>
#include <kdbind.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define OPTIONS(...) ((const char *[]){__VA_ARGS__, NULL})

typedef struct {
  char *data;
  size_t size;
} file;

/* The bytes lie at an odd address, since the interface asks for no alignment. */
static file load(const char *name) {
  static char pool[64 << 20];
  static size_t used;
  FILE *in = fopen(name, "rb");
  CHECK(in);
  used |= 1;
  file loaded = {pool + used, fread(pool + used, 1, sizeof pool - used, in)};
  used += loaded.size;
  fclose(in);
  return loaded;
}

static kdbind_result *patch(const char *name, const char *const *options) {
  file in = load(name);
  kdbind_result *result = kdbind_patch(in.data, in.size, options);
  CHECK(memcmp(in.data, load(name).data, in.size) == 0);
  memset(in.data, 0, in.size); /* The result must not point into it. */
  return result;
}

static kdbind_result *verify(const char *name, const char *const *options) {
  file in = load(name);
  return kdbind_verify(in.data, in.size, NULL, 0, options);
}

static void gives(kdbind_result *result, file expected) {
  CHECK(kdbind_result_status(result) == KDBIND_OK && !kdbind_result_error(result));
  CHECK(kdbind_result_size(result) == expected.size);
  CHECK(memcmp(kdbind_result_data(result), expected.data, expected.size) == 0);
  kdbind_result_free(result);
}

static void passes(kdbind_result *result) {
  CHECK(kdbind_result_status(result) == KDBIND_OK && !kdbind_result_error(result));
  CHECK(kdbind_result_report(result) && !kdbind_result_data(result));
  kdbind_result_free(result);
}

static void fails(kdbind_result *result, kdbind_status status, const char *text) {
  const char *error = kdbind_result_error(result);
  CHECK(error);
  fprintf(stderr, "%s\n", error);
  CHECK(kdbind_result_status(result) == status && *error && strstr(error, text));
  CHECK(!kdbind_result_data(result) && kdbind_result_size(result) == 0);
  kdbind_result_free(result);
}

static void patches(void) {
  gives(patch("enqueue.hsaco", NULL), load("bound"));
  gives(patch("enqueue.hsaco", (const char *[]){NULL}), load("bound"));
  gives(patch("version3.ccob", NULL), load("bound.ccob"));
  gives(patch("bound", NULL), load("bound"));
  gives(patch("none.hsaco", NULL), load("none.hsaco"));
}

static void verifies(void) {
  passes(verify("bound", NULL));
  fails(verify("enqueue.hsaco", NULL), KDBIND_FAULT, "handle-unbound");
  file bound = load("bound"), original = load("enqueue.hsaco"), other = load("none.hsaco");
  passes(kdbind_verify(bound.data, bound.size, original.data, original.size, NULL));
  fails(kdbind_verify(bound.data, bound.size, other.data, other.size, NULL), KDBIND_FAULT, "");
}

static void options(void) {
  gives(patch("enqueue.hsaco", OPTIONS("--hide", "handles")), load("hidden"));
  gives(patch("declared.hsaco", OPTIONS("--bind=child_handle=child")), load("declared"));
  fails(patch("version3.ccob", OPTIONS("--max-inflated", "1K")), KDBIND_FAULT, "--max-inflated");
  passes(verify("enqueue.hsaco", OPTIONS("--allow", "handle-unbound")));
  fails(verify("bound", OPTIONS("--expect-target", "gfx1100")), KDBIND_FAULT, "gfx1100");
}

static void errors(void) {
  fails(patch("rel.hsaco", NULL), KDBIND_FAULT, "reloc");
  fails(patch("enqueue.hsaco", OPTIONS("--bind", "absent=parent")), KDBIND_FAULT, "absent");
  fails(kdbind_patch(load("enqueue.hsaco").data, 3000, NULL), KDBIND_FAULT, "");
  fails(kdbind_patch("text", 4, NULL), KDBIND_FAILURE, "code object");
  fails(kdbind_verify("", 0, NULL, 0, NULL), KDBIND_FAILURE, "code object");
  fails(patch("bound", OPTIONS("--help")), KDBIND_FAILURE, "--help");
  fails(patch("bound", OPTIONS("--hide")), KDBIND_FAILURE, "handles, kernels");
  fails(patch("bound", OPTIONS("--hide", "all")), KDBIND_FAILURE, "handles, kernels");
  fails(patch("bound", OPTIONS("--hide=handles", "--keep-metadata")), KDBIND_FAILURE, "--hide");
  fails(verify("bound", OPTIONS("--allow", "no-such-rule")), KDBIND_FAILURE, "no-such-rule");
}

static void nulls(void) {
  fails(kdbind_patch(NULL, 0, NULL), KDBIND_FAILURE, "NULL");
  fails(kdbind_verify(NULL, 64, NULL, 0, NULL), KDBIND_FAILURE, "NULL");
  fails(kdbind_patch("", SIZE_MAX, NULL), KDBIND_FAILURE, "size");
  fails(NULL, KDBIND_FAILURE, "NULL");
  CHECK(!kdbind_result_report(NULL));
}

static void reports(void) {
  kdbind_result *patched = patch("enqueue.hsaco", NULL), *verified = verify("enqueue.hsaco", NULL);
  file in = load("version3.ccob");
  kdbind_result *inspected = kdbind_inspect(in.data, in.size, OPTIONS("--target", "gfx1030"));
  printf("[%s, %s, %s]", kdbind_result_report(patched), kdbind_result_report(verified),
         kdbind_result_report(inspected));
  passes(inspected);
  kdbind_result_free(patched);
  kdbind_result_free(verified);
}

static void diffs(void) {
  file old = load("demo-1.0.hipfb"), new = load("demo-1.1.hipfb");
  const char *const *gate = OPTIONS("--fail-on", "targets");
  passes(kdbind_diff(old.data, old.size, new.data, new.size, NULL));
  passes(kdbind_diff(old.data, old.size, old.data, old.size, gate));
  fails(kdbind_diff(old.data, old.size, NULL, 0, NULL), KDBIND_FAILURE, "NULL");
  kdbind_result *worse = kdbind_diff(old.data, old.size, new.data, new.size, gate);
  printf("%s", kdbind_result_report(worse));
  fails(worse, KDBIND_FAULT, "worse than before: targets");
}

static void version(void) { printf("%s", kdbind_version()); }

/* `pair` is an input and its patch. */
static void *work(void *pair) {
  file in = ((file *)pair)[0], out = ((file *)pair)[1];
  for (int turn = 0; turn < 4; turn++) {
    gives(kdbind_patch(in.data, in.size, NULL), out);
    passes(kdbind_verify(out.data, out.size, in.data, in.size, NULL));
    fails(kdbind_patch(in.data, in.size, OPTIONS("--wrong")), KDBIND_FAILURE, "--wrong");
  }
  return NULL;
}

static void threads(void) {
  file pairs[2][2] = {{load("enqueue.hsaco"), load("bound")},
                      {load("version3.ccob"), load("bound.ccob")}};
  pthread_t workers[8];
  for (int i = 0; i < 8; i++) CHECK(pthread_create(&workers[i], NULL, work, pairs[i % 2]) == 0);
  for (int i = 0; i < 8; i++) CHECK(pthread_join(workers[i], NULL) == 0);
}

static int patches_ok(file in) {
  kdbind_result *result = kdbind_patch(in.data, in.size, NULL);
  int is_ok = kdbind_result_status(result) == KDBIND_OK;
  kdbind_result_free(result);
  return is_ok;
}

static int thread_count(void) {
  int entries = 0;
  DIR *tasks = opendir("/proc/self/task");
  while (readdir(tasks)) entries++;
  closedir(tasks);
  return entries - 2;
}

static void forks(void) {
  file in = load("large");
  int status;
  alarm(60);
  CHECK(patches_ok(in));
  /* The kernel lists a thread for a moment after it has been joined. */
  while (thread_count() != 1) usleep(100);
  if (!fork()) alarm(60), _exit(!patches_ok(in));
  CHECK(wait(&status) > 0 && status == 0);
}

static pthread_t caller;
static volatile sig_atomic_t is_done, strays;

static void note_thread(int signal) { strays += signal && !pthread_equal(pthread_self(), caller); }

static void *patch_a_few_times(void *in) {
  sigset_t none;
  sigemptyset(&none);
  caller = pthread_self();
  pthread_sigmask(SIG_SETMASK, &none, NULL);
  for (int turn = 0; turn < 3; turn++) CHECK(patches_ok(*(file *)in));
  is_done = 1;
  return NULL;
}

/* Of the program's own threads, only the caller takes the signal. */
static void signals(void) {
  file in = load("large");
  pthread_t thread;
  sigset_t usr1;
  sigemptyset(&usr1);
  sigaddset(&usr1, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &usr1, NULL);
  signal(SIGUSR1, note_thread);
  CHECK(pthread_create(&thread, NULL, patch_a_few_times, &in) == 0);
  while (!is_done) kill(getpid(), SIGUSR1);
  CHECK(pthread_join(thread, NULL) == 0 && strays == 0);
}

static void starves(void) {
  file in = load("large");
  unsigned long pages;
  FILE *usage = fopen("/proc/self/statm", "r");
  CHECK(usage && fscanf(usage, "%lu", &pages) == 1);
  struct rlimit limit;
  getrlimit(RLIMIT_AS, &limit);
  limit.rlim_cur = pages * sysconf(_SC_PAGESIZE) + in.size / 2;
  CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
  fails(kdbind_patch(in.data, in.size, NULL), KDBIND_FAILURE, "out of memory");
}

int main(int argc, char **argv) {
#define CASE(name) \
  if (argc == 2 && strcmp(argv[1], #name) == 0) return name(), 0
  CASE(patches);
  CASE(verifies);
  CASE(options);
  CASE(errors);
  CASE(nulls);
  CASE(reports);
  CASE(diffs);
  CASE(version);
  CASE(threads);
  CASE(forks);
  CASE(signals);
  CASE(starves);
  return 2;
}
