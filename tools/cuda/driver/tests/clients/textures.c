// Arrays, textures and surfaces, with their structures as C lays them out.
#include "client.h"

enum { FLOAT = 0x20, UNSIGNED_8 = 1, VIEW_FLOAT_1 = 0x16 };
enum { LAYERED = 1, FOR_SURFACES = 2, CUBEMAP = 4 };
enum { ARRAY, MIPMAPPED_ARRAY, LINEAR, PITCHED };
enum { WRAP, CLAMP, MIRROR, BORDER };
enum { NORMALIZED = 2, OVERRIDE_FORMAT = 1, LINEAR_FILTER = 1 };
enum { HOST_MEMORY = 1, ARRAY_MEMORY = 3 };

struct Plane { size_t width, height; int format, channels; };
struct Volume { size_t width, height, depth; int format, channels, flags; };
struct Resource {
  int kind;
  union {
    Handle array;
    struct { Address pointer; int format, channels; size_t bytes; } linear;
    struct { Address pointer; int format, channels; size_t width, height, pitch; } pitched;
    int reserved[32];
  };
  unsigned flags;
};
struct Sampling {
  int address[3], filter, flags, anisotropy, level_filter;
  float bias, lowest, highest, border[4];
  int reserved[12];
};
struct View { int format; size_t width, height, depth; int first_level, last_level, first_layer, last_layer, reserved[16]; };
struct Side { size_t x, y, z, level; int kind; void *host; Address device; Handle array, reserved; size_t pitch, height; };
struct Copy { struct Side from, to; size_t width, height, depth; };

// A kernel `k(out, object, x, y)` that stores the first channel of what an instruction reads.
#define READING(instruction) \
  HEADER ".global .texref image; .global .surfref canvas;\n" \
  ".visible .entry k(.param .u64 out, .param .u64 object, .param .b32 x, .param .b32 y) {\n" \
  "  .reg .b64 %out, %object; .reg .b32 %x, %y, %r, %g, %b, %a;\n" \
  "  ld.param.u64 %out, [out]; ld.param.u64 %object, [object]; ld.param.b32 %x, [x]; ld.param.b32 %y, [y];\n" \
  instruction "\n  st.global.b32 [%out], %r;\n}\n"
#define RGBA " {%r, %g, %b, %a}, "

static uint32_t bits(float value) {
  uint32_t word;
  memcpy(&word, &value, 4);
  return word;
}

static uint32_t run(Handle function, Address object, uint32_t x, uint32_t y) {
  Address out = zeroed(1);
  CHECK(LAUNCH(function, NULL, out, object, x, y) == SUCCESS);
  return word_at(out);
}

// Has the floats of an array count up from `first`.
static void fill(Handle array, float first) {
  struct Volume shape;
  float texels[64];
  for (int index = 0; index < 64; index++) texels[index] = first + index;
  OK(cuArray3DGetDescriptor_v2, &shape, array);
  size_t row = 4 * shape.width, height = shape.height ? shape.height : 1, depth = shape.depth ? shape.depth : 1;
  struct Copy copy = {
      {.kind = HOST_MEMORY, .host = texels, .pitch = row, .height = height}, {.kind = ARRAY_MEMORY, .array = array}, row, height, depth};
  OK(cuMemcpy3D_v2, &copy);
}

static Handle counting(size_t width, size_t height, size_t depth, int flags, float first) {
  struct Volume shape = {width, height, depth, FLOAT, 1, flags};
  Handle array;
  OK(cuArray3DCreate_v2, &array, &shape);
  fill(array, first);
  return array;
}

