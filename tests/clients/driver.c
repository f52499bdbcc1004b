// Uses every group of calls, from the folder that holds kernels.ptx. With a number, it then soaks that many launches.
// Each call is found by cuGetProcAddress, and so needs no header.
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef void *Handle;
typedef uint64_t Address;
typedef int Call();

static Call *find(const char *name) {
  static int (*get)(const char *, Call **, int, uint64_t, int *);
  Call *found = NULL;
  if (!get) *(void **)&get = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2");
  // A later version gives the calls that are newer than this, and changes the arguments of some that are older.
  if (get && !get(name, &found, 11030, 0, NULL) && !found) get(name, &found, 12000, 0, NULL);
  if (!found) printf("there is no %s\n", name), exit(1);
  return found;
}

#define CHECK(holds) ((holds) ? 0 : (printf("line %d: %s\n", __LINE__, #holds), exit(1), 0))
#define GIVES(status, name, ...) CHECK(find(#name)(__VA_ARGS__) == (status))
#define DO(name, ...) GIVES(0, name, __VA_ARGS__)
#define N(number) ((size_t)(number))
#define LAUNCH(kernel, threads, stream, parameters, extra) \
  find("cuLaunchKernel")(kernel, 1, 1, 1, threads, 1, 1, 0, (Handle)(stream), parameters, extra)

struct Side { size_t x, y, z, level; int kind; void *host; Address device; Handle array, reserved; size_t pitch, height; };
struct Copy { struct Side from, to; size_t width, height, depth; };
struct Kernel { Handle function; unsigned sizes[7]; void **parameters, **extra; };

static Handle context, module, add;
static Address numbers;

static unsigned first_number(void) {
  unsigned number;
  DO(cuMemcpyDtoH, &number, numbers, N(4));
  return number;
}

static void devices_and_contexts(void) {
  int value;
  Handle other, top;
  const char *name;
  GIVES(3, cuDeviceGetCount, &value);
  DO(cuInit, 0);
  GIVES(101, cuDeviceGet, &value, 7);
  GIVES(201, cuMemAlloc, &numbers, N(4));
  DO(cuDeviceGetAttribute, &value, 75, 0), CHECK(value == 8);
  DO(cuGetErrorName, 209, &name), CHECK(!strcmp(name, "CUDA_ERROR_NO_BINARY_FOR_GPU"));
  DO(cuDevicePrimaryCtxRetain, &context, 0), DO(cuCtxSetCurrent, context);
  DO(cuCtxCreate, &other, 0, 0), DO(cuMemAlloc, &numbers, N(4)), DO(cuCtxDestroy, other);
  DO(cuCtxGetCurrent, &top), CHECK(top == context);
  GIVES(1, cuMemFree, numbers);
  GIVES(801, cuGetExportTable, NULL, NULL), GIVES(801, cuGetExportTable, NULL, NULL);
}

static void modules(void) {
  char log[999] = "", definition[] = ".version 7.0 .target sm_70 .address_size 64 .visible .global .u32 counter = 7;";
  int keys[] = {5, 6}, blocks;
  void *values[] = {log, (void *)sizeof log}, *image;
  Handle link, library;
  Address counter;
  size_t size;
  GIVES(218, cuModuleLoadDataEx, &module, ".version 7.0\n.target sm_70\n.entry k() { odd; }", 2, keys, values);
  CHECK(strstr(log, "unknown instruction `odd`") && strstr(log, ":3:"));
  GIVES(209, cuModuleLoadData, &module, "\177ELF and machine code");
  DO(cuLinkCreate, 0, NULL, NULL, &link), DO(cuLinkAddFile, link, 1, "kernels.ptx", 0, NULL, NULL);
  DO(cuLinkAddData, link, 1, definition, sizeof definition, "other", 0, NULL, NULL), DO(cuLinkComplete, link, &image, &size);
  DO(cuLibraryLoadData, &library, image, NULL, NULL, 0, NULL, NULL, 0), DO(cuLinkDestroy, link);
  DO(cuLibraryGetGlobal, &counter, &size, library, "counter"), DO(cuMemcpyDtoH, &blocks, counter, size), CHECK(blocks == 7);
  DO(cuLibraryGetKernel, &add, library, "add"), DO(cuLibraryUnload, library);
  GIVES(400, cuFuncGetAttribute, &blocks, 0, add);
  DO(cuModuleLoad, &module, "kernels.ptx"), DO(cuModuleGetFunction, &add, module, "add");
  DO(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, add, 256, N(0)), CHECK(blocks == 8);
}

