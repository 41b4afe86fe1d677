// Watches the two calls from CLR to ROCr with which CLR fills a handle.
#include "fake.h"

#define ROCR(name) \
  ((__typeof__(&name))dlsym(dlopen("libhsa-runtime64.so.1", RTLD_LAZY | RTLD_NOLOAD), #name))

void (*fake_on_lookup)(const char *name, uint64_t address);
// Returns whether the copy shall happen.
bool (*fake_on_copy)(void);

hsa_status_t hsa_executable_get_symbol_by_name(hsa_executable_t executable, const char *name,
                                               const hsa_agent_t *agent,
                                               hsa_executable_symbol_t *symbol) {
  hsa_status_t status = ROCR(hsa_executable_get_symbol_by_name)(executable, name, agent, symbol);
  uint64_t address = 0;
  // For a kernel, this attribute is the address of its descriptor.
  if (status == HSA_STATUS_SUCCESS)
    ROCR(hsa_executable_symbol_get_info)(*symbol, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS, &address);
  if (fake_on_lookup) fake_on_lookup(name, address);
  return status;
}

hsa_status_t hsa_memory_copy(void *to, const void *from, size_t size) {
  if (fake_on_copy && !fake_on_copy()) return HSA_STATUS_SUCCESS;
  return ROCR(hsa_memory_copy)(to, from, size);
}
