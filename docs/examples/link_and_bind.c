/* Links a compiled kernel in memory through comgr, as the OpenCL runtime does, and binds it.
 *
 * Usage: link_and_bind ISA OBJECT > OUTPUT
 * such as: link_and_bind amdgcn-amd-amdhsa--gfx900 kernel.o > kernel.hsaco
 */
#include <kdbind.h>
#include <stdio.h>
#include <stdlib.h>

#if __has_include(<amd_comgr/amd_comgr.h>)
#include <amd_comgr/amd_comgr.h>
#else
#include <amd_comgr.h>
#endif

typedef struct {
  char *data;
  size_t size;
} buffer;

static void require(int holds, const char *what) {
  if (holds) return;
  fprintf(stderr, "link_and_bind: %s failed\n", what);
  exit(1);
}

#define COMGR(call) require(amd_comgr_##call == AMD_COMGR_STATUS_SUCCESS, #call)

static buffer read_file(const char *path) {
  FILE *file = fopen(path, "rb");
  require(file && fseek(file, 0, SEEK_END) == 0, "opening the object");
  buffer read = {NULL, (size_t)ftell(file)};
  rewind(file);
  read.data = malloc(read.size);
  require(read.data && fread(read.data, 1, read.size, file) == read.size, "reading the object");
  fclose(file);
  return read;
}

static buffer link_with_comgr(const char *isa, buffer object) {
  amd_comgr_data_t input, output;
  amd_comgr_data_set_t inputs, outputs;
  amd_comgr_action_info_t info;
  COMGR(create_data(AMD_COMGR_DATA_KIND_RELOCATABLE, &input));
  COMGR(set_data(input, object.size, object.data));
  COMGR(set_data_name(input, "kernel.o"));
  COMGR(create_data_set(&inputs));
  COMGR(create_data_set(&outputs));
  COMGR(data_set_add(inputs, input));
  COMGR(create_action_info(&info));
  COMGR(action_info_set_isa_name(info, isa));
  COMGR(do_action(AMD_COMGR_ACTION_LINK_RELOCATABLE_TO_EXECUTABLE, info, inputs, outputs));

  buffer linked = {NULL, 0};
  COMGR(action_data_get_data(outputs, AMD_COMGR_DATA_KIND_EXECUTABLE, 0, &output));
  COMGR(get_data(output, &linked.size, NULL));
  linked.data = malloc(linked.size);
  require(linked.data != NULL, "malloc");
  COMGR(get_data(output, &linked.size, linked.data));

  COMGR(release_data(input));
  COMGR(release_data(output));
  COMGR(destroy_data_set(inputs));
  COMGR(destroy_data_set(outputs));
  COMGR(destroy_action_info(info));
  return linked;
}

static kdbind_result *checked(kdbind_result *result) {
  if (kdbind_result_status(result) == KDBIND_OK) return result;
  fprintf(stderr, "link_and_bind: %s\n", kdbind_result_error(result));
  exit(kdbind_result_status(result));
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fputs("usage: link_and_bind ISA OBJECT > OUTPUT\n", stderr);
    return 2;
  }
  buffer object = read_file(argv[2]);
  buffer linked = link_with_comgr(argv[1], object);

  kdbind_result *bound = checked(kdbind_patch(linked.data, linked.size, NULL));
  const void *data = kdbind_result_data(bound);
  size_t size = kdbind_result_size(bound);
  kdbind_result_free(checked(kdbind_verify(data, size, linked.data, linked.size, NULL)));

  /* A runtime would give these bytes to hsa_code_object_reader_create_from_memory. */
  require(fwrite(data, 1, size, stdout) == size && fflush(stdout) == 0, "writing the output");

  kdbind_result_free(bound);
  free(linked.data);
  free(object.data);
  return 0;
}
