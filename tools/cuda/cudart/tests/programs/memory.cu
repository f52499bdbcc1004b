// Every kind of memory, copy and set.
#include "test.h"

__constant__ int table[4] = {1, 2, 3, 4};
__device__ int total;
__global__ void sum_table() { total = table[0] + table[1] + table[2] + table[3]; }

enum Kind { UNREGISTERED, HOST, DEVICE, MANAGED };
struct PointerAttributes { Kind kind; int device; void *on_device, *on_host; long reserved[8]; };

static PointerAttributes ask_about(const void *pointer) {
  PointerAttributes found;
  OK(cudaPointerGetAttributes, &found, pointer);
  return found;
}

TEST(nothing_is_allocated_as_null) {
  void *memory = &memory;
  size_t pitch;
  OK(cudaMalloc, &memory, 0);
  CHECK(!memory);
  OK(cudaMallocHost, &memory, 0);
  OK(cudaMallocPitch, &memory, &pitch, 0, 5);
  OK(cudaMallocAsync, &memory, 0, nullptr);
  CHECK(!memory);
  OK(cudaMemcpy, nullptr, nullptr, 0, TO_DEVICE);
  OK(cudaMemcpy2D, nullptr, 0, nullptr, 0, 0, 0, TO_HOST);
  OK(cudaMemset, nullptr, 0, 0);
  OK(cudaFree, nullptr);
  OK(cudaFreeHost, nullptr);
  OK(cudaFreeAsync, nullptr, nullptr);

  memory = &memory;
  FAILS(OUT_OF_MEMORY, cudaMalloc, &memory, 1ull << 60);
  CHECK(!memory);
}

TEST(copies_go_in_every_direction) {
  int first[3] = {1, 2, 3}, second[3], third[3], *near = zeroed(3), *far = zeroed(3);
  OK(cudaMemcpy, second, first, 12, HOST_TO_HOST);
  OK(cudaMemcpy, near, second, 12, TO_DEVICE);
  OK(cudaMemcpyAsync, far, near, 12, WITHIN_DEVICE, nullptr);
  OK(cudaMemset, (char *)far + 5, 0x101, 2);
  OK(cudaMemcpyPeer, near, 0, far, 0, 12);
  OK(cudaMemcpy, third, near, 12, INFERRED);
  CHECK(third[0] == 1 && third[1] == 0x010102 && third[2] == 3);

  FAILS(INVALID_DIRECTION, cudaMemcpy, third, near, 12, 5);
  FAILS(INVALID_VALUE, cudaMemcpy, near + 1, first, 12, TO_DEVICE);
  FAILS(INVALID_DEVICE, cudaMemcpyPeerAsync, near, -1, far, 0, 12, nullptr);
}

TEST(variables_are_reached_by_their_symbols) {
  int values[2] = {20, 30}, *address, found;
  size_t bytes;
  OK(cudaMemcpyToSymbolAsync, table, values, 8, 4, TO_DEVICE, nullptr);
  sum_table<<<1, 1>>>();
  OK(cudaMemcpyFromSymbol, &found, &total, 4, 0, INFERRED);
  OK(cudaGetSymbolAddress, &address, table);
  OK(cudaGetSymbolSize, &bytes, table);
  CHECK(found == 55 && bytes == 16 && fetch(address + 2) == 30);

  FAILS(INVALID_VALUE, cudaMemcpyToSymbol, table, values, 8, 12, TO_DEVICE);
  FAILS(INVALID_DIRECTION, cudaMemcpyToSymbol, table, values, 8, 0, TO_HOST);
  FAILS(INVALID_SYMBOL, cudaMemcpyToSymbol, values, values, 8, 0, TO_DEVICE);
}

TEST(rows_have_a_pitch) {
  char rows[3][6] = {"abcde", "fghij", "klmno"}, back[3][4] = {}, *memory;
  size_t pitch;
  OK(cudaMallocPitch, &memory, &pitch, 5, 3);
  OK(cudaMemcpy2D, memory, pitch, rows, 6, 5, 3, TO_DEVICE);
  OK(cudaMemset2DAsync, memory + pitch + 2, pitch, '-', 1, 2, nullptr);
  OK(cudaMemcpy2DAsync, back, 4, memory + 1, pitch, 3, 3, TO_HOST, nullptr);
  OK(cudaStreamSynchronize, nullptr);
  CHECK(!memcmp(back, "bcd\0g-i\0l-n", 12));

  FAILS(INVALID_PITCH, cudaMemcpy2D, memory, pitch, rows, 4, 5, 3, TO_DEVICE);
  OK(cudaMemcpy2D, memory, 0, rows, 0, 5, 1, TO_DEVICE);
}

