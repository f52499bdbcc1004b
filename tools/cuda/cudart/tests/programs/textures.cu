// Arrays, textures and surfaces.
#include "test.h"

enum ResourceKind { ARRAY, MIPMAPPED, LINEAR, PITCHED };
enum { WRAP, CLAMP, MIRROR, BORDER };
enum { SURFACE_FLAG = 2 };

struct Resource {
  ResourceKind kind;
  void *handle_or_pointer;
  Channels channels;
  size_t bytes_or_width, height, pitch;
};

struct Sampling {
  int address[3], is_filtered, reads_normalized, is_srgb;
  float border[4];
  int has_normalized_coordinates, anisotropy, filters_levels;
  float bias, lowest_level, highest_level;
  int no_trilinear_optimization, is_seamless;
};

struct View { int format; size_t width, height, depth; unsigned first_level, last_level, first_layer, last_layer; };

const Channels FLOATS = {32, 0, 0, 0, FLOAT}, BYTES = {8, 0, 0, 0, UNSIGNED};

#define FIRST_CHANNEL(instruction, operands, ...) \
  asm("{ .reg .f32 g, b, a; " instruction " {%0, g, b, a}, " operands "; }" : "=f"(*out) : "l"(texture), __VA_ARGS__)

__global__ void read_1d(float *out, uint64_t texture, int x) { FIRST_CHANNEL("tex.1d.v4.f32.s32", "[%1, {%2}]", "r"(x)); }

__global__ void read_2d(float *out, uint64_t texture, float x, float y) {
  FIRST_CHANNEL("tex.2d.v4.f32.f32", "[%1, {%2, %3}]", "f"(x), "f"(y));
}

__global__ void read_3d(float *out, uint64_t texture, float x, float y, float z) {
  FIRST_CHANNEL("tex.3d.v4.f32.f32", "[%1, {%2, %3, %4, %4}]", "f"(x), "f"(y), "f"(z));
}

__global__ void read_level(float *out, uint64_t texture, float level) {
  FIRST_CHANNEL("tex.level.2d.v4.f32.f32", "[%1, {%2, %2}], %3", "f"(0.5f), "f"(level));
}

__global__ void write_2d(uint64_t surface, int x, int y, int value) {
  asm volatile("sust.b.2d.b32.trap [%0, {%1, %2}], {%3};" ::"l"(surface), "r"(4 * x), "r"(y), "r"(value));
}

// What a kernel reads. All values here are exact.
template <class... T> static float read(void (*kernel)(float *, uint64_t, T...), uint64_t texture, T... where) {
  static float *out = zeroed<float>();
  kernel<<<1, 1>>>(out, texture, where...);
  LAST_ERROR(SUCCESS);
  return fetch(out);
}

static uint64_t texture_of(Resource resource, Sampling sampling, View *view = nullptr) {
  uint64_t texture;
  OK(cudaCreateTextureObject, &texture, &resource, &sampling, view);
  return texture;
}

TEST(an_array_is_filtered_and_has_a_border) {
  float texels[2][2] = {{0, 8}, {16, 24}};
  Channels channels = cudaCreateChannelDesc(32, 0, 0, 0, FLOAT);
  Handle array;
  OK(cudaMallocArray, &array, &channels, 2, 2, 0);
  OK(cudaMemcpy2DToArrayAsync, array, 0, 0, texels, 8, 8, 2, TO_DEVICE, nullptr);
  Sampling sampling = {{BORDER, CLAMP}, true}, described;
  sampling.border[0] = 100;
  uint64_t texture = texture_of({ARRAY, array}, sampling);
  CHECK(read(read_2d, texture, 1.f, 1.f) == 12 && read(read_2d, texture, 0.5f, 9.f) == 16);
  CHECK(read(read_2d, texture, -3.f, 0.5f) == 100);

  Resource resource;
  OK(cudaGetTextureObjectResourceDesc, &resource, texture);
  OK(cudaGetTextureObjectTextureDesc, &described, texture);
  CHECK(resource.kind == ARRAY && resource.handle_or_pointer == array && !memcmp(&described, &sampling, sizeof sampling));
  OK(cudaDestroyTextureObject, texture);
  OK(cudaDestroyTextureObject, 0);
  OK(cudaFreeArray, array);
  OK(cudaFreeArray, nullptr);
}

TEST(linear_and_pitched_memory_are_read) {
  unsigned char bytes[2][2] = {{0, 255}, {255, 0}}, *memory;
  size_t pitch;
  OK(cudaMallocPitch, &memory, &pitch, 2, 2);
  OK(cudaMemcpy2D, memory, pitch, bytes, 2, 2, 2, TO_DEVICE);
  Sampling sampling = {{WRAP, WRAP}};
  sampling.reads_normalized = true;
  CHECK(read(read_1d, texture_of({LINEAR, memory, BYTES, 2}, sampling), 1) == 1);

  sampling.has_normalized_coordinates = true;
  uint64_t texture = texture_of({PITCHED, memory, BYTES, 2, 2, pitch}, sampling);
  CHECK(read(read_2d, texture, 1.25f, 0.75f) == 1 && read(read_2d, texture, 1.75f, 0.75f) == 0);
  Resource resource;
  OK(cudaGetTextureObjectResourceDesc, &resource, texture);
  CHECK(resource.pitch == pitch && resource.height == 2 && !memcmp(&resource.channels, &BYTES, sizeof BYTES));
}

