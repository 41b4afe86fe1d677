"""AMD's OpenCL runtime, called without the ICD loader."""

import ctypes as c

from process import RefusedError, library

CL_DEVICE_TYPE_GPU, CL_MEM_READ_WRITE = 4, 1
CL_PROGRAM_BUILD_LOG, CL_KERNEL_FUNCTION_NAME = 0x1183, 0x1190
CL_QUEUE_PROPERTIES, CL_QUEUE_SIZE = 0x1093, 0x1094
CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_ON_DEVICE, CL_QUEUE_ON_DEVICE_DEFAULT = 1, 4, 8

Pointer = c.c_void_p
Size = c.c_size_t


class OpenCL:
    """A context on the one GPU."""

    def __init__(self) -> None:
        self.library = library("libamdocl64.so")
        platform, self.device = Pointer(), Pointer()
        self.call("clIcdGetPlatformIDsKHR", 1, c.byref(platform), None)
        kind = c.c_uint64(CL_DEVICE_TYPE_GPU)
        self.call("clGetDeviceIDs", platform, kind, 1, c.byref(self.device), None)
        self.context = self.create("clCreateContext", None, 1, c.byref(self.device), None, None)

    def call(self, name: str, *arguments: object) -> None:
        if status := self.library[name](*arguments):
            raise RefusedError(f"{name} returns {status}")

    def create(self, name: str, *arguments: object) -> Pointer:
        function, status = self.library[name], c.c_int()
        function.restype = Pointer
        made = function(*arguments, c.byref(status))
        if status.value:
            raise RefusedError(f"{name} returns {status.value}")
        return Pointer(made)

    def text(self, name: str, *arguments: object) -> str:
        buffer = c.create_string_buffer(1 << 16)
        self.call(name, *arguments, Size(len(buffer)), buffer, None)
        return buffer.value.decode(errors="replace")

    def program_from_source(self, source: bytes) -> Pointer:
        sources = c.byref(c.c_char_p(source))
        return self.create("clCreateProgramWithSource", self.context, 1, sources, None)

    def program_from_binary(self, binary: bytes) -> Pointer:
        lists = map(c.byref, (self.device, Size(len(binary)), c.c_char_p(binary)))
        return self.create("clCreateProgramWithBinary", self.context, 1, *lists, None)

    def build(self, program: Pointer, options: bytes = b"") -> list[Pointer]:
        """Gives the program's kernels. CLR puts off the load until they are asked for."""
        count = c.c_uint()
        try:
            self.call("clBuildProgram", program, 1, c.byref(self.device), options, None, None)
            self.call("clCreateKernelsInProgram", program, 0, None, c.byref(count))
            kernels = (Pointer * count.value)()
            self.call("clCreateKernelsInProgram", program, count, kernels, None)
        except RefusedError as refusal:
            log = self.text("clGetProgramBuildInfo", program, self.device, CL_PROGRAM_BUILD_LOG)
            raise RefusedError(f"{refusal}: {' '.join(log.split())}") from None
        return [Pointer(kernel) for kernel in kernels]

    def name(self, kernel: Pointer) -> str:
        return self.text("clGetKernelInfo", kernel, CL_KERNEL_FUNCTION_NAME)

    def create_queues(self) -> Pointer:
        """Makes the default queue on the device, and gives one on the host."""
        create = "clCreateCommandQueueWithProperties"
        queue = self.create(create, self.context, self.device, None)
        flags = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_ON_DEVICE
        properties = (CL_QUEUE_PROPERTIES, flags | CL_QUEUE_ON_DEVICE_DEFAULT, CL_QUEUE_SIZE, 16384)
        self.create(create, self.context, self.device, (c.c_uint64 * 5)(*properties, 0))
        return queue

    def run(self, queue: Pointer, kernel: Pointer, count: int, seed: int) -> list[int]:
        """Runs one work-item of `kernel(global int *out, int seed)`, and gives `out`."""
        out = (c.c_int * count)()
        size, flags = Size(c.sizeof(out)), c.c_uint64(CL_MEM_READ_WRITE)
        buffer = self.create("clCreateBuffer", self.context, flags, size, None)
        no_events = (0, None, None)
        self.call("clEnqueueWriteBuffer", queue, buffer, True, Size(0), size, out, *no_events)
        self.call("clSetKernelArg", kernel, 0, Size(8), c.byref(buffer))
        self.call("clSetKernelArg", kernel, 1, Size(4), c.byref(c.c_int(seed)))
        one = c.byref(Size(1))
        self.call("clEnqueueNDRangeKernel", queue, kernel, 1, None, one, None, *no_events)
        self.call("clEnqueueReadBuffer", queue, buffer, True, Size(0), size, out, *no_events)
        return list(out)
