// What the clients of cuBLAS share. Every array that is checked is also printed as a digest of its bits, which must be the
// same on every device.
#pragma once
#include "../../../driver/tests/clients/client.h"

#include <math.h>
#include <stdbool.h>

enum { NO_HANDLE = 1, INVALID = 7, UNSUPPORTED = 15 };
enum { N, T, H };
enum { ON_HOST, ON_DEVICE };
typedef enum { F32 = 0, F64 = 1, F16 = 2, S8 = 3, S32 = 10, BF16 = 14 } Type;

#define COUNT(array) (sizeof(array) / sizeof *(array))

// The status of a call to cuBLAS. As for the driver, every argument travels as 64 bits.
#define BLAS_CALL(name, ...) call_blas(name, (uint64_t[24]){__VA_ARGS__})
#define BLAS_FAILS(status, name, ...) expect(__FILE__, __LINE__, name, BLAS_CALL(name, __VA_ARGS__), status)
#define BLAS(name, ...) BLAS_FAILS(SUCCESS, name, __VA_ARGS__)

// With its version, as a program that is linked against the library asks for it.
static inline void *blas_symbol(int major, const char *name) {
  char variable[16], version[24];
  sprintf(variable, "LIBCUBLAS_%d", major);
  sprintf(version, "libcublas.so.%d", major);
  void *library = dlopen(getenv(variable), RTLD_NOW), *found = library ? dlvsym(library, name, version) : NULL;
  if (!found) fail(__FILE__, __LINE__, dlerror(), "");
  return found;
}

static inline int call_blas(const char *name, const uint64_t *a) {
  typedef uint64_t W;
  char whole[64];
  sprintf(whole, "cublas%s", name);
  int (*function)(W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W) = blas_symbol(12, whole);
  return function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13], a[14], a[15],
                  a[16], a[17], a[18], a[19], a[20], a[21], a[22], a[23]);
}

// The name of a routine for f32, f64 or f16.
static inline const char *typed(Type type, const char *routine) {
  static char name[64];
  sprintf(name, "%c%s", type == F32 ? 'S' : type == F64 ? 'D' : 'H', routine);
  return name;
}

static Handle blas;
// Whether `scalar` gives an address on the device.
static bool has_device_scalars;

// cuBLAS must start the driver, and make a context current.
static inline void start_blas(void) {
  symbol("cuInit");
  BLAS("Create_v2", &blas);
}

static inline void use_device_scalars(bool on_device) {
  has_device_scalars = on_device;
  BLAS("SetPointerMode_v2", blas, on_device ? ON_DEVICE : ON_HOST);
}

// Numbers

static inline size_t bytes_of(Type type) { return type == F64 ? 8 : type == S8 ? 1 : type == F16 || type == BF16 ? 2 : 4; }
static inline bool is_integer(Type type) { return type == S8 || type == S32; }

// The relative error of one rounding, or a little more.
static inline double epsilon(Type type) {
  return is_integer(type) ? 0 : type == F64 ? 0x1p-52 : type == F32 ? 0x1p-23 : type == F16 ? 0x1p-10 : 0x1p-7;
}

typedef union { float f32; double f64; _Float16 f16; int8_t s8; int32_t s32; uint16_t halves[2]; } Number;

static inline Number encode(Type type, double value) {
  switch (type) {
    case F32: return (Number){.f32 = value};
    case F64: return (Number){.f64 = value};
    case F16: return (Number){.f16 = value};
    case BF16: return (Number){.halves = {(Number){.f32 = value}.halves[1]}};
    case S8: return (Number){.s8 = isnan(value) ? INT8_MAX : value};
    default: return (Number){.s32 = isnan(value) ? INT32_MAX : value};
  }
}

static inline double decode(Type type, Number number) {
  switch (type) {
    case F32: return number.f32;
    case F64: return number.f64;
    case F16: return number.f16;
    case BF16: return (Number){.halves = {0, number.halves[0]}}.f32;
    case S8: return number.s8;
    default: return number.s32;
  }
}

static inline double rounded(Type type, double value) { return decode(type, encode(type, value)); }

