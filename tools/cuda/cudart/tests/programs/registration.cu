// What compilers register, done by hand where clang does not do it.
#include "test.h"

struct Wrapper { int magic, version; const void *image; const void *parts; };
const int WRAPPER_MAGIC = 0x466243b1;
enum EntryKind : uint16_t { PTX = 1, MACHINE_CODE = 2 };

// One with a single entry.
struct FatBinary {
  uint32_t magic = 0xba55ed50;
  uint16_t version = 1, header_bytes = 16;
  uint64_t bytes = 64 + sizeof payload;
  EntryKind kind;
  uint32_t entry_bytes = 64;
  uint64_t payload_bytes = sizeof payload;
  uint32_t unused[3] = {}, architecture = 70, flags_and_more[8] = {};
  char payload[512] = {};

  FatBinary(EntryKind kind, const char *text) : kind(kind) { strcpy(payload, text); }
};

extern "C" Handle __cudaRegisterFatBinary(void *);

// Any address serves as a stub or a shadow.
static char stub, shadow;

static Handle register_kernel(Wrapper *wrapper) {
  Handle binary = __cudaRegisterFatBinary(wrapper);
  CALL(__cudaRegisterFunction, binary, &stub, "run", "run", -1, nullptr, nullptr, nullptr, nullptr, nullptr);
  CALL(__cudaRegisterFatBinaryEnd, binary);
  return binary;
}

static int launch(int *word) {
  void *arguments[] = {&word};
  return cudaLaunchKernel(&stub, 1, 1, arguments, 0, nullptr);
}

#define RUN(body) ".visible .entry run(.param .u64 p) { .reg .b64 %p; .reg .b32 %r; ld.param.u64 %p, [p]; " body " }\n"

TEST(registering_reads_nothing_and_starts_nothing) {
  Wrapper unreadable = {WRAPPER_MAGIC, 1, (void *)8};
  Handle binary = register_kernel(&unreadable);
  CALL(__cudaRegisterVar, binary, &shadow, "word", "word", 0, 4, 0, 0);
  CALL(__cudaRegisterTexture, binary, &shadow, "image", "image", 2, 0, 0);
  CALL(__cudaRegisterSurface, binary, &shadow, "image", "image", 2, 0);
  CHECK((char)CALL(__cudaInitModule, binary));
  const int NOT_INITIALIZED = 3;
  int count;
  CHECK(CALL(cuDeviceGetCount, &count) == NOT_INITIALIZED);

  int *word = zeroed();
  add<<<1, 1>>>(word, 1);
  CHECK(fetch(word) == 1);
}

TEST(a_stub_outlives_one_of_its_binaries) {
  FatBinary first(PTX, PTX_HEADER RUN("st.global.u32 [%p], 1;")), second(PTX, PTX_HEADER RUN("st.global.u32 [%p], 2;"));
  Wrapper wrappers[] = {{WRAPPER_MAGIC, 1, &first}, {WRAPPER_MAGIC, 1, &second}};
  Handle binaries[] = {register_kernel(&wrappers[0]), register_kernel(&wrappers[1])};
  int *word = zeroed();
  for (int index = 0; index < 2; index++) {
    CHECK(launch(word) == SUCCESS);
    CALL(__cudaUnregisterFatBinary, binaries[index]);
    CHECK(fetch(word) == index + 1);
  }
  CHECK(launch(word) == INVALID_FUNCTION);
}

TEST(a_binary_without_ptx_says_how_to_rebuild) {
  static FatBinary image(MACHINE_CODE, "\177ELF");
  static Wrapper wrapper = {WRAPPER_MAGIC, 1, &image};
  register_kernel(&wrapper);
  Overheard messages;
  CHECK(launch(nullptr) == NO_KERNEL_IMAGE && launch(nullptr) == NO_KERNEL_IMAGE);
  CHECK(messages.count("code=compute_") == 1 && messages.count("must be rebuilt with PTX") == 1);
}

TEST(what_the_ptx_lacks_is_named) {
  FatBinary image(PTX, PTX_HEADER);
  Wrapper wrapper = {WRAPPER_MAGIC, 1, &image};
  CALL(__cudaRegisterVar, register_kernel(&wrapper), &shadow, "word", "word", 0, 4, 0, 0);
  Overheard messages;
  size_t bytes;
  CHECK(launch(nullptr) == INVALID_FUNCTION);
  FAILS(INVALID_SYMBOL, cudaGetSymbolSize, &bytes, &shadow);
  CHECK(messages.count("lacks `run`") == 1 && messages.count("lacks `word`") == 1);
}

TEST(separately_compiled_parts_are_linked) {
  FatBinary linked(MACHINE_CODE, "\177ELF");
  FatBinary user(PTX, PTX_HEADER ".extern .global .u32 word;\n" RUN("ld.global.u32 %r, [word]; st.global.u32 [%p], %r;"));
  FatBinary owner(PTX, PTX_HEADER ".visible .global .u32 word = 9;\n");
  const void *parts[] = {&user, &linked, &owner, nullptr};
  Wrapper wrapper = {WRAPPER_MAGIC, 2, &linked, parts};
  register_kernel(&wrapper);
  int *word = zeroed();
  CHECK(launch(word) == SUCCESS && fetch(word) == 9);
}

TEST(the_host_reaches_a_managed_variable) {
  FatBinary image(PTX, PTX_HEADER ".global .attribute(.managed) .u32 word = 5;\n" RUN("red.global.add.u32 [word], 1;"));
  Wrapper wrapper = {WRAPPER_MAGIC, 1, &image};
  int *word = nullptr, copy;
  Handle binary = register_kernel(&wrapper);
  CALL(__cudaRegisterManagedVar, binary, &word, "word", "word", 0, 4, 0, 0);
  bool is_bound = (char)CALL(__cudaInitModule, binary);
  CHECK(is_bound == attribute(MANAGED_MEMORY));
  if (!is_bound) return LAST_ERROR(NOT_SUPPORTED);

  for (int round = 0; round < 2; round++) {
    *word *= 2;
    CHECK(launch(nullptr) == SUCCESS);
    OK(cudaMemcpyFromSymbol, &copy, word, 4, 0, TO_HOST);
    CHECK(*word == 11 && copy == 11);
    OK(cudaDeviceReset);
  }
}
