// Reads what lies among the tables of the kernel's own file: its build id, a note of its own, `.dynamic`
// and `.dynsym`. A linker script gives the symbols. clang folds FOLD into each address, which then lies
// before its table.
#define TABLE extern __attribute__((visibility("hidden"))) constant uint
TABLE build_id[], dynamic[], dynsym[];
__attribute__((used, section(".note"))) static constant uint own_note[] = {4, 8, 1, 0x7a7978, 1234, 5678};

// Gives four words of each, if `start` is FOLD. Those of `.dynamic` are a tag and its value.
static void read_tables(global int *out, int start) {
  for (int i = 0; i < 4; i++) {
    out[i] = build_id[start + i - FOLD + 4];
    out[4 + i] = own_note[start + i - FOLD + 2];
    out[8 + i] = dynamic[start + i - FOLD + 16];
    out[12 + i] = dynsym[start + i - FOLD + 6];
  }
}
