// Products of matrices, against a plain loop.
#include "blas.h"

enum { COMPUTE_16F = 64, COMPUTE_32F = 68, COMPUTE_64F = 70, COMPUTE_32I = 72, COMPUTE_32F_FAST_TF32 = 77 };
enum { DEFAULT_ALGORITHM = -1, PEDANTIC_MATH = 2 };

typedef struct {
  int m, n, k, transa, transb;
  double alpha, beta;
  // Of A and B, of C, and of the scalars.
  Type input, output, scale;
  // With none, the call is the one that is named for its type.
  int compute;
  // The elements after each column, and before the first.
  int padding, offset;
  int count;
  bool is_listed, is_captured, is_64;
} Case;

typedef struct {
  Array array;
  int leading, stride, offset, transposed;
  Address argument;
} Matrices;

static size_t place(Matrices it, int member, int row, int column) {
  return it.offset + (size_t)member * it.stride + (it.transposed ? row * it.leading + column : column * it.leading + row);
}

// Without `is_read`, they hold only NaNs.
static Matrices matrices(Case c, Type type, int rows, int columns, int transposed, bool is_read) {
  int count = c.count ?: 1, leading = ((transposed ? columns : rows) ?: 1) + c.padding;
  int stride = leading * (transposed ? rows : columns) + c.padding;
  Matrices it = {new_array(type, c.offset + count * stride), leading, stride, c.offset, transposed};
  for (int member = 0; is_read && member < count; member++)
    for (int row = 0; row < rows; row++)
      for (int column = 0; column < columns; column++) it.array.values[place(it, member, row, column)] = random_number(type);
  upload(it.array);
  it.argument = c.is_listed ? reversed_list(it.array, c.offset, stride, count) : it.array.address + c.offset * bytes_of(type);
  return it;
}

static void call(Case c, Address alpha, Matrices a, Matrices b, Address beta, Matrices out) {
  // The calls differ in what follows each matrix, and in what ends them.
  uint64_t arguments[24] = {blas, c.transa, c.transb, c.m, c.n, c.k, alpha}, *next = arguments + 7;
  Matrices all[] = {a, b, out};
  for (int i = 0; i < 3; i++) {
    if (i == 2) *next++ = beta;
    *next++ = all[i].argument;
    if (c.compute) *next++ = all[i].array.type;
    *next++ = all[i].leading;
    if (c.count && !c.is_listed) *next++ = all[i].stride;
  }
  if (c.count) *next++ = c.count;
  *next++ = c.compute;
  *next++ = DEFAULT_ALGORITHM;
  const char *batch = c.is_listed ? "Batched" : c.count ? "StridedBatched" : "";
  const char *ending = c.compute ? "Ex" : c.count || c.input == F16 ? "" : "_v2";
  char name[96];
  sprintf(name, "%s%s%s%s", c.compute ? "Gemm" : typed(c.input, "gemm"), batch, ending, c.is_64 ? "_64" : "");
  expect(__FILE__, __LINE__, name, call_blas(name, arguments), SUCCESS);
}

static void multiply(Case c, Matrices a, Matrices b, Matrices out) {
  for (int member = 0; member < (c.count ?: 1); member++)
    for (int row = 0; row < c.m; row++)
      for (int column = 0; column < c.n; column++) {
        size_t at = place(out, member, row, column);
        double sum = c.beta ? c.beta * out.array.values[at] : 0, size = fabs(sum);
        for (int k = 0; c.alpha && k < c.k; k++) {
          double term = c.alpha * a.array.values[place(a, member, row, k)] * b.array.values[place(b, member, k, column)];
          sum += term;
          size += fabs(term);
        }
        Type of_sums = c.scale == F16 ? F32 : c.scale;
        out.array.values[at] = sum;
        out.array.errors[at] = 8 * epsilon(of_sums) * size + epsilon(c.output) * fmax(fabs(sum), 0x1p-14);
      }
}

static void check(Case c) {
  fprintf(stderr, "%d by %d by %d, transposes %d and %d, type %d\n", c.m, c.n, c.k, c.transa, c.transb, c.input);
  Matrices a = matrices(c, c.input, c.m, c.k, c.transa, c.alpha), b = matrices(c, c.input, c.k, c.n, c.transb, c.alpha);
  Matrices out = matrices(c, c.output, c.m, c.n, N, c.beta);
  Address alpha = scalar(c.scale, c.alpha), beta = scalar(c.scale, c.beta);
  Handle stream = c.is_captured ? begin_capture() : NULL;
  call(c, alpha, a, b, beta, out);
  if (c.is_captured) {
    Handle graph = end_capture(stream);
    VERIFY(out.array);
    if (!has_device_scalars) memset(alpha, 0, sizeof(Number));
    OK(cuGraphLaunch, graph, stream);
  }
  multiply(c, a, b, out);
  VERIFY(out.array);
}