TEST(boxes_have_slices) {
  const Extent whole = {4, 3, 2};
  char given[] = "abcdefghijklmnopqrstuvwx", back[25] = {};
  Pitched box, other;
  OK(cudaMalloc3D, &box, whole);
  OK(cudaMalloc3D, &other, whole);
  CHECK(box.pitch >= 4 && box.width == 4 && box.height == 3);
  BoxCopy in = {{nullptr, {}, {given, 4, 4, 3}}, {nullptr, {}, box}, whole, TO_DEVICE};
  OK(cudaMemcpy3D, &in);
  OK(cudaMemset3D, box, '-', Extent{1, 2, 2});
  OK(cudaMemset3DAsync, other, '.', whole, nullptr);

  struct { Operand from; int from_device; Operand to; int to_device; Extent extent; } part = {
      {nullptr, {0, 1, 0}, box}, 0, {nullptr, {1, 0, 0}, other}, 0, {3, 2, 2}};
  OK(cudaMemcpy3DPeer, &part);
  BoxCopy out = {{nullptr, {}, other}, {nullptr, {}, {back, 4, 4, 3}}, whole, TO_HOST};
  OK(cudaMemcpy3D, &out);
  CHECK(!strcmp(back, ".-fg.ijk.....-rs.uvw...."));
}

TEST(a_batch_is_copied) {
  const int IN_STREAM_ORDER = 1;
  struct { int order; Location from_hint, to_hint; unsigned flags; } attributes = {IN_STREAM_ORDER};
  int values[] = {7, 8}, *words = zeroed(2);
  void *targets[] = {words + 1, words}, *sources[] = {values, values + 1};
  size_t sizes[] = {4, 4}, first = 0;
  Handle stream = new_stream();
#if MAJOR == 12
  OK(cudaMemcpyBatchAsync, targets, sources, sizes, 2, &attributes, &first, 1, nullptr, stream);
#else
  OK(cudaMemcpyBatchAsync, targets, sources, sizes, 1, &attributes, &first, 1, stream);
  OK(cudaMemcpyWithAttributesAsync, targets[1], sources[1], 4, &attributes, stream);
#endif
  CHECK(fetch(words) == 8 && fetch(words + 1) == 7);
}

TEST(kernels_reach_pinned_and_registered_memory) {
  const unsigned MAPPED = 2;
  int *pinned, *mapped, plain;
  unsigned flags;
  OK(cudaHostAlloc, &pinned, 8, MAPPED);
  OK(cudaHostGetDevicePointer, &mapped, pinned, 0);
  OK(cudaHostGetFlags, &flags, pinned);
  *pinned = 1;
  add<<<1, 1>>>(mapped, 2);
  OK(cudaDeviceSynchronize);
  CHECK(*pinned == 3 && flags == MAPPED);

  PointerAttributes found = ask_about(pinned + 1);
  CHECK(found.kind == HOST && found.on_host == pinned + 1 && found.on_device == mapped + 1);
  int *word = zeroed();
  found = ask_about(word);
  CHECK(found.kind == DEVICE && found.device == 0 && found.on_device == word && !found.on_host);
  found = ask_about(&plain);
  CHECK(found.kind == UNREGISTERED && !found.on_device);
  OK(cudaFreeHost, pinned);

  int *own = (int *)calloc(1000, 4);
  if (!attribute(HOST_REGISTER)) return FAILS(NOT_SUPPORTED, cudaHostRegister, own, 4000, 0);
  OK(cudaHostRegister, own, 4000, MAPPED);
  OK(cudaHostGetDevicePointer, &mapped, own, 0);
  add<<<1, 1>>>(mapped + 999, 4);
  OK(cudaHostUnregister, own);
  CHECK(own[999] == 4);
}

TEST(managed_memory_is_shared_and_keeps_advice) {
  const int GLOBAL = 1, SET_PREFERRED_LOCATION = 3, PREFERRED_LOCATION = 2, LAST_PREFETCH = 4, CPU = -1;
  const Location device = {1, 0}, host = {2, 0};
  int *word, where;
  if (!attribute(MANAGED_MEMORY)) return FAILS(NOT_SUPPORTED, cudaMallocManaged, &word, 4, GLOBAL);
  OK(cudaMallocManaged, &word, 4, GLOBAL);
  CHECK(ask_about(word).kind == MANAGED);
  *word = 1;
  OK(LATEST(cudaMemAdvise, _v2), word, 4, SET_PREFERRED_LOCATION, host);
  OK(LATEST(cudaMemPrefetchAsync, _v2), word, 4, device, 0, nullptr);
  OK(cudaStreamAttachMemAsync, nullptr, word, 0, GLOBAL);
  add<<<1, 1>>>(word, 1);
#if MAJOR == 12
  OK(cudaMemPrefetchAsync, word, 4, CPU, nullptr);
#else
  size_t size = 4, first = 0;
  OK(cudaMemPrefetchBatchAsync, &word, &size, 1, &host, &first, 1, 0, new_stream());
#endif
  OK(cudaDeviceSynchronize);
  CHECK(*word == 2);
  OK(cudaMemRangeGetAttribute, &where, 4, PREFERRED_LOCATION, word, 4);
  CHECK(where == CPU);
  OK(cudaMemRangeGetAttribute, &where, 4, LAST_PREFETCH, word, 4);
  CHECK(where == CPU);
}

