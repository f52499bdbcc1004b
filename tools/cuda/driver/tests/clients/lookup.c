// Finding calls, and what works before cuInit.
#include "client.h"

enum { FOUND, ABSENT, TOO_NEW };
enum { LEGACY = 1, PER_THREAD = 2 };

static void *found(const char *name, int version, int flags, int wanted) {
  void *address = &address;
  int result = -1;
  OK(cuGetProcAddress_v2, name, &address, version, flags, &result);
  CHECK(result == wanted && (address != NULL) == (wanted == FOUND));
  return address;
}

TEST(the_version_chooses_the_symbol) {
  CHECK(found("cuCtxCreate", 3020, 0, FOUND) == symbol("cuCtxCreate_v2"));
  CHECK(found("cuCtxCreate", 12040, 0, FOUND) == symbol("cuCtxCreate_v3"));
  CHECK(found("cuCtxCreate", 12090, 0, FOUND) == symbol("cuCtxCreate_v4"));
  CHECK(found("cuGetProcAddress", 12000, 0, FOUND) == symbol("cuGetProcAddress_v2"));
  found("cuLaunchKernelEx", 11030, 0, TOO_NEW);
  found("cuNoSuchCall", 12000, 0, ABSENT);
  found("cuMemAlloc_v2", 12000, 0, ABSENT);
  void *address;
  FAILS(INVALID_VALUE, cuGetProcAddress_v2, "cuInit", &address, 99000, 0, NULL);
  FAILS(INVALID_VALUE, cuGetProcAddress_v2, "cuInit", &address, 12000, 4, NULL);
  FAILS(INVALID_VALUE, cuGetProcAddress_v2, NULL, &address, 12000, 0, NULL);
  FAILS(NOT_FOUND, cuGetProcAddress, "cuNoSuchCall", &address, 11030, 0);
}

TEST(the_flags_choose_the_default_stream) {
  CHECK(found("cuLaunchKernel", 12000, LEGACY, FOUND) == symbol("cuLaunchKernel"));
  CHECK(found("cuLaunchKernel", 12000, PER_THREAD, FOUND) == symbol("cuLaunchKernel_ptsz"));
  CHECK(found("cuMemcpyHtoD", 12000, PER_THREAD, FOUND) == symbol("cuMemcpyHtoD_v2_ptds"));
  CHECK(found("cuInit", 12000, PER_THREAD, FOUND) == symbol("cuInit"));
}

TEST(every_released_symbol_is_still_there) {
  FILE *list = fopen(getenv("RELEASED_SYMBOLS"), "r");
  char name[100];
  int count = 0;
  CHECK(list && fgets(name, sizeof name, list));
  for (; fscanf(list, "%99s", name) == 1; count++) symbol(name);
  CHECK(count > 400);
}

TEST(codes_have_names_and_descriptions) {
  const char *name, *description;
  int codes = 0;
  for (int code = -1; code < 1100; code++) {
    int status = CALL(cuGetErrorName, code, &name);
    FAILS(status, cuGetErrorString, code, &description);
    CHECK(status == SUCCESS ? !strncmp(name, "CUDA_", 5) && *description : !name && !description);
    codes += status == SUCCESS;
  }
  CHECK(codes == 100);
  OK(cuGetErrorName, 716, &name);
  CHECK(!strcmp(name, "CUDA_ERROR_MISALIGNED_ADDRESS"));
}

TEST(other_calls_need_the_driver_and_a_context) {
  int number;
  Handle handle;
  OK(cuDriverGetVersion, &number);
  FAILS(INVALID_VALUE, cuDriverGetVersion, NULL);
  FAILS(INVALID_VALUE, cuInit, 1);
  FAILS(NOT_INITIALIZED, cuDeviceGetCount, &number);
  FAILS(NOT_INITIALIZED, cuCtxGetCurrent, &handle);
  FAILS(NOT_SUPPORTED, cuGetExportTable, NULL, NULL);
  OK(cuInit, 0);
  OK(cuCtxGetCurrent, &handle);
  CHECK(!handle);
  FAILS(INVALID_CONTEXT, cuCtxSynchronize);
  FAILS(INVALID_CONTEXT, cuCtxGetDevice, &number);
  FAILS(INVALID_CONTEXT, cuStreamCreate, &handle, 0);
  FAILS(INVALID_CONTEXT, cuStreamQuery, NULL);
  FAILS(INVALID_CONTEXT, cuModuleLoadData, &handle, HEADER);
}

TEST(null_pointers_and_unknown_numbers_are_refused) {
  Handle handle;
  uint64_t value;
  start();
  Handle function = kernel(HEADER ADD_ONE, "add_one");
  FAILS(INVALID_VALUE, cuDeviceGetCount, NULL);
  FAILS(INVALID_VALUE, cuDeviceGetName, NULL, 10, 0);
  FAILS(INVALID_VALUE, cuCtxCreate_v2, NULL, 0, 0);
  FAILS(INVALID_VALUE, cuStreamCreate, NULL, 0);
  FAILS(INVALID_VALUE, cuStreamCreate, &handle, 2);
  FAILS(INVALID_VALUE, cuEventCreate, NULL, 0);
  FAILS(INVALID_VALUE, cuModuleLoadData, &handle, NULL);
  FAILS(INVALID_VALUE, cuLaunchHostFunc, NULL, NULL, NULL);
  FAILS(INVALID_VALUE, cuFuncGetName, &handle, NULL);
  FAILS(INVALID_VALUE, cuDeviceGetAttribute, &value, 0, 0);
  FAILS(INVALID_VALUE, cuFuncGetAttribute, &value, 9999, function);
  FAILS(INVALID_VALUE, cuCtxGetLimit, &value, 9999);
  FAILS(INVALID_DEVICE, cuDeviceGetAttribute, &value, 1, 99);
  FAILS(INVALID_HANDLE, cuStreamDestroy_v2, NULL);
  FAILS(INVALID_HANDLE, cuEventQuery, NULL);
  CHECK(LAUNCH(NULL, NULL) == INVALID_HANDLE);
}