#define HALVES .input = F16, .output = F16, .scale = F16
#define HALVES_TO_SINGLES .input = F16, .compute = COMPUTE_32F
#define DOUBLES .input = F64, .output = F64, .scale = F64
#define BYTES .input = S8, .output = S32, .scale = S32, .compute = COMPUTE_32I

TEST(odd_sizes_in_every_transpose) {
  start_blas();
  check((Case){67, 5, 19, N, N, 0.75, -1.5, .padding = 2});
  check((Case){3, 70, 17, N, T, 1, 0, .offset = 1});
  check((Case){33, 35, 7, T, N, -2, 1, .padding = 1, .is_64 = true});
  check((Case){9, 2, 41, H, T, 0.5, 0, .padding = 5});
}

TEST(aligned_matrices) {
  start_blas();
  check((Case){64, 64, 16, N, N, 1, 0});
  check((Case){32, 32, 32, T, T, 0.5, 2, .padding = 4});
  check((Case){36, 12, 20, T, N, 0.5, 2});
  // The sizes allow vectors, and the addresses do not.
  check((Case){32, 32, 16, N, T, 1, 0, .offset = 3});
}

TEST(one_row_or_column) {
  start_blas();
  check((Case){37, 1, 40, N, T, 0.5, 2, .padding = 1});
  check((Case){1, 9, 40, N, N, 1, 0, HALVES, .padding = 3, .count = 2});
}

// Enough tiles for the largest kind, and then more members than a grid has room for.
TEST(large_problems) {
  start_blas();
  check((Case){130, 129, 3, T, N, 0.5, 2, .count = 128});
  check((Case){1, 1, 2, N, N, 1, 0, .count = 65537});
}

TEST(doubles) {
  start_blas();
  check((Case){13, 7, 21, T, N, 0.3, 0.7, DOUBLES, .padding = 1});
  check((Case){12, 8, 4, N, T, 1, 0, DOUBLES});
}

TEST(narrow_floats) {
  start_blas();
  check((Case){13, 7, 21, N, T, 0.5, -2, HALVES});
  check((Case){12, 7, 24, T, N, 1, 0, HALVES, .compute = COMPUTE_16F});
  check((Case){13, 7, 21, T, N, 0.5, 2, HALVES_TO_SINGLES});
  check((Case){12, 8, 20, N, N, 0.5, 2, BF16, BF16, F32, COMPUTE_32F});
}

TEST(other_types) {
  start_blas();
  check((Case){13, 7, 21, T, T, 1, 0, BF16, F32, F32, COMPUTE_32F});
  check((Case){13, 7, 21, N, N, 1, 0, .compute = COMPUTE_32F_FAST_TF32});
  check((Case){12, 7, 20, T, N, 3, -2, BYTES});
  check((Case){13, 7, 21, N, N, 0.5, 0, S8, F32, F32, COMPUTE_32F});
}

TEST(a_data_type_as_the_compute_type) {
  start_blas();
  check((Case){5, 6, 7, N, T, 0.5, 2, HALVES, .compute = F16});
  check((Case){5, 6, 7, N, T, 0.5, 2, DOUBLES, .compute = F64});
  check((Case){5, 6, 7, N, T, 3, -2, S8, S32, S32, .compute = S32});
  Address one = scalar(F32, 1), none = 0;
  BLAS("GemmEx", blas, N, N, 0, 4, 4, one, none, F16, 1, none, F16, 4, one, none, F32, 1, F32, -1);
  BLAS_FAILS(INVALID, "GemmEx", blas, N, N, 0, 4, 4, one, none, S8, 1, none, S8, 4, one, none, S32, 1, S8, -1);
}

TEST(batches) {
  start_blas();
  check((Case){5, 6, 7, N, T, 2, 0.5, .padding = 1, .count = 3});
  check((Case){5, 6, 7, T, N, 2, 0.5, .offset = 1, .count = 3, .is_listed = true});
  check((Case){8, 4, 8, T, N, 1, 0, HALVES_TO_SINGLES, .count = 2, .is_64 = true});
  check((Case){8, 4, 8, T, N, 1, 0, HALVES, .compute = COMPUTE_16F, .count = 1, .is_listed = true});
}

TEST(what_zero_multiplies_is_not_read) {
  start_blas();
  for (int on_device = 0; on_device < 2; on_device++) {
    use_device_scalars(on_device);
    check((Case){5, 6, 7, N, N, 0, 2});
    check((Case){5, 6, 7, N, N, 0, 0});
    check((Case){5, 6, 7, N, N, 3, 0});
    check((Case){5, 6, 0, N, N, INFINITY, 2});
  }
}