TEST(a_box_in_an_array_counts_elements) {
  float texels[2][2][3] = {{{0, 1, 2}, {3, 4, 5}}, {{6, 7, 8}, {9, 10, 11}}};
  Handle array;
  OK(cudaMalloc3DArray, &array, &FLOATS, Extent{4, 3, 2}, 0);
  BoxCopy copy = {{nullptr, {4, 0, 0}, {texels, 12, 3, 2}}, {array, {2, 1, 0}}, {2, 2, 2}, TO_DEVICE};
  OK(cudaMemcpy3DAsync, &copy, nullptr);
  uint64_t texture = texture_of({ARRAY, array}, {});
  CHECK(read(read_3d, texture, 2.5f, 1.5f, 0.5f) == 1 && read(read_3d, texture, 3.5f, 2.5f, 1.5f) == 11);

  Channels channels;
  Extent extent;
  OK(cudaArrayGetInfo, &channels, &extent, nullptr, array);
  CHECK(!memcmp(&channels, &FLOATS, sizeof FLOATS) && extent.width == 4 && extent.height == 3 && extent.depth == 2);
  copy.direction = TO_HOST;
  FAILS(INVALID_DIRECTION, cudaMemcpy3D, &copy);
}

TEST(a_run_of_bytes_goes_on_in_the_next_row) {
  char back[17] = {};
  Handle wide, narrow;
  OK(cudaMallocArray, &wide, &BYTES, 4, 4, 0);
  OK(cudaMallocArray, &narrow, &BYTES, 3, 5, 0);
  OK(cudaMemcpyToArray, wide, 0, 0, "................", 16, TO_DEVICE);
  OK(cudaMemcpyToArray, wide, 3, 0, "abcdefghijk", 11, TO_DEVICE);
  OK(cudaMemcpy2DFromArray, back, 4, wide, 0, 0, 4, 4, TO_HOST);
  CHECK(!strcmp(back, "...abcdefghijk.."));

  OK(cudaMemcpyArrayToArray, narrow, 0, 0, wide, 1, 0, 15, WITHIN_DEVICE);
  OK(cudaMemcpy2DArrayToArray, narrow, 0, 4, wide, 0, 1, 2, 1, WITHIN_DEVICE);
  OK(cudaMemcpyFromArray, back, narrow, 1, 0, 14, TO_HOST);
  CHECK(!memcmp(back, ".abcdefghijbc.", 14));
  FAILS(INVALID_VALUE, cudaMemcpyToArray, wide, 1, 0, "................", 16, TO_DEVICE);
}

TEST(levels_are_chosen_and_viewed) {
  float texels[2][4] = {{1, 1, 1, 1}, {5}};
  Handle mipmapped, level;
  OK(cudaMallocMipmappedArray, &mipmapped, &FLOATS, Extent{2, 2, 0}, 2, 0);
  for (int index = 0; index < 2; index++) {
    size_t side = 2 >> index;
    OK(cudaGetMipmappedArrayLevel, &level, mipmapped, index);
    OK(cudaMemcpy2DToArray, level, 0, 0, texels[index], 4 * side, 4 * side, side, TO_DEVICE);
  }
  Sampling sampling = {};
  sampling.has_normalized_coordinates = sampling.filters_levels = true;
  sampling.highest_level = 1;
  CHECK(read(read_level, texture_of({MIPMAPPED, mipmapped}, sampling), 0.5f) == 3);

  View last = {0, 2, 2, 0, 1, 1}, described;
  uint64_t texture = texture_of({MIPMAPPED, mipmapped}, sampling, &last);
  OK(cudaGetTextureObjectResourceViewDesc, &described, texture);
  CHECK(read(read_level, texture, 0.f) == 5 && described.width == 2 && described.first_level == 1);
  OK(cudaFreeMipmappedArray, mipmapped);
}

TEST(a_surface_is_written) {
  const Channels INTEGERS = {32, 0, 0, 0, SIGNED};
  Resource resource = {ARRAY}, described;
  uint64_t surface;
  int found;
  OK(cudaMallocArray, &resource.handle_or_pointer, &INTEGERS, 3, 2, SURFACE_FLAG);
  OK(cudaCreateSurfaceObject, &surface, &resource);
  write_2d<<<1, 1>>>(surface, 2, 1, 77);
  OK(cudaMemcpy2DFromArray, &found, 4, resource.handle_or_pointer, 8, 1, 4, 1, TO_HOST);
  OK(cudaGetSurfaceObjectResourceDesc, &described, surface);
  CHECK(found == 77 && described.handle_or_pointer == resource.handle_or_pointer);
  OK(cudaDestroySurfaceObject, surface);
}

TEST(a_format_must_be_one_of_cudas) {
  const Channels wrong[] = {{32, 32, 32, 0, FLOAT}, {8, 0, 0, 0, FLOAT}, {8, 16, 0, 0, SIGNED}, {}};
  const Channels compressed = {8, 8, 8, 8, (ChannelKind)17};
  Handle array;
  for (const Channels &channels : wrong) FAILS(INVALID_CHANNELS, cudaMallocArray, &array, &channels, 4, 4, 0);
  FAILS(NOT_SUPPORTED, cudaMallocArray, &array, &compressed, 4, 4, 0);
}
