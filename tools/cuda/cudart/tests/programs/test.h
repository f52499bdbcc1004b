// What the programs share. Each TEST runs in a process of its own.
//
// Calls need no prototypes: a number or a pointer travels as 64 bits, which also serves for narrower parameters, and a
// struct travels as it is. They are still bound at load, by their versioned symbols.
#pragma once
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime.h"

#define CHECK(...) ((__VA_ARGS__) ? (void)0 : fail(__FILE__, __LINE__, #__VA_ARGS__, ""))
// The code that a call returns.
#define CALL(name, ...) CALL_SYMBOL(name, ##__VA_ARGS__)
#define CALL_SYMBOL(name, ...) ({ extern void symbol_##name() asm(#name); invoke(symbol_##name, ##__VA_ARGS__); })
#define OK(name, ...) expect(__FILE__, __LINE__, #name, CALL(name, ##__VA_ARGS__), SUCCESS)
// It also takes the last error, which must be the same.
#define FAILS(code, name, ...) \
  (expect(__FILE__, __LINE__, #name, CALL(name, ##__VA_ARGS__), code), LAST_ERROR(code))
#define LAST_ERROR(code) expect(__FILE__, __LINE__, "cudaGetLastError", CALL(cudaGetLastError), code)

#define TEST(name) \
  static void name(); \
  __attribute__((constructor)) static void offer_##name(int count, char **words) { \
    if (count > 1 && !strcmp(words[1], #name)) chosen = name; \
  } \
  static void name()

#define PTX_HEADER ".version 7.0\n.target sm_70\n.address_size 64\n"

static void (*chosen)();

static void fail(const char *file, int line, const char *what, const char *how) {
  // Standard error may be being overheard.
  printf("%s:%d: %s%s\n", file, line, what, how);
  fflush(stdout);
  _exit(1);
}

static void expect(const char *file, int line, const char *name, int found, int wanted) {
  char how[40];
  snprintf(how, sizeof how, " gives %d, not %d", found, wanted);
  if (found != wanted) fail(file, line, name, how);
}

template <class T> static auto widen(T value) {
  if constexpr (__is_class(T)) return value;
  else return (uint64_t)value;
}

template <class... T> static int invoke(void (*function)(), T... arguments) {
  return ((int (*)(decltype(widen(arguments))...))function)(widen(arguments)...);
}

static int attribute(Attribute which) {
  int value;
  OK(cudaDeviceGetAttribute, &value, which, 0);
  return value;
}

// Device memory.
template <class T = int> static T *zeroed(size_t count = 1) {
  T *items;
  OK(cudaMalloc, &items, count * sizeof(T));
  OK(cudaMemset, items, 0, count * sizeof(T));
  OK(cudaStreamSynchronize, nullptr);
  return items;
}

template <class T> static T fetch(const T *on_device) {
  T value;
  OK(cudaMemcpy, &value, on_device, sizeof value, TO_HOST);
  return value;
}

static Handle new_stream(unsigned flags = 0) {
  Handle stream;
  OK(cudaStreamCreateWithFlags, &stream, flags);
  return stream;
}

// Holds up a stream until it is opened.
struct Gate {
  int ends[2];

  explicit Gate(Handle stream) {
    CHECK(!pipe(ends));
    OK(cudaLaunchHostFunc, stream, wait, ends[0]);
  }

  void open() { close(ends[1]); }

  static void wait(void *end) {
    char nothing;
    CHECK(read((intptr_t)end, &nothing, 1) == 0);
  }
};

// Keeps what is written to a file descriptor from now on.
struct Overheard {
  FILE *file = tmpfile();

  explicit Overheard(int descriptor = STDERR_FILENO) { dup2(fileno(file), descriptor); }

  int count(const char *words) {
    char text[4096] = {};
    CHECK(pread(fileno(file), text, sizeof text - 1, 0) >= 0);
    int found = 0;
    for (const char *at = text; (at = strstr(at, words)); at++) found++;
    return found;
  }
};

static void in_another_thread(void (*work)()) {
  pthread_t thread;
  CHECK(!pthread_create(&thread, nullptr, [](void *work) -> void * { return ((void (*)())work)(), nullptr; }, (void *)work));
  CHECK(!pthread_join(thread, nullptr));
}

__global__ void add(int *word, int amount) { __nvvm_atom_add_gen_i(word, amount); }

int main() {
  // Ends a hang.
  alarm(120);
  CHECK(chosen);
  chosen();
  return 0;
}