TEST(an_object_gives_back_what_it_was_made_from) {
  start();
  Handle function = kernel(READING("tex.2d.v4.f32.f32" RGBA "[%object, {%x, %y}];"), "k");
  struct Plane plane = {4, 2, FLOAT, 1}, found_plane;
  struct Resource resource = {ARRAY}, found_resource;
  struct Sampling sampling = {{BORDER, CLAMP}, LINEAR_FILTER, .border = {9}}, found_sampling;
  struct View view = {VIEW_FLOAT_1, 4, 2}, found_view;
  Address texture;
  OK(cuArrayCreate_v2, &resource.array, &plane);
  fill(resource.array, 0);
  OK(cuTexObjectCreate, &texture, &resource, &sampling, &view);
  // Objects outlive their arrays in some programs.
  OK(cuArrayGetDescriptor_v2, &found_plane, resource.array);
  OK(cuArrayDestroy, resource.array);
  CHECK(run(function, texture, bits(1), bits(1)) == bits(2.5));
  CHECK(run(function, texture, bits(-3), bits(1)) == bits(9));

  OK(cuTexObjectGetResourceDesc, &found_resource, texture);
  OK(cuTexObjectGetTextureDesc, &found_sampling, texture);
  OK(cuTexObjectGetResourceViewDesc, &found_view, texture);
  CHECK(!memcmp(&found_plane, &plane, sizeof plane) && !memcmp(&found_sampling, &sampling, sizeof sampling));
  CHECK(found_resource.kind == ARRAY && found_resource.array == resource.array && !found_resource.flags);
  CHECK(found_view.format == VIEW_FLOAT_1 && found_view.width == 4 && found_view.height == 2);
  OK(cuTexObjectDestroy, texture);
  FAILS(INVALID_VALUE, cuTexObjectGetTextureDesc, &found_sampling, texture);
  FAILS(INVALID_HANDLE, cuArrayDestroy, resource.array);
}

TEST(pitched_memory_from_the_allocator_makes_a_texture) {
  start();
  Handle function = kernel(READING("tex.2d.v4.f32.s32" RGBA "[%object, {%x, %y}];"), "k");
  struct Resource resource = {PITCHED, .pitched = {0, FLOAT, 1, 3, 2}}, found;
  struct Sampling sampling = {0};
  Address texture;
  float texel = 6.5;
  size_t longest;
  OK(cuMemAllocPitch_v2, &resource.pitched.pointer, &resource.pitched.pitch, 12, 2, 4);
  OK(cuMemcpyHtoD_v2, resource.pitched.pointer + resource.pitched.pitch + 8, &texel, 4);
  OK(cuTexObjectCreate, &texture, &resource, &sampling, NULL);
  CHECK(run(function, texture, 2, 1) == bits(texel));
  OK(cuTexObjectGetResourceDesc, &found, texture);
  CHECK(found.kind == PITCHED && !memcmp(&found.pitched, &resource.pitched, sizeof found.pitched));

  FAILS(INVALID_VALUE, cuTexObjectCreate, &texture, &resource, NULL, NULL);
  FAILS(INVALID_VALUE, cuSurfObjectCreate, &texture, &resource);
  resource.flags = 1;
  FAILS(INVALID_VALUE, cuTexObjectCreate, &texture, &resource, &sampling, NULL);
  OK(cuDeviceGetTexture1DLinearMaxWidth, &longest, FLOAT, 4, 0);
  CHECK(longest == (size_t)attribute(69));
  FAILS(INVALID_VALUE, cuDeviceGetTexture1DLinearMaxWidth, &longest, FLOAT, 3, 0);
}

TEST(cubes_are_written_as_layers_and_read_by_direction) {
  start();
  Handle paint = kernel(READING("sust.b.a2d.b32.trap [%object, {%x, 0, 0, 0}], {%y};"), "k");
  Handle look = kernel(READING("tex.acube.v4.f32.f32" RGBA "[%object, {%x, 0.0, 0.0, %y}];"), "k");
  struct Resource resource = {ARRAY, {counting(1, 1, 12, CUBEMAP | LAYERED | FOR_SURFACES, 0)}}, found;
  struct Sampling sampling = {.flags = NORMALIZED};
  Address texture, surface;
  OK(cuTexObjectCreate, &texture, &resource, &sampling, NULL);
  OK(cuSurfObjectCreate, &surface, &resource);
  run(paint, surface, 11, bits(0.5));
  CHECK(run(look, texture, 1, bits(1)) == bits(10) && run(look, texture, 1, bits(-1)) == bits(0.5));
  OK(cuSurfObjectGetResourceDesc, &found, surface);
  CHECK(found.array == resource.array);
  OK(cuSurfObjectDestroy, surface);
  FAILS(INVALID_VALUE, cuArrayGetPlane, &found.array, resource.array, 0);
}

