// Programs that use the driver API too, and libraries that a program loads itself.
#include "test.h"

__device__ int setting = 1;
__global__ void tell_setting(int *out) { *out = setting; }

static const char TRIPLE[] = PTX_HEADER
    ".visible .global .u32 factor = 3;\n"
    ".visible .entry scale(.param .u64 p) { .reg .b64 %p; .reg .b32 %r<2>; ld.param.u64 %p, [p];\n"
    "  ld.global.u32 %r0, [%p]; ld.global.u32 %r1, [factor]; mul.lo.u32 %r0, %r0, %r1; st.global.u32 [%p], %r0; }\n";

TEST(both_apis_share_the_primary_context_and_all_in_it) {
  Handle stream = new_stream(), current, primary, module, scale, own_add, event;
  OK(cuCtxGetCurrent, &current);
  OK(cuDevicePrimaryCtxRetain, &primary, 0);
  CHECK(current == primary);
  OK(cuDevicePrimaryCtxRelease_v2, 0);

  int *word, amount = 4, found;
  void *arguments[] = {&word, &amount};
  OK(cuMemAlloc_v2, &word, 4);
  OK(cuModuleLoadData, &module, TRIPLE);
  OK(cuModuleGetFunction, &scale, module, "scale");
  OK(cudaGetFuncBySymbol, &own_add, add);
  OK(cuEventCreate, &event, 0);

  OK(cudaMemsetAsync, word, 0, 4, stream);
  add<<<1, 1, 0, stream>>>(word, 2);
  OK(cuLaunchKernel, scale, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr);
  OK(cuLaunchKernel, own_add, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr);
  OK(cudaEventRecord, event, stream);
  OK(cuEventSynchronize, event);
  OK(cuMemcpyDtoH_v2, &found, word, 4);
  CHECK(found == 10);
  OK(cudaFree, word);
}

TEST(the_runtime_works_in_a_context_of_the_programs) {
  int two = 2;
  OK(cudaMemcpyToSymbol, &setting, &two, 4, 0, TO_DEVICE);
  Handle own, current;
  OK(cuCtxCreate_v2, &own, 0, 0);
  int *out = zeroed();
  tell_setting<<<1, 1>>>(out);
  OK(cuCtxGetCurrent, &current);
  CHECK(current == own && fetch(out) == 1);

  OK(cuCtxDestroy_v2, own);
  out = zeroed();
  tell_setting<<<1, 1>>>(out);
  CHECK(fetch(out) == 2);
}

TEST(the_runtimes_memory_outlasts_the_programs_release_of_the_primary_context) {
  Handle primary;
  OK(cuInit, 0);
  OK(cuDevicePrimaryCtxRetain, &primary, 0);
  OK(cuCtxSetCurrent, primary);
  int *word = zeroed();
  OK(cuDevicePrimaryCtxRelease_v2, 0);
  add<<<1, 1>>>(word, 3);
  CHECK(fetch(word) == 3);
}

TEST(the_primary_context_is_active_when_it_is_used_after_a_reset) {
  unsigned flags;
  int is_active;
  OK(cudaDeviceReset);
  OK(cuDevicePrimaryCtxGetState, 0, &flags, &is_active);
  CHECK(!is_active);
  zeroed();
  OK(cudaDeviceReset);
  zeroed();
  OK(cuDevicePrimaryCtxGetState, 0, &flags, &is_active);
  CHECK(is_active);
}

TEST(the_drivers_functions_are_found) {
  const int FOUND = 0, ABSENT = 1;
  void *found, *expected;
  int result;
  OK(cudaGetDriverEntryPoint, "cuMemAlloc", &found, 0, &result);
  OK(cuGetProcAddress, "cuMemAlloc", &expected, 12000, 0);
  CHECK(found && found == expected && result == FOUND);

  OK(cudaGetDriverEntryPointByVersion_ptsz, "cuStreamQuery", &found, MAJOR * 1000, 0, nullptr);
  OK(cuGetProcAddress, "cuStreamQuery", &expected, 12000, 2);
  CHECK(found == expected);

  OK(cudaGetDriverEntryPoint, "cuNothing", &found, 0, &result);
  CHECK(!found && result == ABSENT);
  // CUDA 13 gave it other parameters than the driver's has.
  OK(cudaGetDriverEntryPoint, "cuMemcpyBatchAsync", &found, 0, &result);
  CHECK(result == (MAJOR == 12 ? FOUND : ABSENT));
}

TEST(a_librarys_kernel_is_launched_like_any_other) {
  Handle library, scale, listed, own_add;
  unsigned count;
  OK(cudaLibraryLoadData, &library, TRIPLE, nullptr, nullptr, 0, nullptr, nullptr, 0);
  OK(cudaLibraryGetKernel, &scale, library, "scale");
  OK(cudaLibraryGetKernelCount, &count, library);
  OK(cudaLibraryEnumerateKernels, &listed, 1, library);
  CHECK(count == 1 && listed == scale);
  FAILS(NOT_FOUND, cudaLibraryGetKernel, &listed, library, "absent");

  int *factor, *word = zeroed(), amount = 5;
  size_t bytes;
  OK(cudaLibraryGetGlobal, &factor, &bytes, library, "factor");
  CHECK(bytes == 4 && fetch(factor) == 3);

  void *arguments[] = {&word, &amount};
  OK(cudaGetKernel, &own_add, add);
  OK(cudaKernelSetAttributeForDevice, scale, 8, 1024, 0);
  OK(cudaLaunchKernel, own_add, dim3(), dim3(), arguments, 0, nullptr);
  OK(cudaLaunchKernel, scale, dim3(), dim3(), arguments, 1024, nullptr);
  FAILS(INVALID_VALUE, cudaLaunchKernel, scale, dim3(), dim3(), arguments, 1025, nullptr);
  CHECK(fetch(word) == 15);
  OK(cudaLibraryUnload, library);
  FAILS(INVALID_FUNCTION, cudaLaunchKernel, scale, dim3(), dim3(), arguments, 0, nullptr);
}
