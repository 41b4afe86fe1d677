// load [OPTION]... IMAGE CODE_OBJECT...: does what the OpenCL runtime does with code objects.
// It reads each one's metadata with comgr, loads them all into one executable with ROCr, and
// writes the GPU memory of the last to IMAGE. For each object it prints "base ADDRESS", then a line
// "kernel SYMBOL ADDRESS PRIVATE GROUP" for each kernel and "fill HANDLE" for each handle that the
// metadata names.
//   -f  Fill those handles, as the runtime does. Otherwise they stay as the loader made them.
//   -d  Take symbols from .dynsym, as ROCr 6 does under LOADER_USE_DYNSYM.
//   -x  Hand ROCr the exact bytes of the file, which must then suit the stub GPU.
#include <amd_comgr.h>
#include <elf.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ven_amd_loader.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static void fail(const char *what, const char *why) {
  fprintf(stderr, "%s: %s\n", what, why);
  _exit(1);
}

static void check(hsa_status_t status, const char *what) {
  const char *why = "unknown status";
  if (status == HSA_STATUS_SUCCESS) return;
  hsa_status_string(status, &why);
  fail(what, why);
}

extern int stub_xnack;
extern uint64_t stub_largest;
static int fill, use_dynsym, exact;
static Elf64_Ehdr *elf;
static hsa_agent_t gpu;
static hsa_executable_t executable;
static hsa_ven_amd_loader_1_01_pfn_t loader;
static uint64_t base, image_size;

static hsa_status_t find_gpu(hsa_agent_t agent, void *unused) {
  hsa_device_type_t type;
  (void)unused;
  hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
  if (type == HSA_DEVICE_TYPE_GPU) gpu = agent;
  return HSA_STATUS_SUCCESS;
}

static Elf64_Shdr *section(size_t index) { return (Elf64_Shdr *)((char *)elf + elf->e_shoff) + index; }

// The stub GPU is a gfx900 and Debian's ROCr is 5.2. These edits, in memory only, let it
// take other GPUs and version 6, and do two things as ROCr 6 does: skip --emit-relocs
// tables, and read .dynsym under LOADER_USE_DYNSYM. Addresses and contents stay as they are.
static void adapt_to_stub(void) {
  unsigned char *version = &elf->e_ident[EI_ABIVERSION];
  if (*version > 3) *version = 3;
  if (*version > 0) elf->e_flags = *version == 1 ? 0x02c : 0x12c;
  for (size_t i = 0; i < elf->e_shnum; i++) {
    Elf64_Shdr *s = section(i);
    if (s->sh_type == SHT_RELA && s->sh_info) s->sh_type = SHT_PROGBITS;
    if (s->sh_type == SHT_DYNSYM && use_dynsym)
      strcpy((char *)elf + section(elf->e_shstrndx)->sh_offset + s->sh_name, ".symtab");
  }
}

// The runtime cannot see a local handle. Reading the table shows what it would have filled.
static const Elf64_Sym *handle_symbol(const char *name) {
  for (size_t i = 0; i < elf->e_shnum; i++) {
    if (section(i)->sh_type != SHT_SYMTAB && section(i)->sh_type != SHT_DYNSYM) continue;
    const Elf64_Sym *symbols = (Elf64_Sym *)((char *)elf + section(i)->sh_offset);
    const char *names = (char *)elf + section(section(i)->sh_link)->sh_offset;
    for (size_t n = 0; n < section(i)->sh_size / sizeof *symbols; n++)
      if (symbols[n].st_shndx && !strcmp(names + symbols[n].st_name, name)) return &symbols[n];
  }
  fail(name, "the handle is not defined");
  return NULL;
}

static void start(int v2) {
  stub_xnack = v2;  // LLVM labels version 2 objects as needing XNACK.
  check(hsa_init(), "start ROCr");
  check(hsa_iterate_agents(find_gpu, NULL), "find the GPU");
  check(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, sizeof loader, &loader),
        "loader extension");
  check(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL,
                                  &executable), "create the executable");
  stub_largest = 64 << 20;
}

static void load(char *bytes, size_t size) {
  hsa_code_object_reader_t reader;
  hsa_loaded_code_object_t loaded;
  elf = (Elf64_Ehdr *)bytes;
  if (!exact) adapt_to_stub();
  check(hsa_code_object_reader_create_from_memory(bytes, size, &reader), "read");
  check(hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, &loaded), "load");
  check(loader.hsa_ven_amd_loader_loaded_code_object_get_info(
            loaded, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE, &base), "load base");
  check(loader.hsa_ven_amd_loader_loaded_code_object_get_info(
            loaded, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_SIZE, &image_size), "load size");
}

static void *on_host(uint64_t gpu_address) {
  const void *host;
  check(loader.hsa_ven_amd_loader_query_host_address((void *)gpu_address, &host), "host address");
  return (void *)host;
}

// The kernel-object attribute reads 0 before a freeze, which needs a real GPU.
// The address attribute holds the same value.
static uint64_t kernel_object(const char *name) {
  hsa_executable_symbol_t symbol;
  uint64_t address = 0;
  check(hsa_executable_get_symbol_by_name(executable, name, &gpu, &symbol), name);
  check(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS, &address),
        name);
  return address;
}

