// Tensor maps.
#include "client.h"

enum { UINT32 = 2, PACKED_4_BITS = 13 };
enum { SWIZZLE_32 = 1, FILL_WITH_NAN = 1, TENSOR_MAP_ACCESS_SUPPORTED = 127 };

typedef struct { _Alignas(64) char bytes[128]; } Map;

struct Tiled {
  int type, rank;
  Address address;
  uint64_t sizes[2], strides[1];
  uint32_t box[2], steps[2];
  int interleave, swizzle, promotion, fill;
};

// Stores the 64 bytes of a box that starts in the second row.
#define FETCH \
  ".version 8.3\n.target sm_90\n.address_size 64\n" \
  ".visible .entry fetch(.param .align 64 .b8 map[128], .param .u64 out) {\n" \
  "  .shared .align 128 .b8 tile[64]; .shared .b64 full; .reg .b64 %map, %out; .reg .pred %ready;\n" \
  "  cvta.param.u64 %map, map; ld.param.u64 %out, [out];\n" \
  "  mbarrier.init.shared.b64 [full], 1; mbarrier.arrive.expect_tx.shared.b64 _, [full], 64;\n" \
  "  cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%map, {0, 1}], [full];\n" \
  "  again: mbarrier.try_wait.parity.shared.b64 %ready, [full], 0; @!%ready bra again;\n" \
  "  cp.async.bulk.global.shared::cta.bulk_group [%out], [tile], 64;\n" \
  "  cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;\n" \
  "}\n"

static int encode(void *map, struct Tiled t) {
  return CALL(cuTensorMapEncodeTiled, map, t.type, t.rank, t.address, t.sizes, t.strides, t.box, t.steps, t.interleave,
              t.swizzle, t.promotion, t.fill);
}

static struct Tiled three_rows_of_five(Address address) {
  return (struct Tiled){UINT32, 2, address, {5, 3}, {32}, {8, 2}, {1, 1}};
}

static Address counting_from(uint32_t first) {
  uint32_t words[24];
  for (int i = 0; i < 24; i++) words[i] = first + i;
  Address address = zeroed(24);
  OK(cuMemcpyHtoD_v2, address, words, sizeof words);
  return address;
}

static void check_fetch(Map *map, uint32_t first) {
  Address out = zeroed(16);
  void *parameters[] = {map, &out};
  OK(cuLaunchKernel, kernel(FETCH, "fetch"), 1, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL);
  for (uint32_t i = 0; i < 16; i++) CHECK(word_at(out + 4 * i) == (i % 8 < 5 ? first + 8 + i : 0));
}

TEST(a_map_names_a_tensor_and_can_be_given_another) {
  setenv("PTXVK_CAPABILITY", "9.0", 1);
  start();
  CHECK(attribute(TENSOR_MAP_ACCESS_SUPPORTED) == 1);
  Map map;
  CHECK(encode(&map, three_rows_of_five(counting_from(100))) == SUCCESS);
  check_fetch(&map, 100);
  OK(cuTensorMapReplaceAddress, &map, counting_from(500));
  check_fetch(&map, 500);
}

#define ENCODING_FAILS(code, change) \
  do { \
    struct Tiled t = three_rows_of_five(tensor); \
    change; \
    expect(__FILE__, __LINE__, #change, encode(maps, t), code); \
  } while (0)

TEST(what_breaks_a_rule_is_refused) {
  setenv("PTXVK_CAPABILITY", "9.0", 1);
  start();
  Address tensor = zeroed(24);
  Map maps[2] = {0};
  ENCODING_FAILS(INVALID_VALUE, t.rank = 0);
  ENCODING_FAILS(INVALID_VALUE, t.rank = 6);
  ENCODING_FAILS(INVALID_VALUE, t.type = 99);
  ENCODING_FAILS(INVALID_VALUE, t.address += 4);
  ENCODING_FAILS(INVALID_VALUE, t.sizes[1] = 0);
  ENCODING_FAILS(INVALID_VALUE, t.strides[0] = 20);
  ENCODING_FAILS(INVALID_VALUE, t.box[0] = 5);
  ENCODING_FAILS(INVALID_VALUE, t.box[1] = 257);
  ENCODING_FAILS(INVALID_VALUE, t.steps[1] = 9);
  ENCODING_FAILS(INVALID_VALUE, t.box[0] = 16; t.swizzle = SWIZZLE_32);
  ENCODING_FAILS(INVALID_VALUE, t.fill = FILL_WITH_NAN);
  ENCODING_FAILS(NOT_SUPPORTED, t.interleave = 1);
  ENCODING_FAILS(INVALID_VALUE, t.type = PACKED_4_BITS);
  CHECK(encode(NULL, three_rows_of_five(tensor)) == INVALID_VALUE);
  FAILS(INVALID_VALUE, cuTensorMapReplaceAddress, maps, tensor);
}

TEST(maps_need_capability_9) {
  start();
  CHECK(attribute(TENSOR_MAP_ACCESS_SUPPORTED) == 0);
  Map map;
  CHECK(encode(&map, three_rows_of_five(zeroed(24))) == NOT_SUPPORTED);
}
