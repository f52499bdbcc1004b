// Launches, and the attributes and occupancy of kernels.
#include "test.h"

extern "C" __device__ int printf(const char *, ...);

struct Odd { char tag; double weight; short list[3]; };

__global__ void mix(char small, Odd odd, long long large, long long *out) {
  *out = small + odd.tag + (long long)odd.weight + odd.list[2] + large;
}

__global__ void tell_shape(unsigned *out) {
  unsigned shape[] = {gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, blockDim.z};
  for (int index = 0; index < 6; index++) out[index] = shape[index];
}

// Through the end of its dynamic shared memory.
__global__ void reverse(int *out, int words) {
  extern __shared__ int staged[];
  staged[words - 1 - threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = staged[words - blockDim.x + threadIdx.x];
}

extern "C" __global__ void __launch_bounds__(64) bounded(char, int *out) {
  __shared__ int staged[64];
  staged[threadIdx.x] = threadIdx.x;
  __syncthreads();
  *out = staged[0];
}

__global__ void greet(int number) { printf("hello %d\n", number); }

TEST(arguments_and_shapes_arrive) {
  long long *sum = zeroed<long long>();
  mix<<<1, 1>>>(1, Odd{2, 30.0, {0, 0, 400}}, 5ll << 40, sum);
  CHECK(fetch(sum) == (5ll << 40) + 433);

  unsigned *shape = zeroed<unsigned>(6);
  tell_shape<<<dim3(2, 3, 4), dim3(5, 6, 7)>>>(shape);
  for (unsigned index = 0; index < 6; index++) CHECK(fetch(shape + index) == index + 2);
}

TEST(a_launch_may_be_among_the_arguments_of_another) {
  int *word = zeroed();
  add<<<2, 3>>>(word, (add<<<1, 1>>>(word, 100), 1));
  CHECK(fetch(word) == 106);

  dim3 grid, block;
  size_t shared;
  Handle stream;
  FAILS(MISSING_CONFIGURATION, __cudaPopCallConfiguration, &grid, &block, &shared, &stream);
}

TEST(a_bad_launch_is_refused_and_harms_nothing) {
  int *word = zeroed();
  add<<<0, 1>>>(word, 1);
  LAST_ERROR(INVALID_CONFIGURATION);
  add<<<1, dim3(64, 64)>>>(word, 1);
  LAST_ERROR(INVALID_CONFIGURATION);
  add<<<dim3(1, 70000), 1>>>(word, 1);
  LAST_ERROR(INVALID_CONFIGURATION);
  add<<<1, 1, 1ull << 32>>>(word, 1);
  LAST_ERROR(INVALID_VALUE);
  FAILS(INVALID_FUNCTION, cudaLaunchKernel, new_stream, dim3(), dim3(), nullptr, 0, nullptr);
  FAILS(INVALID_FUNCTION, cudaLaunchKernel, nullptr, dim3(), dim3(), nullptr, 0, nullptr);
  CHECK(fetch(word) == 0);
}

TEST(much_shared_memory_needs_an_attribute) {
  const int MOST_DYNAMIC_BYTES = 8, WORDS = 16384;
  int *out = zeroed(32);
  reverse<<<1, 32, 4 * WORDS>>>(out, WORDS);
  LAST_ERROR(INVALID_VALUE);
  OK(cudaFuncSetAttribute, reverse, MOST_DYNAMIC_BYTES, 4 * WORDS);
  reverse<<<1, 32, 4 * WORDS>>>(out, WORDS);
  CHECK(fetch(out) == 31 && fetch(out + 30) == 1);
}

TEST(a_launch_may_have_attributes) {
  const int COOPERATIVE = 2, PRIORITY = 8;
  struct { int id; alignas(8) int value[16]; } attribute = {PRIORITY, {0}};
  struct { dim3 grid, block; size_t shared; Handle stream; void *attributes; unsigned count; } configuration = {
      dim3(2), dim3(3), 0, new_stream(), &attribute, 1};
  int *word = zeroed(), amount = 7;
  void *arguments[] = {&word, &amount};
  OK(cudaLaunchKernelExC, &configuration, add, arguments);
  CHECK(fetch(word) == 42);
  attribute = {COOPERATIVE, {1}};
  FAILS(NOT_SUPPORTED, cudaLaunchKernelExC, &configuration, add, arguments);

  const int CLUSTER_DIMENSION = 4, INVALID_CLUSTER_SIZE = 912;
  int largest = 0, resident = 0;
  attribute = {CLUSTER_DIMENSION, {2, 1, 1}};
  OK(cudaOccupancyMaxPotentialClusterSize, &largest, add, &configuration);
  OK(cudaOccupancyMaxActiveClusters, &resident, add, &configuration);
  CHECK(largest == 8 && resident > 0);
  OK(cudaLaunchKernelExC, &configuration, add, arguments);
  CHECK(fetch(word) == 84);
  attribute = {CLUSTER_DIMENSION, {4, 1, 1}};
  FAILS(INVALID_CLUSTER_SIZE, cudaLaunchKernelExC, &configuration, add, arguments);
}

TEST(a_kernel_describes_itself) {
  struct {
    size_t shared, constant, local;
    int most_threads, registers, ptx_version, binary_version, cache_mode, most_dynamic, carveout, rest[22];
  } found;
  OK(cudaFuncSetCacheConfig, bounded, 1);
  OK(cudaFuncGetAttributes, &found, bounded);
  CHECK(found.shared == 256 && found.most_threads == 64 && found.ptx_version == 70 && found.carveout == -1);
  CHECK(found.most_dynamic == 48 * 1024 - 256);

  const char *name;
  size_t offset, size;
  OK(cudaFuncGetName, &name, bounded);
  OK(cudaFuncGetParamInfo, bounded, 1, &offset, &size);
  CHECK(!strcmp(name, "bounded") && offset == 8 && size == 8);
#if MAJOR == 13
  OK(cudaFuncGetParamCount, mix, &size);
  CHECK(size == 4);
  LAST_ERROR(SUCCESS);
#endif

  int plain, crowded;
  OK(cudaOccupancyAvailableDynamicSMemPerBlock, &size, bounded, 2, 64);
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor, &plain, bounded, 64, 0);
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, &crowded, bounded, 64, size, 0);
  CHECK(plain > crowded && crowded >= 2);
}

TEST(threads_race_to_the_first_launch) {
  static int *word = zeroed();
  pthread_t threads[4];
  auto launch = [](void *) -> void * {
    for (int round = 0; round < 25; round++) add<<<1, 1>>>(word, 1);
    LAST_ERROR(SUCCESS);
    return nullptr;
  };
  for (pthread_t &thread : threads) CHECK(!pthread_create(&thread, nullptr, launch, nullptr));
  for (pthread_t thread : threads) CHECK(!pthread_join(thread, nullptr));
  CHECK(fetch(word) == 100);
}

TEST(a_kernel_prints) {
  Overheard output(STDOUT_FILENO);
  greet<<<1, 2>>>(7);
  OK(cudaDeviceSynchronize);
  CHECK(output.count("hello 7\n") == 2);
}

TEST(an_exit_handler_launches) {
  static int *word;
  // The validation layer is destroyed before a handler that is older than it.
  unsetenv("VK_INSTANCE_LAYERS");
  atexit([] {
    add<<<1, 1>>>(word, 1);
    CHECK(fetch(word) == 2);
    OK(cudaFree, word);
  });
  word = zeroed();
  add<<<1, 1>>>(word, 1);
}
