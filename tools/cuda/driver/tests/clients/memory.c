// The memory calls as C makes them: the layouts of their structs, the widths of their results, and real devices.
#include "client.h"

enum { HOST = 1, DEVICE = 2, UNIFIED = 4 };
enum { NON_BLOCKING = 1 };
enum { MANAGED_MEMORY = 83, HOST_REGISTER_SUPPORTED = 99 };

typedef struct { int type, id; } Location;

static Handle new_stream(void) {
  Handle stream;
  OK(cuStreamCreate, &stream, NON_BLOCKING);
  return stream;
}

static volatile uint32_t *pinned_words(size_t count) {
  uint32_t *words;
  OK(cuMemAllocHost_v2, &words, 4 * count);
  return memset(words, 0, 4 * count);
}

TEST(kernels_copies_and_attributes_take_either_pointer_to_pinned_memory) {
  enum { DEVICE_POINTER = 3, HOST_POINTER = 4 };
  start();
  volatile uint32_t *words = pinned_words(4);
  Address mapped, answer;
  OK(cuMemHostGetDevicePointer_v2, &mapped, words, 0);
  OK(cuPointerGetAttribute, &answer, DEVICE_POINTER, words + 1);
  CHECK(answer == mapped + 4);
  OK(cuPointerGetAttribute, &answer, HOST_POINTER, mapped + 4);
  CHECK(answer == (Address)(words + 1));

  OK(cuMemsetD32_v2, words, 10, 1);
  OK(cuMemsetD32_v2, mapped + 4, 20, 1);
  Handle add_one = kernel(HEADER ADD_ONE, "add_one");
  CHECK(!LAUNCH(add_one, NULL, words + 1));
  CHECK(!LAUNCH(add_one, NULL, mapped));
  OK(cuMemcpy, words + 2, mapped, 8);
  CHECK(words[2] == 11 && words[3] == 21);
}

TEST(a_device_pointer_in_place_of_a_host_pointer_is_not_followed) {
  start();
  Address words = zeroed(2);
  OK(cuMemsetD32_v2, words, 5, 1);
  OK(cuMemcpyDtoH_v2, words + 4, words, 4);
  CHECK(word_at(words + 4) == 5);
  uint32_t word;
  FAILS(INVALID_VALUE, cuMemcpyHtoD_v2, &word, words, 4);
}

TEST(registered_memory_works_where_its_attribute_says_so) {
  start();
  static uint32_t words[3000];
  int is_supported = attribute(HOST_REGISTER_SUPPORTED);
  FAILS(is_supported ? SUCCESS : NOT_SUPPORTED, cuMemHostRegister_v2, words + 25, 8000, 0);
  if (!is_supported) return;
  Address mapped;
  OK(cuMemHostGetDevicePointer_v2, &mapped, words + 2000, 0);
  words[2000] = 41;
  CHECK(!LAUNCH(kernel(HEADER ADD_ONE, "add_one"), NULL, mapped));
  OK(cuMemcpyDtoHAsync_v2, words + 25, mapped, 4, NULL);
  OK(cuMemHostUnregister, words + 25);
  CHECK(words[24] == 0 && words[25] == 42 && words[2000] == 42);
}

TEST(attributes_are_written_at_their_own_widths) {
  enum { CONTEXT = 1, MEMORY_TYPE = 2, IS_MANAGED = 8, RANGE_SIZE = 12, FOLLOW_EVENTS = 1, THRESHOLD = 4 };
  Handle context = start(), pool;
  uint64_t values[6];
  memset(values, 0xff, sizeof values);
  int asked[] = {CONTEXT, MEMORY_TYPE, IS_MANAGED, RANGE_SIZE};
  void *places[] = {values, values + 1, values + 2, values + 3};
  OK(cuPointerGetAttributes, 4, asked, places, zeroed(3));
  OK(cuDeviceGetDefaultMemPool, &pool, 0);
  OK(cuMemPoolGetAttribute, pool, FOLLOW_EVENTS, values + 4);
  OK(cuMemPoolGetAttribute, pool, THRESHOLD, values + 5);
  const uint64_t untouched = 0xffffffff00000000;
  uint64_t expected[] = {(uint64_t)context, untouched | DEVICE, untouched, 12, untouched | 1, 0};
  CHECK(!memcmp(values, expected, sizeof values));
}