static void memory(void) {
  unsigned char bytes[8], *pinned;
  int kind, is_managed;
  Address pooled, managed;
  DO(cuMemAlloc, &numbers, N(256)), DO(cuMemsetD16, numbers + 2, 0x0201, N(3)), DO(cuMemsetD8, numbers + 1, 9, N(2));
  DO(cuMemAllocAsync, &pooled, N(8), NULL), DO(cuMemcpyDtoDAsync, pooled, numbers, N(8), NULL);
  DO(cuMemHostAlloc, &pinned, N(8), 0), DO(cuMemcpyAsync, pinned, pooled, N(8), NULL), DO(cuMemFreeAsync, pooled, NULL);
  DO(cuStreamSynchronize, NULL), CHECK(!memcmp(pinned, "\0\t\t\2\1\2\1\2", 8));
  DO(cuPointerGetAttribute, &kind, 2, pinned + 3), CHECK(kind == 1), DO(cuMemFreeHost, pinned);
  GIVES(1, cuMemcpyDtoH, bytes, numbers + 250, N(8)), GIVES(1, cuMemFree, numbers + 4);
  GIVES(2, cuMemAlloc, &pooled, N(1) << 50);
  DO(cuDeviceGetAttribute, &is_managed, 83, 0), GIVES(is_managed ? 0 : 801, cuMemAllocManaged, &managed, N(4), 1);
  if (is_managed) DO(cuMemsetD32, managed, 77, N(1)), CHECK(*(unsigned *)managed == 77);
}

// The host's pointer to pinned memory is not the device's on a GPU, yet a kernel's argument may be either.
static void pinned_memory(void) {
  unsigned *pinned, *on_host, amount = 5;
  int is_unified;
  Address mapped, attribute;
  DO(cuMemAllocHost, &pinned, N(16)), DO(cuMemHostGetDevicePointer, &mapped, pinned, 0);
  DO(cuDeviceGetAttribute, &is_unified, 41, 0), CHECK(is_unified == (mapped == (Address)pinned));
  DO(cuPointerGetAttribute, &attribute, 3, pinned + 1), CHECK(attribute == mapped + 4);
  DO(cuPointerGetAttribute, &on_host, 4, mapped + 4), CHECK(on_host == pinned + 1);
  DO(cuMemsetD32, pinned, 10, N(2)), DO(cuMemsetD32, mapped + 8, 20, N(2));
  void *by_host[] = {&on_host, &amount}, *by_device[] = {&mapped, &amount};
  CHECK(!LAUNCH(add, 3, NULL, by_host, NULL)), CHECK(!LAUNCH(add, 2, NULL, by_device, NULL)), DO(cuCtxSynchronize);
  CHECK(pinned[0] == 15 && pinned[1] == 20 && pinned[2] == 25 && pinned[3] == 25);
  DO(cuMemFreeHost, pinned);
}