TEST(in_a_capture) {
  start_blas();
  check((Case){9, 6, 7, T, N, 0.5, 2, HALVES, .compute = COMPUTE_16F, .count = 2, .is_listed = true, .is_captured = true});
  use_device_scalars(true);
  check((Case){9, 6, 7, N, N, 0.5, 2, HALVES, .is_captured = true});
}

TEST(a_leading_dimension_past_32_bits) {
  start_blas();
  Array a = random_array(F32, 2), b = random_array(F32, 2), out = upload(new_array(F32, 4));
  BLAS("Sgemm_v2_64", blas, N, N, 2, 2, 1, scalar(F32, 1), a.address, 1L << 32, b.address, 1, scalar(F32, 0), out.address, 2);
  for (int i = 0; i < 4; i++) out.values[i] = rounded(F32, a.values[i % 2] * b.values[i / 2]);
  VERIFY(out);
}

TEST(arguments) {
  start_blas();
  Address one = scalar(F32, 1), none = 0;
  BLAS("Sgemm_v2", blas, N, N, 0, 4, 4, one, none, 1, none, 4, one, none, 1);
  BLAS("SgemmBatched", blas, N, N, 4, 4, 4, one, none, 4, none, 4, one, none, 4, 0);
  BLAS_FAILS(NO_HANDLE, "Sgemm_v2", NULL, N, N, 4, 4, 4, one, none, 4, none, 4, one, none, 4);
  BLAS_FAILS(INVALID, "Sgemm_v2", blas, 5, N, 4, 4, 4, one, none, 4, none, 4, one, none, 4);
  BLAS_FAILS(INVALID, "Sgemm_v2", blas, N, N, 4, -1, 4, one, none, 4, none, 4, one, none, 4);
  BLAS_FAILS(INVALID, "Sgemm_v2", blas, T, N, 4, 4, 5, one, none, 4, none, 5, one, none, 4);
  BLAS_FAILS(INVALID, "Sgemm_v2", blas, N, T, 4, 5, 4, one, none, 4, none, 4, one, none, 4);
  BLAS_FAILS(INVALID, "Sgemm_v2", blas, N, N, 4, 4, 4, one, none, 4, none, 4, one, none, 3);
  BLAS_FAILS(INVALID, "Sgemm_v2", blas, N, N, 4, 4, 4, NULL, none, 4, none, 4, one, none, 4);
  BLAS_FAILS(UNSUPPORTED, "Sgemm_v2_64", blas, N, N, 4, 1L << 32, 4, one, none, 4, none, 4, one, none, 4);
  BLAS_FAILS(UNSUPPORTED, "SgemmEx", blas, N, N, 4, 4, 4, one, none, F16, 4, none, F32, 4, one, none, F32, 4);
  BLAS_FAILS(UNSUPPORTED, "GemmEx", blas, N, N, 4, 4, 4, one, none, F32, 4, none, F32, 4, one, none, F32, 4, COMPUTE_64F, -1);
}

// Whether the one kernel of the last capture has `wmma`.
static bool was_on_matrix_units(void) {
  Handle node, parameters[16];
  const char *name;
  OK(cuGraphGetNodes, captured, &node, &(size_t){1});
  OK(cuGraphKernelNodeGetParams_v2, node, parameters);
  OK(cuFuncGetName, &name, parameters[0]);
  return strstr(name, "wmma");
}

// Only the simulated GPUs have fast arithmetic here, and only they have matrix units.
static bool has_matrix_units(void) { return !strcmp(getenv("PTXVK_MATH"), "fast"); }

// On matrix units, a tile is 64 by 64 and 32 deep.
TEST(matrix_units_on_halves) {
  start_blas();
  check((Case){64, 64, 64, N, N, 0.5, 0, HALVES_TO_SINGLES, .is_captured = true});
  CHECK(was_on_matrix_units() == has_matrix_units());
  check((Case){72, 19, 40, T, N, 1, 0, HALVES, .compute = COMPUTE_16F});
  check((Case){21, 67, 35, N, T, 0.5, 2, HALVES_TO_SINGLES, .padding = 1});
  check((Case){16, 24, 8, T, T, 0.5, 2, HALVES, .count = 2, .is_listed = true});
  BLAS("SetMathMode", blas, PEDANTIC_MATH);
  check((Case){4, 4, 4, N, N, 1, 0, HALVES, .is_captured = true});
  CHECK(!was_on_matrix_units());
}

TEST(matrix_units_on_bytes) {
  start_blas();
  check((Case){64, 64, 32, T, N, 1, 0, BYTES, .is_captured = true});
  CHECK(was_on_matrix_units() == has_matrix_units());
  check((Case){32, 48, 37, N, T, 3, -2, BYTES});
  check((Case){21, 7, 35, N, N, 3, -2, BYTES, .padding = 1});
}
