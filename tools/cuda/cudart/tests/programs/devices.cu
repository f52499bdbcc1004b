// Devices: choosing one, its properties, flags and limits, and a reset.
#include "test.h"

__device__ int counter = 5;
__global__ void count() { counter++; }

template <class T> static T field(const unsigned char *properties, size_t in_12, size_t in_13) {
  T value;
  memcpy(&value, properties + (MAJOR == 12 ? in_12 : in_13), sizeof value);
  return value;
}

TEST(a_device_is_chosen) {
  int count, device = -1, first = 0;
  OK(cudaGetDeviceCount, &count);
  OK(cudaGetDevice, &device);
  CHECK(count >= 1 && device == 0);
  FAILS(INVALID_DEVICE, cudaSetDevice, count);
  FAILS(INVALID_DEVICE, cudaSetValidDevices, &count, 1);
  OK(cudaSetValidDevices, &first, 1);
  OK(cudaInitDevice, count - 1, 0, 0);
  OK(cudaSetDevice, count - 1);
  OK(cudaGetDevice, &device);
  CHECK(device == count - 1);

  char bus_id[16];
  OK(cudaDeviceGetPCIBusId, bus_id, sizeof bus_id, 0);
  OK(cudaDeviceGetByPCIBusId, &device, bus_id);
  CHECK(device == 0);

  int can = -1;
  OK(cudaDeviceCanAccessPeer, &can, 0, 0);
  CHECK(can == 0);
  FAILS(INVALID_DEVICE, cudaDeviceEnablePeerAccess, count - 1, 0);
}

TEST(there_may_be_no_device) {
  setenv("CUDA_VISIBLE_DEVICES", "", 1);
  int count = -1;
  void *memory;
  FAILS(NO_DEVICE, cudaGetDeviceCount, &count);
  CHECK(count == 0);
  FAILS(NO_DEVICE, cudaMalloc, &memory, 4);
}

TEST(properties_have_the_layout_of_their_version) {
  const size_t size = MAJOR == 12 ? 1032 : 1008;
  alignas(8) unsigned char properties[1040];
  memset(properties, 0xee, sizeof properties);
  OK(LATEST(cudaGetDeviceProperties, _v2), properties, 0);
  CHECK(properties[size - 1] == 0 && properties[size] == 0xee);

  size_t free, total;
  OK(cudaMemGetInfo, &free, &total);
  CHECK(strlen((char *)properties) > 0);
  CHECK(field<size_t>(properties, 288, 288) == total);
  CHECK(field<size_t>(properties, 296, 296) == (size_t)attribute(SHARED_BYTES));
  CHECK(field<int>(properties, 308, 308) == 32);
  CHECK(field<int>(properties, 320, 320) == attribute(MAX_THREADS));
  CHECK(field<int>(properties, 360, 360) == attribute(CAPABILITY_MAJOR));
  CHECK(field<int>(properties, 388, 384) == attribute(MULTIPROCESSORS));
  CHECK(field<size_t>(properties, 696, 672) == (size_t)attribute(SHARED_BYTES_OPT_IN));
  CHECK(field<int>(properties, 744, 720) == attribute(MEMORY_POOLS));

  int chosen = -1;
  OK(cudaChooseDevice, &chosen, properties);
  CHECK(chosen == 0);
  FAILS(INVALID_DEVICE, LATEST(cudaGetDeviceProperties, _v2), properties, -1);

#if MAJOR == 12
  memset(properties, 0xee, sizeof properties);
  OK(cudaGetDeviceProperties, properties, 0);
  CHECK(field<int>(properties, 388, 0) == attribute(MULTIPROCESSORS) && properties[728] == 0xee);
#endif
}

TEST(flags_and_limits_are_kept) {
  const unsigned BLOCKING_SYNC = 4, MAP_HOST = 8, STACK_SIZE = 0, PREFER_L1 = 2;
  unsigned flags, preference;
  OK(cudaSetDeviceFlags, BLOCKING_SYNC | MAP_HOST);
  OK(cudaGetDeviceFlags, &flags);
  CHECK(flags == (BLOCKING_SYNC | MAP_HOST));
  FAILS(INVALID_VALUE, cudaSetDeviceFlags, 3);

  size_t bytes;
  OK(cudaDeviceSetLimit, STACK_SIZE, 4096);
  OK(cudaDeviceGetLimit, &bytes, STACK_SIZE);
  OK(cudaDeviceSetCacheConfig, PREFER_L1);
  OK(cudaDeviceGetCacheConfig, &preference);
  OK(cudaGetDeviceFlags, &flags);
  CHECK(bytes == 4096 && preference == PREFER_L1 && flags == (BLOCKING_SYNC | MAP_HOST));
}

TEST(the_driver_is_no_older_than_the_runtime) {
  int runtime, driver;
  OK(cudaRuntimeGetVersion, &runtime);
  OK(cudaDriverGetVersion, &driver);
  CHECK(runtime / 1000 == MAJOR && driver >= runtime);
}

TEST(a_reset_frees_memory_and_loads_modules_again) {
  int *old = zeroed(), value;
  for (int round = 0; round < 2; round++) {
    count<<<1, 1>>>();
    OK(cudaMemcpyFromSymbol, &value, &counter, 4, 0, TO_HOST);
    CHECK(value == 6);
    OK(cudaDeviceReset);
  }
  FAILS(INVALID_VALUE, cudaFree, old);
}