TEST(a_reference_keeps_each_setting_and_reads_mipmaps) {
  start();
  Handle module, function, image, pyramid, level, found;
  struct Volume shape = {4, 4, 0, FLOAT, 1};
  OK(cuModuleLoadData, &module, READING("tex.level.2d.v4.f32.f32" RGBA "[image, {%x, %x}], %y;"));
  OK(cuModuleGetFunction, &function, module, "k");
  OK(cuModuleGetTexRef, &image, module, "image");
  FAILS(NOT_FOUND, cuModuleGetTexRef, &found, module, "absent");
  OK(cuMipmappedArrayCreate, &pyramid, &shape, 3);
  for (int number = 0; number < 3; number++) {
    OK(cuMipmappedArrayGetLevel, &level, pyramid, number);
    fill(level, 100 * number);
  }

  int (*set_bias)(Handle, float) = symbol("cuTexRefSetMipmapLevelBias");
  int (*set_range)(Handle, float, float) = symbol("cuTexRefSetMipmapLevelClamp");
  float colour[4] = {1, 2, 3, 4};
  OK(cuTexRefSetFormat, image, UNSIGNED_8, 2);
  OK(cuTexRefSetMipmappedArray, image, pyramid, OVERRIDE_FORMAT);
  OK(cuTexRefSetFlags, image, NORMALIZED);
  OK(cuTexRefSetAddressMode, image, 1, BORDER);
  OK(cuTexRefSetBorderColor, image, colour);
  OK(cuTexRefSetFilterMode, image, 0);
  OK(cuTexRefSetMipmapFilterMode, image, LINEAR_FILTER);
  OK(cuTexRefSetMaxAnisotropy, image, 4);
  CHECK(!set_bias(image, 0.5) && !set_range(image, 0.25, 2));
  OK(cuParamSetTexRef, function, -1, image);
  CHECK(run(function, 0, 0, bits(1)) == bits(150) && run(function, 0, bits(2), 0) == bits(1));

  struct Sampling got = {0};
  int format, channels;
  OK(cuTexRefGetFormat, &format, NULL, image);
  OK(cuTexRefGetFormat, NULL, &channels, image);
  OK(cuTexRefGetMipmappedArray, &found, image);
  OK(cuTexRefGetAddressMode, &got.address[1], image, 1);
  OK(cuTexRefGetFilterMode, &got.filter, image);
  OK(cuTexRefGetFlags, &got.flags, image);
  OK(cuTexRefGetMaxAnisotropy, &got.anisotropy, image);
  OK(cuTexRefGetMipmapFilterMode, &got.level_filter, image);
  OK(cuTexRefGetMipmapLevelBias, &got.bias, image);
  OK(cuTexRefGetMipmapLevelClamp, &got.lowest, &got.highest, image);
  OK(cuTexRefGetBorderColor, got.border, image);
  struct Sampling set = {{0, BORDER}, 0, NORMALIZED, 4, LINEAR_FILTER, 0.5, 0.25, 2, {1, 2, 3, 4}};
  CHECK(!memcmp(&got, &set, sizeof set) && format == FLOAT && channels == 1 && found == pyramid);
  FAILS(INVALID_VALUE, cuTexRefGetArray, &found, image);
  FAILS(INVALID_VALUE, cuTexRefSetFilterMode, image, 2);
  OK(cuMipmappedArrayDestroy, pyramid);
}

TEST(a_reference_is_bound_in_stream_order) {
  start();
  Handle module, function, image, held, other;
  Address texels = zeroed(128), out = zeroed(3), found;
  float values[2] = {1.5, 2.5};
  size_t offset = 1;
  OK(cuModuleLoadData, &module, READING("tex.1d.v4.f32.s32" RGBA "[image, {%x}];"));
  OK(cuModuleGetFunction, &function, module, "k");
  OK(cuModuleGetTexRef, &image, module, "image");
  OK(cuMemcpyHtoD_v2, texels, values, 4);
  OK(cuMemcpyHtoD_v2, texels + 260, values + 1, 4);
  Handle array = counting(4, 0, 0, 0, 7);
  OK(cuStreamCreate, &held, 1);
  OK(cuStreamCreate, &other, 1);
  OK(cuCtxSynchronize, 0);

  Gate gate = hold(held);
  OK(cuTexRefSetAddress_v2, NULL, image, texels, 4);
  CHECK(LAUNCH(function, held, out) == SUCCESS);
  OK(cuTexRefSetAddress_v2, &offset, image, texels + 260, 4);
  OK(cuTexRefGetAddress_v2, &found, image);
  CHECK(offset == 4 && found == texels + 256);
  CHECK(LAUNCH(function, held, out + 4, 0, offset / 4) == SUCCESS);
  OK(cuTexRefSetArray, image, array, OVERRIDE_FORMAT);
  CHECK(LAUNCH(function, other, out + 8) == SUCCESS);
  open_gate(gate);
  OK(cuCtxSynchronize, 0);
  CHECK(word_at(out) == bits(1.5) && word_at(out + 4) == bits(2.5) && word_at(out + 8) == bits(7));
}