// One that the type holds, and the same on every run.
static inline double random_number(Type type) { return rounded(type, (2 * drand48() - 1) * (is_integer(type) ? 128 : 1)); }

// Arrays

// Numbers on the device, what they should be, and how far from that each may lie.
typedef struct {
  Type type;
  size_t count;
  Address address;
  double *values, *errors;
} Array;

// It is full of NaNs, which spoil any result that reads one.
static inline Array new_array(Type type, size_t count) {
  Array array = {type, count, 0, calloc(count + 1, sizeof(double)), calloc(count + 1, sizeof(double))};
  OK(cuMemAlloc_v2, &array.address, (count ? count : 1) * bytes_of(type));
  for (size_t i = 0; i < count; i++) array.values[i] = rounded(type, NAN);
  return array;
}

static inline Array upload(Array array) {
  size_t bytes = bytes_of(array.type);
  char *data = malloc(array.count * bytes + 1);
  for (size_t i = 0; i < array.count; i++) memcpy(data + i * bytes, (Number[]){encode(array.type, array.values[i])}, bytes);
  OK(cuMemcpyHtoD_v2, array.address, data, array.count * bytes);
  OK(cuCtxSynchronize);
  return array;
}

static inline Array random_array(Type type, size_t count) {
  Array array = new_array(type, count);
  for (size_t i = 0; i < count; i++) array.values[i] = random_number(type);
  return upload(array);
}

// A pointer to a number, for the handle's pointer mode.
static inline Address scalar(Type type, double value) {
  if (!has_device_scalars) return (Address)memcpy(malloc(sizeof(Number)), (Number[]){encode(type, value)}, sizeof(Number));
  Array array = new_array(type, 1);
  array.values[0] = value;
  return upload(array).address;
}

// The addresses of so many parts of an array, the last one first, in an array on the device.
static inline Address reversed_list(Array array, size_t first, size_t stride, size_t count) {
  Address list, addresses[count];
  for (size_t i = 0; i < count; i++) addresses[count - 1 - i] = array.address + (first + i * stride) * bytes_of(array.type);
  OK(cuMemAlloc_v2, &list, sizeof addresses);
  OK(cuMemcpyHtoD_v2, list, addresses, sizeof addresses);
  return list;
}

static inline bool is_close(double found, double wanted, double error) {
  return isnan(wanted) ? isnan(found) : found == wanted || fabs(found - wanted) <= error;
}

#define VERIFY(array) verify(__FILE__, __LINE__, array)

static inline void verify(const char *file, int line, Array array) {
  size_t bytes = bytes_of(array.type);
  unsigned char *data = malloc(array.count * bytes + 1);
  OK(cuCtxSynchronize);
  OK(cuMemcpyDtoH_v2, data, array.address, array.count * bytes);
  for (size_t i = 0; i < array.count; i++) {
    Number number = {};
    memcpy(&number, data + i * bytes, bytes);
    double found = decode(array.type, number);
    if (!is_close(found, array.values[i], array.errors[i])) {
      fprintf(stderr, "[%zu] is %.17g, not %.17g\n", i, found, array.values[i]);
      fail(file, line, "a wrong result", "");
    }
    array.values[i] = found;
    array.errors[i] = 0;
  }
  uint64_t digest = 0;
  for (size_t i = 0; i < array.count * bytes; i++) digest = digest * 0x100000001b3 + data[i];
  printf("line %d: %016lx\n", line, digest);
}

// Capture

static inline Handle begin_capture(void) {
  enum { NON_BLOCKING = 1, GLOBAL_MODE = 0 };
  Handle stream;
  OK(cuStreamCreate, &stream, NON_BLOCKING);
  BLAS("SetStream_v2", blas, stream);
  OK(cuStreamBeginCapture_v2, stream, GLOBAL_MODE);
  return stream;
}

static Handle captured;

// Gives the executable of the graph that is then `captured`.
static inline Handle end_capture(Handle stream) {
  Handle executable;
  OK(cuStreamEndCapture, stream, &captured);
  OK(cuGraphInstantiateWithFlags, &executable, captured, 0);
  BLAS("SetStream_v2", blas, NULL);
  return executable;
}