TEST(pitched_memory_is_set_and_copied_in_two_and_three_dimensions) {
  struct Side2d { size_t x, y; int type; void *host; Address device; Handle array; size_t pitch; };
  struct Side3d {
    size_t x, y, z, level;
    int type;
    void *host;
    Address device;
    Handle array, context;
    size_t pitch, height;
  };
  Handle context = start();
  Address rows;
  size_t pitch;
  OK(cuMemAllocPitch_v2, &rows, &pitch, 7, 6, 4);
  OK(cuMemsetD2D8_v2, rows, pitch, '.', 7, 6);
  OK(cuMemsetD2D8Async, rows + 1, pitch, '|', 1, 6, NULL);
  OK(cuMemsetD2D16_v2, rows + 4, 5 * pitch, '<' | '>' << 8, 1, 2);

  struct { struct Side3d from, to; size_t width, height, depth; } up = {
    {.type = HOST, .host = "abcdefghijkl", .pitch = 3, .height = 2},
    {.x = 3, .y = 1, .type = DEVICE, .device = rows, .context = context, .pitch = pitch, .height = 3}, 1, 2, 2};
  OK(cuMemcpy3D_v2, &up);
  up.from.x = 2;
  up.to.x = 6;
  OK(cuMemcpy3DPeerAsync, &up, NULL);

  char text[] = "       \n       \n       \n       \n       \n       \n";
  struct { struct Side2d from, to; size_t width, height; } down = {
    {.type = UNIFIED, .device = rows, .pitch = pitch}, {.type = HOST, .host = text, .pitch = 8}, 7, 6};
  OK(cuMemcpy2D_v2, &down);
  CHECK(!strcmp(text, ".|..<>.\n" ".|.a..c\n" ".|.d..f\n" ".|.....\n" ".|.g..i\n" ".|.j<>l\n"));
}

TEST(batches_of_copies_name_the_one_that_is_wrong) {
  enum { IN_STREAM_ORDER = 1, POINTER = 1 };
  start();
  Handle stream = new_stream();
  Address words = zeroed(4);
  uint32_t numbers[] = {1, 2}, back[4] = {0};
  Address targets[] = {words + 8, words}, sources[] = {(Address)numbers, (Address)(numbers + 1)};
  size_t sizes[] = {4, 20}, first = 0, blamed;
  struct { int order; Location from, to; unsigned flags; } attributes = {IN_STREAM_ORDER};
  FAILS(INVALID_VALUE, cuMemcpyBatchAsync, targets, sources, sizes, 2, &attributes, &first, 1, &blamed, stream);
  CHECK(blamed == 1);
  sizes[1] = 4;
  OK(cuMemcpyBatchAsync, targets, sources, sizes, 2, &attributes, &first, 1, &blamed, stream);

  struct Operand { int type; Address pointer; size_t row_length, layer_height; Location hint; };
  struct { struct Operand from, to; size_t width, height, depth; int order; unsigned flags; } box = {
    {POINTER, words, 8}, {POINTER, (Address)back}, 4, 2, 1, IN_STREAM_ORDER};
  OK(cuMemcpy3DBatchAsync, 1, &box, &blamed, 0, stream);
  OK(cuStreamSynchronize, stream);
  CHECK(back[0] == 2 && back[1] == 1 && back[2] == 0);
}

TEST(a_stream_that_waits_on_device_memory_holds_up_no_other) {
  enum { WRITE_32 = 2, WAIT_64 = 4, EQUAL = 1 };
  start();
  Handle waiter = new_stream(), worker = new_stream(), add_one = kernel(HEADER ADD_ONE, "add_one");
  Address flag = zeroed(2);
  volatile uint32_t *done = pinned_words(1);
  struct { int type; Address address; uint64_t value; unsigned flags; uint64_t rest[2]; } batch[] = {
    {WAIT_64, flag, 1ull << 32 | 1, EQUAL}, {WRITE_32, (Address)done, 7}};
  OK(cuStreamBatchMemOp_v2, waiter, 2, batch, 0);
  OK(cuStreamWriteValue32_v2, worker, flag + 4, 1, 0);
  OK(cuStreamSynchronize, worker);
  FAILS(NOT_READY, cuStreamQuery, waiter);
  CHECK(!*done);
  CHECK(!LAUNCH(add_one, worker, flag));
  // Nothing waits for either stream: their work must start by itself.
  while (*done != 7) usleep(100);
}

TEST(allocating_freeing_and_queueing_copies_do_not_wait) {
  start();
  volatile uint32_t *words = pinned_words(2);
  Gate gate = hold(NULL);
  Address plain, pooled;
  OK(cuMemAlloc_v2, &plain, 4);
  OK(cuMemAllocAsync, &pooled, 4, NULL);
  OK(cuMemcpyHtoDAsync_v2, plain, words, 4, NULL);
  OK(cuMemcpyDtoD_v2, pooled, plain, 4);
  OK(cuMemcpyDtoHAsync_v2, words + 1, pooled, 4, NULL);
  OK(cuMemFreeAsync, pooled, NULL);
  OK(cuMemFree_v2, plain);
  words[0] = 9;
  open_gate(gate);
  OK(cuCtxSynchronize);
  CHECK(words[1] == 9);
}