TEST(a_surface_reference_writes_an_array) {
  start();
  Handle module, function, canvas, found, array = counting(4, 0, 0, FOR_SURFACES, 0);
  float texels[4];
  OK(cuModuleLoadData, &module, READING("sust.b.1d.b32.trap [canvas, {%x}], {%y};"));
  OK(cuModuleGetFunction, &function, module, "k");
  OK(cuModuleGetSurfRef, &canvas, module, "canvas");
  OK(cuSurfRefSetArray, canvas, array, 0);
  OK(cuSurfRefGetArray, &found, canvas);
  run(function, 0, 8, bits(-1));
  OK(cuMemcpyAtoH_v2, texels, array, 0, sizeof texels);
  CHECK(found == array && texels[1] == 1 && texels[2] == -1);
}

TEST(boxes_and_rows_are_copied_to_from_and_between_arrays) {
  start();
  Handle solid = counting(4, 3, 2, 0, 0), layers = counting(4, 0, 3, LAYERED, 100), row = counting(8, 0, 0, 0, 200);
  float box[4] = {0};
  struct Copy out = {{4, 1, 0, .kind = ARRAY_MEMORY, .array = solid}, {.kind = HOST_MEMORY, .host = box, .pitch = 8, .height = 1}, 8, 1, 2};
  OK(cuMemcpy3D_v2, &out);
  CHECK(box[0] == 5 && box[1] == 6 && box[2] == 17 && box[3] == 18);

  struct Copy across = {out.from, {8, 0, 1, .kind = ARRAY_MEMORY, .array = layers}, 8, 1, 2};
  OK(cuMemcpy3D_v2, &across);
  out.from = (struct Side){4, 0, 1, .kind = ARRAY_MEMORY, .array = layers};
  OK(cuMemcpy3D_v2, &out);
  CHECK(box[0] == 105 && box[1] == 5 && box[2] == 109 && box[3] == 17);
  out.from.z = 2;
  FAILS(INVALID_VALUE, cuMemcpy3D_v2, &out);

  Address words = zeroed(2);
  OK(cuMemcpyHtoA_v2, row, 4, box, 8);
  OK(cuMemcpyAtoA_v2, row, 24, row, 0, 8);
  OK(cuMemcpyAtoD_v2, words, row, 24, 8);
  OK(cuMemcpyDtoA_v2, row, 12, words, 4);
  OK(cuMemcpyAtoH_v2, box, row, 0, 16);
  CHECK(box[0] == 200 && box[1] == 105 && box[2] == 5 && box[3] == 200 && word_at(words + 4) == bits(105));
  FAILS(INVALID_VALUE, cuMemcpyAtoH_v2, box, row, 20, 16);
}

TEST(a_graph_reads_references_as_they_are_at_its_launch) {
  start();
  Handle module, function, image, stream, graph, executable;
  Address out = zeroed(1);
  OK(cuModuleLoadData, &module, READING("tex.1d.v4.f32.s32" RGBA "[image, {%x}];"));
  OK(cuModuleGetFunction, &function, module, "k");
  OK(cuModuleGetTexRef, &image, module, "image");
  OK(cuStreamCreate, &stream, 0);
  OK(cuStreamBeginCapture_v2, stream, 0);
  CHECK(LAUNCH(function, stream, out) == SUCCESS);
  OK(cuStreamEndCapture, stream, &graph);
  OK(cuGraphInstantiateWithFlags, &executable, graph, 0);
  for (int first = 1; first < 3; first++) {
    OK(cuTexRefSetArray, image, counting(4, 0, 0, 0, first), OVERRIDE_FORMAT);
    OK(cuGraphLaunch, executable, stream);
    CHECK(word_at(out) == bits(first));
  }
}