// A launch may have more than the device reports.
static void shared_memory(void) {
  unsigned plain, opted, whole, blocks, bytes = 100 << 10;
  Handle relay;
  DO(cuDeviceGetAttribute, &plain, 8, 0), DO(cuDeviceGetAttribute, &opted, 97, 0), DO(cuDeviceGetAttribute, &whole, 81, 0);
  CHECK(plain == 48 << 10 && opted >= plain && whole == opted);
  printf("%u bytes of shared memory\n", opted);
  DO(cuModuleGetFunction, &relay, module, "relay"), DO(cuFuncSetAttribute, relay, 8, bytes);
  DO(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, relay, 32, N(whole / 4)), CHECK(blocks == 4);
  DO(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, relay, 32, N(bytes)), CHECK(blocks == 1);
  void *parameters[] = {&numbers, &bytes};
  DO(cuMemsetD32, numbers, 0, N(1)), DO(cuLaunchKernel, relay, 700, 1, 1, 1, 1, 1, bytes, NULL, parameters, NULL);
  CHECK(first_number() == 700 * bytes);
}

static void pointers_and_textures(void) {
  float texels[2][2] = {{1, 2}, {3, 4}}, texel;
  struct { size_t width, height; int format, channels; } shape = {2, 2, 32, 1};
  struct { int kind; Handle array; char rest[128]; } resource = {0};
  int sampling[26] = {0};
  Handle sample, follow;
  Address pointer, texture;
  DO(cuArrayCreate, &resource.array, &shape);
  struct Copy copy = {{.kind = 1, .host = texels, .pitch = 8}, {.kind = 3, .array = resource.array}, 8, 2, 1};
  DO(cuMemcpy3D, &copy), DO(cuTexObjectCreate, &texture, &resource, sampling, NULL);
  DO(cuMemAlloc, &pointer, N(8)), DO(cuMemcpyHtoD, pointer, &numbers, N(8)), DO(cuModuleGetFunction, &sample, module, "sample");
  void *parameters[] = {&pointer, &texture};
  CHECK(!LAUNCH(sample, 1, NULL, parameters, NULL)), DO(cuMemcpyDtoH, &texel, numbers, N(4)), CHECK(texel == 4);
  DO(cuTexObjectDestroy, texture), DO(cuArrayDestroy, resource.array);
  DO(cuMemsetD32, numbers, 21, N(1)), DO(cuModuleGetFunction, &follow, module, "follow");
  CHECK(!LAUNCH(follow, 1, NULL, parameters, NULL)), CHECK(first_number() == 42);
}

static void note(void *flag) { *(int *)flag = 1; }

static void streams_and_graphs(void) {
  Handle stream, events[2], graph, nodes[2], executable;
  struct { Address numbers; unsigned amount; } packed = {numbers, 2};
  size_t size = sizeof packed;
  void *parameters[] = {&numbers, &packed.amount}, *extra[] = {(void *)1, &packed, (void *)2, &size, NULL};
  int called = 0;
  float milliseconds;
  DO(cuStreamCreate, &stream, 0), DO(cuEventCreate, events, 0), DO(cuEventCreate, events + 1, 0);
  DO(cuEventRecord, events[0], stream), CHECK(!LAUNCH(add, 4, stream, NULL, extra)), DO(cuEventRecord, events[1], stream);
  DO(cuStreamWaitEvent, NULL, events[1], 0), DO(cuLaunchHostFunc, NULL, note, &called), DO(cuCtxSynchronize);
  DO(cuEventElapsedTime, &milliseconds, events[0], events[1]), CHECK(milliseconds > 0 && called && first_number() == 44);
  CHECK(LAUNCH(add, 2048, stream, parameters, NULL) == 1 && LAUNCH(add, 1, 99, parameters, NULL) == 400);

  struct Kernel kernel = {add, {1, 1, 1, 1, 1, 1, 0}, parameters, NULL};
  struct { Address to; size_t pitch; unsigned value, size; size_t width, height; } set = {numbers, 0, 100, 4, 1, 1};
  DO(cuGraphCreate, &graph, 0), DO(cuGraphAddKernelNode, nodes, graph, NULL, N(0), &kernel);
  DO(cuGraphAddMemsetNode, nodes + 1, graph, NULL, N(0), &set, context), DO(cuGraphAddDependencies, graph, nodes + 1, nodes, N(1));
  DO(cuGraphInstantiate, &executable, graph, NULL, NULL, N(0)), DO(cuGraphLaunch, executable, stream), CHECK(first_number() == 102);
  packed.amount = 9;
  DO(cuGraphExecKernelNodeSetParams, executable, nodes[0], &kernel), DO(cuGraphLaunch, executable, stream), CHECK(first_number() == 109);
  DO(cuGraphExecUpdate, executable, graph, NULL, &called), DO(cuGraphLaunch, executable, stream), CHECK(first_number() == 102);
  DO(cuGraphExecDestroy, executable), DO(cuGraphDestroy, graph), DO(cuStreamDestroy, stream);
}