// The string under `key`, or under `group`.`key`; NULL where there is none.
static char *text(amd_comgr_metadata_node_t map, const char *group, const char *key) {
  size_t size;
  if (group && amd_comgr_metadata_lookup(map, group, &map)) return NULL;
  if (amd_comgr_metadata_lookup(map, key, &map)) return NULL;
  if (amd_comgr_get_metadata_string(map, &size, NULL)) return NULL;
  char *value = malloc(size);
  amd_comgr_get_metadata_string(map, &size, value);
  return value;
}

static uint32_t number(const char *digits) { return digits ? strtoul(digits, NULL, 10) : 0; }

static amd_comgr_status_t skip_entry(amd_comgr_metadata_node_t key, amd_comgr_metadata_node_t value,
                                     void *unused) {
  (void)key, (void)value, (void)unused;
  return AMD_COMGR_STATUS_SUCCESS;
}

static void finish_kernel(amd_comgr_metadata_node_t k, int v2) {
  char *name = text(k, NULL, v2 ? "Name" : ".symbol");
  if (!name) fail("metadata", "a kernel has no symbol");
  amd_comgr_metadata_node_t attributes;
  if (v2 && !amd_comgr_metadata_lookup(k, "Attrs", &attributes) &&
      amd_comgr_iterate_map_metadata(attributes, skip_entry, NULL))
    fail(name, "Attrs is not a map");
  struct { uint64_t kernel; uint32_t private_size, group_size; } value = {
      kernel_object(name),
      number(v2 ? text(k, "CodeProps", "PrivateSegmentFixedSize")
                : text(k, NULL, ".private_segment_fixed_size")),
      number(v2 ? text(k, "CodeProps", "GroupSegmentFixedSize")
                : text(k, NULL, ".group_segment_fixed_size"))};
  printf("kernel %s %lu %u %u\n", name, value.kernel, value.private_size, value.group_size);
  // In version 2 the loader stores a host pointer here for debuggers. It differs each run.
  if (v2) memset(on_host(value.kernel + 0x78), 0, 8);

  char *handle = v2 ? text(k, "Attrs", "RuntimeHandle") : text(k, NULL, ".device_enqueue_symbol");
  if (!handle || !*handle) return;
  const Elf64_Sym *symbol = handle_symbol(handle);
  size_t size = symbol->st_size < sizeof value ? symbol->st_size : sizeof value;
  if (fill) memcpy(on_host(base + symbol->st_value), &value, size);
  printf("fill %s\n", handle);
}

static void add(const char *path) {
  FILE *input = fopen(path, "rb");
  if (!input) fail(path, "cannot open");
  fseek(input, 0, SEEK_END);
  size_t size = ftell(input);
  char *bytes = malloc(size);
  rewind(input);
  if (size < sizeof(Elf64_Ehdr) || fread(bytes, 1, size, input) != size) fail(path, "cannot read");

  amd_comgr_data_t data;
  amd_comgr_metadata_node_t root, kernels, kernel;
  size_t count = 0;
  int v2 = bytes[EI_ABIVERSION] == 0;
  if (amd_comgr_create_data(AMD_COMGR_DATA_KIND_EXECUTABLE, &data) ||
      amd_comgr_set_data(data, size, bytes) || amd_comgr_get_data_metadata(data, &root) ||
      amd_comgr_metadata_lookup(root, v2 ? "Kernels" : "amdhsa.kernels", &kernels) ||
      amd_comgr_get_metadata_list_size(kernels, &count))
    fail("metadata", "comgr cannot read it");

  if (!executable.handle) start(v2);
  load(bytes, size);
  printf("base %lu\n", base);
  for (size_t i = 0; i < count; i++) {
    if (amd_comgr_index_list_metadata(kernels, i, &kernel)) fail("metadata", "bad kernel entry");
    finish_kernel(kernel, v2);
  }
}

int main(int argc, char **argv) {
  // A damaged file can make the libraries crash, loop, or ask for any amount of memory.
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  setrlimit(RLIMIT_DATA, &(struct rlimit){1 << 30, 1 << 30});
  setrlimit(RLIMIT_CPU, &(struct rlimit){5, 5});
  alarm(120);

  for (int option; (option = getopt(argc, argv, "fdx")) != -1;) {
    if (option == '?') _exit(1);
    *(option == 'f' ? &fill : option == 'd' ? &use_dynsym : &exact) = 1;
  }
  if (argc - optind < 2) fail("usage", "load [-fdx] IMAGE CODE_OBJECT...");
  for (int i = optind + 1; i < argc; i++) add(argv[i]);

  FILE *image = fopen(argv[optind], "wb");
  if (!image || fwrite(on_host(base), 1, image_size, image) != image_size || fclose(image))
    fail(argv[optind], "cannot write");
  fflush(stdout);
  _exit(0);  // ROCr's shutdown would wait for the GPU.
}
