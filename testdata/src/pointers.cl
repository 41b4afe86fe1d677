// More relocations than fit into the bytes that a few keys, or a few hidden kernels, free.
global int target;
global int *global pointers[400] = {[0 ... 399] = &target};
