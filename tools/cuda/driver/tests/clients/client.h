// What the C clients share. Each TEST runs in a process of its own, in an empty folder.
//
// Calls need no prototypes: every argument travels as 64 bits, which also serves for narrower parameters. For one that
// takes a float, cast what `symbol` gives.
#pragma once
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef void *Handle;
typedef uint64_t Address;

enum {
  SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, NO_DEVICE = 100, INVALID_DEVICE = 101,
  INVALID_IMAGE = 200, INVALID_CONTEXT = 201, NO_BINARY_FOR_GPU = 209, UNSUPPORTED_LIMIT = 215, INVALID_PTX = 218,
  FILE_NOT_FOUND = 301, INVALID_HANDLE = 400, ILLEGAL_STATE = 401, NOT_FOUND = 500, NOT_READY = 600,
  ILLEGAL_ADDRESS = 700, CONTEXT_IS_DESTROYED = 709, ASSERT = 710, LAUNCH_FAILED = 719, NOT_PERMITTED = 800,
  NOT_SUPPORTED = 801,
};

#define LEGACY_STREAM ((Handle)1)
#define PER_THREAD_STREAM ((Handle)2)
#define HEADER ".version 7.0\n.target sm_70\n.address_size 64\n"
#define ADD_ONE \
  ".visible .entry add_one(.param .u64 word) {\n" \
  "  .reg .b64 %word; ld.param.u64 %word, [word]; red.global.add.u32 [%word], 1;\n" \
  "}\n"

#define CHECK(holds) ((holds) ? (void)0 : fail(__FILE__, __LINE__, #holds, ""))
// The code that a call returns.
#define CALL(name, ...) call_at(symbol(#name), (uint64_t[13]){0, __VA_ARGS__} + 1)
#define FAILS(code, name, ...) expect(__FILE__, __LINE__, #name, CALL(name, __VA_ARGS__), code)
#define OK(name, ...) expect(__FILE__, __LINE__, #name, CALL(name, __VA_ARGS__), SUCCESS)

#define TEST(name) \
  static void name(void); \
  __attribute__((constructor)) static void offer_##name(int count, char **words) { \
    if (count > 1 && !strcmp(words[1], #name)) chosen = name; \
  } \
  static void name(void)

static void (*chosen)(void);

static inline void fail(const char *file, int line, const char *what, const char *how) {
  fprintf(stderr, "%s:%d: %s%s\n", file, line, what, how);
  _exit(1);
}

static inline void expect(const char *file, int line, const char *name, int found, int wanted) {
  char how[40];
  snprintf(how, sizeof how, " gives %d, not %d", found, wanted);
  if (found != wanted) fail(file, line, name, how);
}

static inline void *symbol(const char *name) {
  void *library = dlopen(getenv("LIBCUDA"), RTLD_NOW), *found = library ? dlsym(library, name) : NULL;
  if (!found) fail(__FILE__, __LINE__, dlerror(), "");
  return found;
}

static inline int call_at(void *address, const uint64_t *a) {
  typedef uint64_t W;
  int (*function)(W, W, W, W, W, W, W, W, W, W, W, W) = address;
  return function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11]);
}

// Makes the first device's primary context current.
static inline Handle start(void) {
  Handle context;
  OK(cuInit, 0);
  OK(cuDevicePrimaryCtxRetain, &context, 0);
  OK(cuCtxSetCurrent, context);
  return context;
}

static inline int attribute(int number) {
  int value;
  OK(cuDeviceGetAttribute, &value, number, 0);
  return value;
}

// The text must begin with HEADER.
static inline Handle kernel(const char *ptx, const char *name) {
  Handle module, function;
  OK(cuModuleLoadData, &module, ptx);
  OK(cuModuleGetFunction, &function, module, name);
  return function;
}

// Launches one thread with up to four integers or pointers, and gives the code.
#define LAUNCH(function, stream, ...) launch_one(function, stream, (uint64_t[4]){__VA_ARGS__})

static inline int launch_one(Handle function, Handle stream, uint64_t *arguments) {
  void *parameters[] = {arguments, arguments + 1, arguments + 2, arguments + 3};
  return CALL(cuLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL);
}

// Device memory for so many words.
static inline Address zeroed(size_t count) {
  Address words;
  OK(cuMemAlloc_v2, &words, 4 * count);
  OK(cuMemsetD32_v2, words, 0, count);
  OK(cuStreamSynchronize, NULL);
  return words;
}

static inline uint32_t word_at(Address address) {
  uint32_t word;
  OK(cuMemcpyDtoH_v2, &word, address, 4);
  return word;
}

// Holds up a stream until `open_gate`.
typedef struct { int pipe[2]; } Gate;

static inline void wait_at_gate(void *end) {
  char nothing;
  CHECK(read((intptr_t)end, &nothing, 1) == 0);
}

static inline Gate hold(Handle stream) {
  Gate gate;
  CHECK(!pipe(gate.pipe));
  OK(cuLaunchHostFunc, stream, wait_at_gate, gate.pipe[0]);
  return gate;
}

static inline void open_gate(Gate gate) { close(gate.pipe[1]); }

int main(void) {
  // Ends a hang.
  alarm(60);
  CHECK(chosen);
  chosen();
  return 0;
}
