// As much of the CUDA runtime's interface as the programs need. MAJOR is 12 or 13.
#pragma once
#include <stddef.h>
#include <stdint.h>

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __launch_bounds__(threads) __attribute__((launch_bounds(threads)))

// It is clang's own, and has threadIdx and its like.
#include <__clang_cuda_builtin_vars.h>

typedef void *Handle;

struct dim3 {
  unsigned x, y, z;
  __host__ __device__ dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

enum Code {
  SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_CONFIGURATION = 9, INVALID_PITCH = 12, INVALID_SYMBOL = 13,
  INVALID_CHANNELS = 20, INVALID_DIRECTION = 21, MISSING_CONFIGURATION = 52, INVALID_FUNCTION = 98, NO_DEVICE = 100,
  INVALID_DEVICE = 101, NO_KERNEL_IMAGE = 209, INVALID_PTX = 218, INVALID_HANDLE = 400, NOT_FOUND = 500, NOT_READY = 600,
  LAUNCH_FAILURE = 719, NOT_SUPPORTED = 801, CAPTURE_UNSUPPORTED = 900, CAPTURE_INVALIDATED = 901, UPDATE_FAILURE = 910,
};

enum Direction { HOST_TO_HOST, TO_DEVICE, TO_HOST, WITHIN_DEVICE, INFERRED };
enum ChannelKind : int { SIGNED, UNSIGNED, FLOAT };
enum Attribute {
  MAX_THREADS = 1, SHARED_BYTES = 8, MULTIPROCESSORS = 16, UNIFIED_ADDRESSING = 41, CAPABILITY_MAJOR = 75,
  MANAGED_MEMORY = 83, SHARED_BYTES_OPT_IN = 97, HOST_REGISTER = 99, MEMORY_POOLS = 115,
};
enum { NON_BLOCKING = 1 };

#define LEGACY_STREAM ((Handle)1)
#define PER_THREAD_STREAM ((Handle)2)

struct Extent { size_t width, height, depth; };
struct Position { size_t x, y, z; };
struct Pitched { void *pointer; size_t pitch, width, height; };
struct Operand { Handle array; Position position; Pitched rows; };
struct BoxCopy { Operand from, to; Extent extent; Direction direction; };
struct Location { int kind, id; };
struct Channels { int x, y, z, w; ChannelKind kind; };

extern "C" {
// What clang makes of a launch.
int __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared = 0, Handle stream = nullptr);
int cudaLaunchKernel(const void *stub, dim3 grid, dim3 block, void **arguments, size_t shared, Handle stream);

// The calls that return no code.
const char *cudaGetErrorName(int);
const char *cudaGetErrorString(int);
Channels cudaCreateChannelDesc(int, int, int, int, ChannelKind);

#if MAJOR == 13
int __cudaGetKernel(Handle *kernel, const void *stub);
int __cudaLaunchKernel(Handle kernel, dim3 grid, dim3 block, void **arguments, size_t shared, Handle stream);

// clang knows only CUDA 12's way to launch. This is what a stub does since 13.
__attribute__((visibility("hidden"))) int cudaLaunchKernel(const void *stub, dim3 grid, dim3 block, void **arguments,
                                                           size_t shared, Handle stream) {
  Handle kernel = nullptr;
  __cudaGetKernel(&kernel, stub);
  return __cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
}
#endif
}

// The name of a call that CUDA 12 has with a suffix, and 13 without.
#if MAJOR == 13
#define LATEST(name, suffix) name
#else
#define LATEST(name, suffix) name##suffix
#endif
