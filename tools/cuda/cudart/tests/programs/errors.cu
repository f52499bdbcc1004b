// The last error, faults, and what is refused.
#include "test.h"

__global__ void trap() { asm volatile("trap;"); }

TEST(the_last_error_is_the_threads_own_and_outlasts_successes) {
  CHECK(CALL(cudaSetDevice, -1) == INVALID_DEVICE);
  OK(cudaDeviceSynchronize);
  in_another_thread([] {
    OK(cudaPeekAtLastError);
    CHECK(CALL(cudaMalloc, nullptr, 4) == INVALID_VALUE);
  });
  CHECK(CALL(cudaPeekAtLastError) == INVALID_DEVICE);
  LAST_ERROR(INVALID_DEVICE);
  LAST_ERROR(SUCCESS);
}

TEST(unfinished_work_is_no_error) {
  Handle stream = new_stream();
  Gate gate(stream);
  CHECK(CALL(cudaStreamQuery, stream) == NOT_READY);
  LAST_ERROR(SUCCESS);
  gate.open();
}

TEST(a_fault_sticks_until_a_reset) {
  void *memory;
  trap<<<1, 1>>>();
  FAILS(LAUNCH_FAILURE, cudaDeviceSynchronize);
  FAILS(LAUNCH_FAILURE, cudaMalloc, &memory, 4);
  add<<<1, 1>>>(nullptr, 1);
  CHECK(CALL(cudaPeekAtLastError) == LAUNCH_FAILURE);

  OK(cudaDeviceReset);
  int *word = zeroed();
  add<<<1, 1>>>(word, 1);
  LAST_ERROR(SUCCESS);
  CHECK(fetch(word) == 1);
}

TEST(codes_have_names_and_descriptions) {
  CHECK(!strcmp(cudaGetErrorName(SUCCESS), "cudaSuccess"));
  CHECK(!strcmp(cudaGetErrorName(OUT_OF_MEMORY), "cudaErrorMemoryAllocation"));
  CHECK(!strcmp(cudaGetErrorString(OUT_OF_MEMORY), "out of memory"));
  for (int code = -1; code < 1100; code++) {
    bool has_name = strcmp(cudaGetErrorName(code), "unrecognized error code");
    bool has_description = strcmp(cudaGetErrorString(code), "unrecognized error code");
    CHECK(has_name == has_description && (has_name || code != INVALID_FUNCTION));
  }
  CHECK(!strcmp(cudaGetErrorName(11), "unrecognized error code"));
}

TEST(what_is_not_implemented_says_so_once) {
  Overheard messages;
  FAILS(NOT_SUPPORTED, cudaIpcCloseMemHandle, nullptr);
  FAILS(NOT_SUPPORTED, cudaIpcCloseMemHandle, nullptr);
  CHECK(messages.count("ptxvk: cudaIpcCloseMemHandle: this call is not supported\n") == 1);
}
