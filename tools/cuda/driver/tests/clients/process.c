// The start and the end of a process, its threads and its children.
#include "client.h"

#include <fcntl.h>
#include <sys/wait.h>

#define HELLO \
  HEADER ".extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);\n" \
         ".global .b8 text[4] = {104, 105, 32, 0};\n" \
         ".entry hello() {\n" \
         "  .reg .b64 %text, %none; .reg .b32 %count;\n" \
         "  cvta.global.u64 %text, text; mov.u64 %none, 0; call (%count), vprintf, (%text, %none);\n" \
         "}\n"

static Handle context, add_one;
static Address counter;

// Runs a program in a child, which must exit with this status. Gives what it wrote to a descriptor.
static const char *output_of(void (*program)(void), int descriptor, int wanted) {
  static char output[1 << 16];
  int status;
  pid_t child = fork();
  if (!child) {
    alarm(50);
    dup2(open("output", O_WRONLY | O_CREAT | O_TRUNC, 0600), descriptor);
    program();
    exit(0);
  }
  CHECK(waitpid(child, &status, 0) == child);
  expect(__FILE__, __LINE__, "the child", WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), wanted);
  output[read(open("output", O_RDONLY), output, sizeof output - 1)] = 0;
  return output;
}

static void start_counting(void) {
  context = start();
  add_one = kernel(HEADER ADD_ONE, "add_one");
  counter = zeroed(1);
}

// It uses all that a thread has of its own: a stack of contexts, and a stream.
static void count(void) {
  OK(cuCtxPushCurrent_v2, context);
  uint32_t before = word_at(counter);
  CHECK(LAUNCH(add_one, PER_THREAD_STREAM, counter) == SUCCESS);
  CHECK(word_at(counter) == before + 1);
  OK(cuCtxPopCurrent_v2, NULL);
}

static void in_forked_child(void) {
  Address address;
  FAILS(NOT_INITIALIZED, cuInit, 0);
  FAILS(NOT_INITIALIZED, cuMemAlloc_v2, &address, 4);
  FAILS(NOT_INITIALIZED, cuCtxSynchronize);
}

TEST(a_forked_child_is_refused_and_the_parent_goes_on) {
  start_counting();
  Gate gate = hold(NULL);
  CHECK(strstr(output_of(in_forked_child, STDERR_FILENO, 0), "forked"));
  open_gate(gate);
  count();
}

static void count_and_tidy(void) {
  count();
  OK(cuDevicePrimaryCtxRelease_v2, 0);
  printf("tidy");
}

static void with_exit_handlers(void) {
  // The validation layer is destroyed before a handler that is older than it.
  unsetenv("VK_INSTANCE_LAYERS");
  atexit(count_and_tidy);
  start_counting();
  atexit(count);
  count();
}

TEST(exit_handlers_can_make_calls) { CHECK(!strcmp(output_of(with_exit_handlers, STDOUT_FILENO, 0), "tidy")); }

static void count_in_destructor(void *value) { count(); }

static void *thread_with_destructor(void *key) {
  count();
  pthread_setspecific(*(pthread_key_t *)key, key);
  return NULL;
}

TEST(destructors_of_threads_can_make_calls) {
  pthread_key_t key;
  pthread_t thread;
  start_counting();
  pthread_key_create(&key, count_in_destructor);
  pthread_create(&thread, NULL, thread_with_destructor, &key);
  pthread_join(thread, NULL);
  CHECK(word_at(counter) == 2);
}

static void print_and_leave(void) {
  start();
  Handle hello = kernel(HELLO, "hello");
  printf("first ");
  CHECK(LAUNCH(hello, NULL) == SUCCESS);
  OK(cuCtxSynchronize);
  printf("then ");
  CHECK(LAUNCH(hello, NULL) == SUCCESS);
}

TEST(kernels_print_in_order_with_the_program_and_at_exit) {
  CHECK(!strcmp(output_of(print_and_leave, STDOUT_FILENO, 0), "first hi then hi "));
}

static void leave_work_behind(void) {
  start_counting();
  hold(NULL);
  CHECK(LAUNCH(add_one, NULL, counter) == SUCCESS);
  exit(7);
}

TEST(work_that_never_ends_does_not_hold_up_the_exit) { output_of(leave_work_behind, STDOUT_FILENO, 7); }

static void log_a_mistake(void) {
  setenv("PTXVK_LOG", "calls", 1);
  start_counting();
  FAILS(INVALID_HANDLE, cuEventQuery, 0x40);
}

TEST(the_log_shows_the_calls_and_the_time) {
  const char *log = output_of(log_a_mistake, STDERR_FILENO, 0);
  CHECK(strstr(log, "cuEventQuery(0x40) = CUDA_ERROR_INVALID_HANDLE: 0x40 is no event"));
  CHECK(strstr(log, "where the time went") && strstr(log, "  cuModuleLoadData\n"));
}

static void make_mistakes(void) {
  void *parameters[] = {&counter};
  start_counting();
  for (int i = 0; i < 3; i++) FAILS(INVALID_VALUE, cuLaunchKernel, add_one, 0, 1, 1, 1, 1, 1, 0, NULL, parameters);
  Gate gate = hold(NULL);
  FAILS(NOT_READY, cuStreamQuery, NULL);
  open_gate(gate);
}

TEST(a_refusal_says_why_once) {
  const char *said = output_of(make_mistakes, STDERR_FILENO, 0);
  const char *reason = strstr(said, "cuLaunchKernel: cannot launch");
  CHECK(reason && !strstr(reason + 1, "cuLaunchKernel") && !strstr(said, "cuStreamQuery"));
}

TEST(devices_can_be_hidden) {
  int count;
  setenv("CUDA_VISIBLE_DEVICES", "", 1);
  FAILS(NO_DEVICE, cuInit, 0);
  FAILS(NOT_INITIALIZED, cuDeviceGetCount, &count);
  setenv("CUDA_VISIBLE_DEVICES", "0,-1,1", 1);
  OK(cuInit, 0);
  OK(cuDeviceGetCount, &count);
  CHECK(count == 1);
}

TEST(the_capability_has_a_major_and_a_minor_number) {
  enum { MAJOR = 75, MINOR };
  setenv("PTXVK_CAPABILITY", "8", 1);
  FAILS(INVALID_VALUE, cuInit, 0);
  setenv("PTXVK_CAPABILITY", "7.50", 1);
  FAILS(INVALID_VALUE, cuInit, 0);
  setenv("PTXVK_CAPABILITY", "12.1", 1);
  OK(cuInit, 0);
  CHECK(attribute(MAJOR) == 12 && attribute(MINOR) == 1);
}

static int contexts_to_use;

static void use_managed_variable(void) {
  Handle library, module;
  OK(cuInit, 0);
  OK(cuLibraryLoadData, &library, HEADER ".global .attribute(.managed) .u32 shared;", NULL, NULL, 0, NULL, NULL, 0);
  for (int i = 0; i < contexts_to_use; i++) {
    OK(cuCtxCreate_v2, &context, 0, 0);
    OK(cuLibraryGetModule, &module, library);
  }
}

TEST(a_second_copy_of_a_managed_variable_gets_a_warning) {
  contexts_to_use = 1;
  CHECK(!strstr(output_of(use_managed_variable, STDERR_FILENO, 0), "`shared`"));
  contexts_to_use = 2;
  CHECK(strstr(output_of(use_managed_variable, STDERR_FILENO, 0), "`shared`"));
}
