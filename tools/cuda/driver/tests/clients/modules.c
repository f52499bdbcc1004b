// The options of loading and linking, and the ways to pass a kernel's arguments.
#include "client.h"

enum { WALL_TIME = 2, INFO_LOG, INFO_LOG_SIZE, ERROR_LOG, ERROR_LOG_SIZE };
enum { PTX_INPUT = 1 };

#define BROKEN HEADER ".entry k() { odd; }"
#define STORE \
  HEADER ".entry store(.param .u8 small, .param .u64 to, .param .f32 value) {\n" \
         "  .reg .b64 %to; .reg .b32 %small, %value;\n" \
         "  ld.param.u64 %to, [to]; ld.param.u8 %small, [small]; ld.param.b32 %value, [value];\n" \
         "  add.u32 %value, %value, %small; st.global.u32 [%to], %value;\n" \
         "}\n"

TEST(the_logs_are_filled_and_their_lengths_given) {
  char info[8] = "stale", errors[2000], little[10];
  int keys[] = {INFO_LOG, INFO_LOG_SIZE, ERROR_LOG_SIZE, ERROR_LOG, WALL_TIME};
  uintptr_t values[] = {info, sizeof info, sizeof errors, errors, 0};
  Handle module;
  float milliseconds;
  start();
  FAILS(INVALID_PTX, cuModuleLoadDataEx, &module, BROKEN, 5, keys, values);
  CHECK(strstr(errors, "unknown instruction `odd`") && values[2] == strlen(errors) && !*info && !values[1]);
  memcpy(&milliseconds, values + 4, sizeof milliseconds);
  CHECK(milliseconds > 0);
  values[2] = sizeof little, values[3] = little;
  FAILS(INVALID_PTX, cuModuleLoadDataEx, &module, BROKEN, 4, keys, values);
  CHECK(strlen(little) == sizeof little - 1);
  OK(cuModuleLoadDataEx, &module, HEADER ADD_ONE, 4, keys, values);
  CHECK(!*little && !values[2]);
  keys[0] = 9999;
  FAILS(INVALID_VALUE, cuModuleLoadDataEx, &module, HEADER ADD_ONE, 1, keys, values);
}

TEST(a_links_log_adds_up) {
  char errors[2000];
  int keys[] = {ERROR_LOG, ERROR_LOG_SIZE};
  uintptr_t values[] = {errors, sizeof errors};
  Handle link, module;
  void *image;
  start();
  OK(cuLinkCreate_v2, 2, keys, values, &link);
  OK(cuLinkAddData_v2, link, PTX_INPUT, HEADER ADD_ONE, sizeof HEADER ADD_ONE, NULL, 0, NULL, NULL);
  FAILS(INVALID_PTX, cuLinkAddData_v2, link, PTX_INPUT, BROKEN, sizeof BROKEN, NULL, 0, NULL, NULL);
  FAILS(FILE_NOT_FOUND, cuLinkAddFile_v2, link, PTX_INPUT, "absent.ptx", 0, NULL, NULL);
  OK(cuLinkComplete, link, &image, NULL);
  CHECK(strstr(errors, "`odd`") && strstr(errors, "absent.ptx"));
  OK(cuModuleLoadData, &module, image);
  OK(cuLinkDestroy, link);
  FAILS(INVALID_HANDLE, cuLinkDestroy, link);
}

TEST(a_library_needs_no_context_until_it_runs) {
  Handle library, add_one, listed;
  int threads;
  OK(cuInit, 0);
  OK(cuLibraryLoadData, &library, HEADER ADD_ONE, NULL, NULL, 0, NULL, NULL, 0);
  OK(cuLibraryGetKernel, &add_one, library, "add_one");
  OK(cuLibraryEnumerateKernels, &listed, 1, library);
  OK(cuKernelGetAttribute, &threads, 0, add_one, 0);
  FAILS(INVALID_CONTEXT, cuKernelGetFunction, &listed, add_one);
  start();
  CHECK(listed == add_one && threads == attribute(1));
  Address counter = zeroed(1);
  CHECK(LAUNCH(add_one, NULL, counter) == SUCCESS && word_at(counter) == 1);
}

TEST(arguments_come_packed_or_one_by_one) {
  start();
  Handle store = kernel(STORE, "store");
  struct { uint8_t small; Address to; uint32_t value; } packed = {1, zeroed(1), 20};
  size_t size = 20, offset;
  void *extra[] = {1, &packed, 2, &size, NULL}, *each[] = {&packed.small, &packed.to, &packed.value};
  OK(cuLaunchKernel, store, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra);
  CHECK(word_at(packed.to) == 21);
  FAILS(INVALID_VALUE, cuLaunchKernel, store, 1, 1, 1, 1, 1, 1, 0, NULL, each, extra);
  FAILS(INVALID_VALUE, cuLaunchKernel, store, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
  size = 19;
  FAILS(INVALID_VALUE, cuLaunchKernel, store, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra);
  OK(cuFuncGetParamInfo, store, 2, &offset, &size);
  CHECK(offset == 16 && size == 4);
  FAILS(INVALID_VALUE, cuFuncGetParamInfo, store, 3, &offset, &size);
}

TEST(arguments_can_be_set_on_the_function) {
  int (*set_float)(Handle, int, float) = symbol("cuParamSetf");
  start();
  Handle store = kernel(STORE, "store");
  Address to = zeroed(1);
  OK(cuFuncSetBlockShape, store, 1, 1, 1);
  OK(cuParamSeti, store, 0, 5);
  OK(cuParamSetv, store, 8, &to, sizeof to);
  CHECK(set_float(store, 16, 1.0f) == SUCCESS);
  FAILS(INVALID_VALUE, cuLaunchGrid, store, 1, 1);
  OK(cuParamSetSize, store, 20);
  OK(cuLaunchGrid, store, 1, 1);
  CHECK(word_at(to) == 0x3f800005);
}

TEST(a_library_gives_its_managed_variables_where_addresses_are_unified) {
  enum { MANAGED_MEMORY = 83 };
  Handle library;
  uint32_t *shared;
  start();
  const char *ptx = HEADER ".global .attribute(.managed) .u32 shared = 40;\n.global .u32 plain;";
  OK(cuLibraryLoadData, &library, ptx, NULL, NULL, 0, NULL, NULL, 0);
  FAILS(NOT_FOUND, cuLibraryGetManaged, &shared, NULL, library, "plain");
  FAILS(attribute(MANAGED_MEMORY) ? SUCCESS : NOT_SUPPORTED, cuLibraryGetManaged, &shared, NULL, library, "shared");
  CHECK(!attribute(MANAGED_MEMORY) || *shared == 40);
}

TEST(the_stack_limit_holds_for_a_kernel_that_has_run) {
  enum { STACK_LIMIT = 0 };
  start();
  Handle reserve = kernel(HEADER ".entry reserve(.param .u64 bytes) {\n"
                                 "  .reg .b64 %bytes, %block; ld.param.u64 %bytes, [bytes];\n"
                                 "  alloca.u64 %block, %bytes; st.volatile.local.u32 [%block], 1;\n"
                                 "}", "reserve");
  CHECK(LAUNCH(reserve, NULL, 16) == SUCCESS);
  OK(cuCtxSetLimit, STACK_LIMIT, 96 << 10);
  CHECK(LAUNCH(reserve, NULL, 80 << 10) == SUCCESS);
  OK(cuCtxSynchronize);
}