static uint32_t seen_by_host_function;

static void look_at(void *word) { seen_by_host_function = *(uint32_t *)word; }

TEST(freed_pinned_memory_stays_for_a_host_function_that_is_queued) {
  start();
  volatile uint32_t *word = pinned_words(1);
  *word = 5;
  Gate gate = hold(NULL);
  OK(cuLaunchHostFunc, NULL, look_at, word);
  OK(cuMemFreeHost, word);
  CHECK(pinned_words(1) != word);
  open_gate(gate);
  OK(cuCtxSynchronize);
  CHECK(seen_by_host_function == 5);
}

TEST(the_twins_use_the_threads_own_stream) {
  start();
  Address word = zeroed(1);
  Handle blocking;
  OK(cuStreamCreate, &blocking, 0);
  // The legacy stream would wait for this one.
  Gate gate = hold(blocking);
  uint32_t found;
  OK(cuMemsetD8Async_ptsz, word, 1, 4, NULL);
  OK(cuMemsetD16_v2_ptds, word, 0x0302, 1);
  OK(cuMemcpyDtoH_v2_ptds, &found, word, 4);
  CHECK(found == 0x01010302);
  open_gate(gate);
}

TEST(managed_memory_works_where_its_attribute_says_so) {
  enum { GLOBAL = 1, SET_PREFERRED = 3, PREFERRED = 2, LAST_PREFETCH = 4, ON_HOST = 2, CPU = -1 };
  start();
  uint32_t *word;
  int is_supported = attribute(MANAGED_MEMORY);
  FAILS(is_supported ? SUCCESS : NOT_SUPPORTED, cuMemAllocManaged, &word, 4, GLOBAL);
  if (!is_supported) return;
  OK(cuMemsetD32_v2, word, 77, 1);
  CHECK(*word == 77);

  int (*advise)(void *, size_t, int, Location) = symbol("cuMemAdvise_v2");
  CHECK(!advise(word, 4, SET_PREFERRED, (Location){ON_HOST}));
  OK(cuMemPrefetchAsync, word, 4, 0, NULL);
  int asked[] = {PREFERRED, LAST_PREFETCH}, answers[] = {9, 9};
  int *places[] = {answers, answers + 1};
  size_t sizes[] = {4, 4};
  OK(cuMemRangeGetAttributes, places, sizes, asked, 2, word, 4);
  CHECK(answers[0] == CPU && answers[1] == 0);
}

TEST(a_pool_is_made_from_its_properties) {
  enum { PINNED = 1, ON_DEVICE = 1, READ_WRITE = 3 };
  start();
  struct { int type, handles; Location location; void *security; size_t most; char rest[56]; } properties = {
    PINNED, 0, {ON_DEVICE, 0}, NULL, 1 << 20};
  Handle pool;
  Address word;
  int access;
  OK(cuMemPoolCreate, &pool, &properties);
  OK(cuMemPoolGetAccess, &access, pool, &properties.location);
  CHECK(access == READ_WRITE);
  FAILS(OUT_OF_MEMORY, cuMemAllocFromPoolAsync, &word, 2 << 20, pool, NULL);
  OK(cuMemAllocFromPoolAsync, &word, 1 << 20, pool, NULL);
  OK(cuMemsetD32Async, word, 41, 1, NULL);
  CHECK(!LAUNCH(kernel(HEADER ADD_ONE, "add_one"), NULL, word));
  CHECK(word_at(word) == 42);
  OK(cuMemPoolDestroy, pool);
  FAILS(INVALID_VALUE, cuMemPoolTrimTo, pool, 0);
}

TEST(what_cannot_be_done_is_refused_and_its_attribute_says_so) {
  enum { VIRTUAL_MEMORY = 102, POOL_HANDLE_TYPES = 119, IPC_EVENTS = 125 };
  start();
  char room[64];
  CHECK(!attribute(VIRTUAL_MEMORY) && !attribute(POOL_HANDLE_TYPES) && !attribute(IPC_EVENTS));
  FAILS(NOT_SUPPORTED, cuMemAddressReserve, room, 2 << 20);
  FAILS(NOT_SUPPORTED, cuIpcGetMemHandle, room, zeroed(1));
}
