/* Gives its argument to dlopen, and prints the loader's error if that fails. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
  if (argc == 2 && dlopen(argv[1], RTLD_NOW)) return 0;
  puts(argc == 2 ? dlerror() : "usage: open_library LIBRARY");
  return 1;
}
