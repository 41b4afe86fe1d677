/* kdbind: binds and verifies the runtime handles of AMDGPU HSA code objects, in memory.
 *
 * Link with libkdbind.so, or with libkdbind.a -lpthread -ldl -lm. Every function may be called from
 * any thread, and a result may be read from several at once. No function unwinds or keeps a pointer
 * that it was given.
 *
 * A call on 1 MiB or more may start threads. They take no signals, and have ended when it returns.
 * No lock or handler outlives a call either, so the program may fork between calls. After such a
 * call, glibc puts off a dlclose of the library until the calling thread ends.
 *
 * If there is no memory for the result, for a copy of the input or for what that inflates to, the
 * status is KDBIND_FAILURE. The smaller allocations, which grow with the number of sections,
 * symbols, relocations, kernels and findings, still abort the process if they fail.
 */
#ifndef KDBIND_H
#define KDBIND_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The same numbers as the exit codes of the command line. */
typedef enum kdbind_status {
  KDBIND_OK = 0,     /* Done, perhaps with warnings in the report. */
  KDBIND_FAULT = 1,  /* The input is at fault: a refusal, damage, or an error finding. */
  KDBIND_FAILURE = 2 /* The job could not be done: a bad argument, no code object, no memory. */
} kdbind_status;

typedef struct kdbind_result kdbind_result;

/* Patches a code object, or a bundle, fat binary or archive that holds code objects.
 *
 * `options` is NULL, or a list of words that ends with NULL. They are spelled as for
 * `kdbind patch`: --keep-metadata, --hide, --bind and --max-inflated. For example:
 *
 *     const char *options[] = {"--hide", "handles", NULL};
 *
 * Never returns NULL. Free the result with kdbind_result_free. */
kdbind_result *kdbind_patch(const void *data, size_t size, const char *const *options);

/* Verifies the same kinds of input, and packages too. If `original` is not NULL, `data` must also be
 * a faithful patch of it. The options are --allow, --deny, --rocm, --expect-target, --exclude and
 * --max-inflated.
 *
 * Never returns NULL. Free the result with kdbind_result_free. */
kdbind_result *kdbind_verify(const void *data, size_t size, const void *original,
                             size_t original_size, const char *const *options);

/* Describes the kernels and handles of the same kinds of input, in the report. The options are
 * --target, --kernel, --exclude and --max-inflated.
 *
 * Never returns NULL. Free the result with kdbind_result_free. */
kdbind_result *kdbind_inspect(const void *data, size_t size, const char *const *options);

/* Compares two builds. The options are --fail-on and those of kdbind_inspect. If a gate of
 * --fail-on does not pass, the status and the error say so, and the report is there all the same.
 *
 * Never returns NULL. Free the result with kdbind_result_free. */
kdbind_result *kdbind_diff(const void *old_data, size_t old_size, const void *new_data,
                           size_t new_size, const char *const *options);

/* What these return lives as long as the result. Each takes NULL as a result that failed. */
kdbind_status kdbind_result_status(const kdbind_result *result);

/* The bytes to load after a kdbind_patch with status KDBIND_OK: the patched ones, or a copy of the
 * input if there was nothing to do. Otherwise NULL and 0. */
const void *kdbind_result_data(const kdbind_result *result);
size_t kdbind_result_size(const kdbind_result *result);

/* UTF-8 text with the cause and the cure, or NULL if the status is KDBIND_OK. */
const char *kdbind_result_error(const kdbind_result *result);

/* The report, as `--format json` gives it, or NULL if there is none. */
const char *kdbind_result_report(const kdbind_result *result);

/* Takes NULL too. */
void kdbind_result_free(kdbind_result *result);

/* Such as "0.4.0". The string is static. */
const char *kdbind_version(void);

#ifdef __cplusplus
}
#endif

#endif