TEST(pools_allocate_in_stream_order) {
  const int PINNED = 1, USED_BYTES = 7;
  struct { int type, handle_types; Location location; char rest[72]; } properties = {PINNED, 0, {1, 0}};
  Handle stream = new_stream(), pool, current, usual;
  OK(cudaMemPoolCreate, &pool, &properties);
  OK(cudaDeviceGetDefaultMemPool, &usual, 0);
  OK(cudaDeviceGetMemPool, &current, 0);
  CHECK(current == usual && pool != usual);
#if MAJOR == 13
  OK(cudaMemSetMemPool, &properties.location, PINNED, pool);
  OK(cudaMemGetMemPool, &current, &properties.location, PINNED);
  CHECK(current == pool);
#endif

  int *word;
  uint64_t used;
  OK(cudaMallocFromPoolAsync, &word, 4, pool, stream);
  OK(cudaMemsetAsync, word, 0, 4, stream);
  add<<<1, 1, 0, stream>>>(word, 6);
  OK(cudaMemPoolGetAttribute, pool, USED_BYTES, &used);
  CHECK(used >= 4 && fetch(word) == 6);
  OK(cudaFreeAsync, word, stream);
  OK(cudaStreamSynchronize, stream);
  OK(cudaMemPoolGetAttribute, pool, USED_BYTES, &used);
  CHECK(used == 0);
  OK(cudaMemPoolDestroy, pool);
}

TEST(freeing_waits_for_every_stream) {
  static int *result, rounds;
  static Handle stream = new_stream(NON_BLOCKING);
  OK(cudaMallocHost, &result, 4);
  void *plain = zeroed(), *pinned;
  Handle array, mipmapped;
  const Channels channels = {32, 0, 0, 0, FLOAT};
  OK(cudaMallocHost, &pinned, 4);
  OK(cudaMallocArray, &array, &channels, 4, 4, 0);
  OK(cudaMallocMipmappedArray, &mipmapped, &channels, Extent{4, 4, 0}, 2, 0);

  // The pause only makes sure that a call which does not wait is caught.
  auto queue_work = [] {
    OK(cudaLaunchHostFunc, stream, usleep, 20000);
    OK(cudaMemsetAsync, result, ++rounds, 4, stream);
  };
  auto is_done = [] { return *result == rounds * 0x01010101; };
  queue_work();
  OK(cudaFree, plain);
  CHECK(is_done());
  queue_work();
  OK(cudaFreeHost, pinned);
  CHECK(is_done());
  queue_work();
  OK(cudaFreeArray, array);
  CHECK(is_done());
  queue_work();
  OK(cudaFreeMipmappedArray, mipmapped);
  CHECK(is_done());
}

TEST(freeing_null_or_a_pools_memory_does_not_wait) {
  Handle stream = new_stream();
  void *pooled;
  OK(cudaMallocAsync, &pooled, 4, stream);
  OK(cudaStreamSynchronize, stream);
  Gate gate(stream);
  OK(cudaFree, pooled);
  OK(cudaFree, nullptr);
  OK(cudaFreeHost, nullptr);
  OK(cudaFreeArray, nullptr);
  CHECK(CALL(cudaStreamQuery, stream) == NOT_READY);
  gate.open();
}

TEST(freeing_spoils_only_a_capture_whose_mode_forbids_it) {
  const int GLOBAL = 0, THREAD_LOCAL = 1, RELAXED = 2;
  static int *spare = zeroed();
  int *word = zeroed(), *other = zeroed();
  Handle stream = new_stream(), graph, executable;
  OK(cudaStreamBeginCapture, stream, THREAD_LOCAL);
  in_another_thread([] { OK(cudaFree, spare); });
  OK(cudaStreamEndCapture, stream, &graph);

  OK(cudaStreamBeginCapture, stream, RELAXED);
  add<<<1, 1, 0, stream>>>(word, 7);
  OK(cudaFree, other);
  OK(cudaStreamEndCapture, stream, &graph);
  OK(cudaGraphInstantiate, &executable, graph, 0);
  OK(cudaGraphLaunch, executable, stream);
  CHECK(fetch(word) == 7);

  OK(cudaStreamBeginCapture, stream, GLOBAL);
  FAILS(CAPTURE_UNSUPPORTED, cudaFree, word);
  FAILS(CAPTURE_INVALIDATED, cudaStreamEndCapture, stream, &graph);
}