// Launches on a stream of its own, and loads a module for every hundred launches.
static void *work(void *launches) {
  unsigned amount = 1;
  void *parameters[] = {&numbers, &amount};
  Call *launch = find("cuLaunchKernel");
  Handle stream;
  DO(cuCtxPushCurrent, context), DO(cuStreamCreate, &stream, 0);
  for (size_t done = 0; done < N(launches); done += 100) {
    Handle own, kernel;
    DO(cuModuleLoad, &own, "kernels.ptx"), DO(cuModuleGetFunction, &kernel, own, "add");
    for (int i = 0; i < 100; i++) CHECK(!launch(kernel, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL));
    DO(cuModuleUnload, own), DO(cuStreamSynchronize, stream);
  }
  DO(cuStreamDestroy, stream);
  return NULL;
}

// Returns the pages that are resident afterwards.
static long threads(size_t launches) {
  pthread_t all[4];
  long pages = 0;
  DO(cuMemsetD32, numbers, 0, N(1));
  for (int i = 0; i < 4; i++) pthread_create(all + i, NULL, work, (void *)(launches / 4));
  for (int i = 0; i < 4; i++) pthread_join(all[i], NULL);
  CHECK(first_number() == launches);
  FILE *sizes = fopen("/proc/self/statm", "r");
  CHECK(fscanf(sizes, "%*d %ld", &pages) == 1), fclose(sizes);
  return pages;
}

// For a Vulkan loader that loses the device after a dispatch of seven blocks. Not even a reset brings it back.
static int lose(void) {
  unsigned amount = 1;
  void *parameters[] = {&numbers, &amount};
  devices_and_contexts(), modules(), DO(cuMemAlloc, &numbers, N(4));
  DO(cuLaunchKernel, add, 7, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL), GIVES(719, cuCtxSynchronize);
  DO(cuDevicePrimaryCtxReset, 0), GIVES(719, cuMemAlloc, &numbers, N(4));
  DO(cuDevicePrimaryCtxReset, 0), GIVES(719, cuModuleLoad, &module, "kernels.ptx");
  DO(cuDevicePrimaryCtxReset, 0), GIVES(719, cuCtxSynchronize);
  return 0;
}

int main(int count, char **words) {
  Handle fail;
  if (count > 1 && !strcmp(words[1], "lose")) return lose();
  devices_and_contexts(), modules(), memory(), pinned_memory(), shared_memory();
  pointers_and_textures(), streams_and_graphs(), threads(400);
  if (count > 1) {
    long before = threads(atol(words[1]) / 5), after = threads(atol(words[1]));
    printf("%ld pages before and %ld after\n", before, after), CHECK(after < before + before / 10);
  }
  DO(cuModuleGetFunction, &fail, module, "fail"), LAUNCH(fail, 1, NULL, NULL, NULL);
  GIVES(719, cuCtxSynchronize), GIVES(719, cuMemAlloc, &numbers, N(4));
  DO(cuDevicePrimaryCtxReset, 0), DO(cuMemAlloc, &numbers, N(4));
  puts("ok");
}
