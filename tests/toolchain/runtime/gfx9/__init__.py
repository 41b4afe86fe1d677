"""A small gfx900 interpreter: enough for enqueue_kernel, CLR's scheduler and its copy kernels.

comgr decodes, and this package gives the text a meaning. An unknown instruction is an error. A
work-item gets exactly the private and group memory that its packet asks for, so a wrong size is a
fault. It has no caches, concurrency or page permissions, and ignores ROCr's scratch memory.
"""
