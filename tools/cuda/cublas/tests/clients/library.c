// Handles, versions, copies, and the calls that refuse.
#include "blas.h"

TEST(versions_and_names) {
  for (int major = 12; major <= 13; major++) {
    int (*get_version)(Handle, int *) = blas_symbol(major, "cublasGetVersion_v2");
    int (*get_property)(int, int *) = blas_symbol(major, "cublasGetProperty");
    const char *(*name)(int) = blas_symbol(major, "cublasGetStatusName");
    const char *(*description)(int) = blas_symbol(major, "cublasGetStatusString");
    int number;
    CHECK(get_version(NULL, &number) == SUCCESS && number / 10000 == major);
    CHECK(get_property(0, &number) == SUCCESS && number == major);
    CHECK(get_property(3, &number) == INVALID);
    CHECK(!strcmp(name(UNSUPPORTED), "CUBLAS_STATUS_NOT_SUPPORTED"));
    CHECK(*description(INVALID) && *description(1000));
  }
}

TEST(settings) {
  enum { TF32_WITHOUT_NARROW_SUMS = 3 | 16 };
  start_blas();
  int mode;
  Handle stream, other;
  BLAS("SetMathMode", blas, TF32_WITHOUT_NARROW_SUMS);
  BLAS_FAILS(INVALID, "SetMathMode", blas, 64);
  BLAS("GetMathMode", blas, &mode);
  CHECK(mode == TF32_WITHOUT_NARROW_SUMS);
  BLAS("SetPointerMode_v2", blas, ON_DEVICE);
  BLAS_FAILS(INVALID, "SetPointerMode_v2", blas, 2);
  BLAS("SetStream_v2", blas, PER_THREAD_STREAM);
  BLAS("GetStream_v2", blas, &stream);
  CHECK(stream == PER_THREAD_STREAM);
  BLAS_FAILS(INVALID, "SetWorkspace_v2", blas, 0x1080, 4096);

  BLAS("Create_v2", &other);
  BLAS("GetPointerMode_v2", other, &mode);
  CHECK(mode == ON_HOST);
  BLAS("Destroy_v2", other);
  BLAS_FAILS(NO_HANDLE, "GetPointerMode_v2", other, &mode);
  BLAS_FAILS(NO_HANDLE, "Destroy_v2", other);
}

static void *sum_of_ones(void *result) {
  Address ones;
  BLAS("Sasum_v2", blas, 0, NULL, 1, result);
  OK(cuMemAlloc_v2, &ones, 12);
  OK(cuMemsetD32_v2, ones, (Number){.f32 = 1}.s32, 3);
  BLAS("Sasum_v2", blas, 3, ones, 1, result);
  return NULL;
}

TEST(another_thread_and_a_reset) {
  start_blas();
  float sums[2];
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, sum_of_ones, sums) && !pthread_join(thread, NULL));
  OK(cuDevicePrimaryCtxReset_v2, 0);
  BLAS("Destroy_v2", blas);
  BLAS("Create_v2", &blas);
  sum_of_ones(sums + 1);
  CHECK(sums[0] == 3 && sums[1] == 3);
}

TEST(destroying_a_handle_waits) {
  start_blas();
  Handle stream;
  OK(cuStreamCreate, &stream, 0);
  // The pause only makes sure that a call which does not wait is caught.
  OK(cuLaunchHostFunc, stream, usleep, 20000);
  BLAS("Destroy_v2", blas);
  OK(cuStreamQuery, stream);
}

TEST(copies) {
  start_blas();
  Address device = zeroed(16);
  int from[] = {1, 2, 3, 4, 5, 6, 7, 8}, to[8] = {};
  BLAS("SetVector", 3, sizeof(int), from, 2, device, 3);
  BLAS("GetVector_64", 8, sizeof(int), device, 1, to, 1);
  CHECK(!memcmp(to, (int[]){1, 0, 0, 3, 0, 0, 5, 0}, sizeof to));
  BLAS("SetMatrixAsync", 2, 2, sizeof(int), from, 4, device, 3, PER_THREAD_STREAM);
  OK(cuStreamSynchronize, PER_THREAD_STREAM);
  BLAS("GetMatrix", 2, 3, sizeof(int), device, 3, to, 2);
  CHECK(!memcmp(to, (int[]){1, 2, 5, 6, 5, 0, 5, 0}, sizeof to));
  BLAS("SetVector", 0, sizeof(int), NULL, 1, NULL, 1);
  BLAS_FAILS(INVALID, "SetVector", 3, sizeof(int), from, 0, device, 1);
}

TEST(a_refusal_is_said_once) {
  int messages[2], error = dup(STDERR_FILENO);
  char said[200] = {};
  CHECK(!pipe(messages) && dup2(messages[1], STDERR_FILENO) >= 0);
  int first = BLAS_CALL("Zgemm_v2", 0), second = BLAS_CALL("Zgemm_v2", 0);
  dup2(error, STDERR_FILENO);
  close(messages[1]);
  CHECK(first == UNSUPPORTED && second == UNSUPPORTED && read(messages[0], said, sizeof said - 1) > 0);
  CHECK(!strcmp(said, "ptxvk: cublasZgemm_v2: this call is not supported\n"));
}
