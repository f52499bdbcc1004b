// gemv, geam, dgmm, ger and trsm, against plain loops.
#include "blas.h"

enum { LEFT, RIGHT };
enum { LOWER, UPPER };
enum { NON_UNIT, UNIT };

static size_t place(int transposed, int leading, int row, int column) {
  return transposed ? row * leading + column : column * leading + row;
}

static size_t place_in_vector(int n, int increment, int i) { return increment < 0 ? (i - n + 1) * increment : i * increment; }

static void becomes(Array array, size_t at, double value, int terms) {
  array.values[at] = value;
  array.errors[at] = 4 * terms * epsilon(array.type);
}

// With a count, the batch is strided, or else listed.
static void gemv(const char *name, Type input, Type output, int trans, int m, int n, int incx, int incy, double beta, int count) {
  Type scale = input == F64 ? F64 : F32;
  int lda = m + 1, rows = trans ? n : m, terms = trans ? m : n, members = count ?: 1;
  int a_stride = lda * n, x_stride = terms * abs(incx), y_stride = rows * abs(incy);
  Array a = random_array(input, members * a_stride), x = random_array(input, members * x_stride);
  Array y = beta ? random_array(output, members * y_stride) : upload(new_array(output, members * y_stride));
  Address alpha = scalar(scale, -0.5), given_beta = scalar(scale, beta);
  if (!count) {
    BLAS(name, blas, trans, m, n, alpha, a.address, lda, x.address, incx, given_beta, y.address, incy);
  } else if (strstr(name, "Strided")) {
    BLAS(name, blas, trans, m, n, alpha, a.address, lda, a_stride, x.address, incx, x_stride, given_beta, y.address, incy, y_stride, count);
  } else {
    BLAS(name, blas, trans, m, n, alpha, reversed_list(a, 0, a_stride, count), lda, reversed_list(x, 0, x_stride, count), incx,
         given_beta, reversed_list(y, 0, y_stride, count), incy, count);
  }
  for (int member = 0; member < members; member++)
    for (int row = 0; row < rows; row++) {
      size_t at = member * y_stride + place_in_vector(rows, incy, row);
      double sum = beta ? beta * y.values[at] : 0;
      for (int k = 0; k < terms; k++)
        sum -= 0.5 * a.values[member * a_stride + place(trans, lda, row, k)] * x.values[member * x_stride + place_in_vector(terms, incx, k)];
      becomes(y, at, sum, 1 + sqrt(terms));
    }
  VERIFY(y);
}

TEST(products_with_vectors) {
  start_blas();
  gemv("Sgemv_v2", F32, F32, N, 35, 41, -2, 3, 2, 0);
  gemv("Sgemv_v2_64", F32, F32, T, 131, 9, 1, -1, 0, 0);
  gemv("Dgemv_v2", F64, F64, T, 1030, 2, 1, 1, 1, 0);
  gemv("HSSgemvStridedBatched", F16, F32, N, 5, 3, -1, 2, 0.5, 3);
  use_device_scalars(true);
  gemv("SgemvBatched", F32, F32, N, 7, 130, 2, -2, 0, 2);

  Address one = scalar(F32, 1);
  BLAS_FAILS(INVALID, "Sgemv_v2", blas, T, 4, 2, one, NULL, 3, NULL, 1, one, NULL, 1);
  BLAS_FAILS(INVALID, "Sgemv_v2", blas, N, 4, 2, one, NULL, 4, NULL, 0, one, NULL, 1);
}

TEST(each_element) {
  start_blas();
  const int m = 19, n = 17, lda = 21;
  Array a = random_array(F32, lda * lda), c = random_array(F32, lda * n), x = random_array(F32, 2 * lda);
#define FOR_EACH_ELEMENT \
  for (int column = 0; column < n; column++) \
    for (int row = 0, at = column * lda; row < m; row++, at++)

  BLAS("Sgeam", blas, T, N, m, n, scalar(F32, 2), a.address, lda, scalar(F32, 0.5), c.address, lda, c.address, lda);
  FOR_EACH_ELEMENT becomes(c, at, 2 * a.values[place(T, lda, row, column)] + 0.5 * c.values[at], 2);
  VERIFY(c);
  BLAS("Sgeam", blas, T, N, m, n, scalar(F32, 1), a.address, lda, scalar(F32, 0), NULL, lda, c.address, lda);
  FOR_EACH_ELEMENT c.values[at] = a.values[place(T, lda, row, column)];
  VERIFY(c);
  BLAS_FAILS(INVALID, "Sgeam", blas, T, N, n, n, scalar(F32, 1), c.address, lda, scalar(F32, 0), NULL, lda, c.address, lda);

  for (int side = LEFT; side <= RIGHT; side++) {
    BLAS("Sdgmm", blas, side, m, n, a.address, lda, x.address, -2, c.address, lda);
    FOR_EACH_ELEMENT becomes(c, at, a.values[at] * x.values[side == LEFT ? 2 * (m - 1 - row) : 2 * (n - 1 - column)], 1);
    VERIFY(c);
  }

  BLAS("Sger_v2", blas, m, n, scalar(F32, -1.5), x.address, 2, a.address, -1, c.address, lda);
  FOR_EACH_ELEMENT becomes(c, at, c.values[at] - 1.5 * x.values[2 * row] * a.values[n - 1 - column], 2);
  VERIFY(c);
}

// Makes B from a known solution. What the call must not read of A is NaN.
static void trsm(Type type, int side, int fill, int trans, int diagonal, int m, int n, double alpha, int count) {
  int order = side == LEFT ? m : n, lda = order + 1, ldb = m + 2, members = count ?: 1;
  Array a = new_array(type, members * lda * order), b = new_array(type, members * ldb * n), x = random_array(type, b.count);
  for (int member = 0; member < members; member++) {
    double *of_a = a.values + member * lda * order, *of_b = b.values + member * ldb * n, *of_x = x.values + member * ldb * n;
    double whole[order][order];
    for (int row = 0; row < order; row++)
      for (int column = 0; column < order; column++) {
        bool is_stored = row == column ? diagonal == NON_UNIT : (row > column) == (fill == LOWER);
        double value = row == column ? rounded(type, 2 + random_number(type)) : random_number(type) / 32;
        if (is_stored && alpha) of_a[place(N, lda, row, column)] = value;
        whole[trans ? column : row][trans ? row : column] = is_stored ? value : row == column;
      }
    for (int row = 0; row < m; row++)
      for (int column = 0; column < n; column++) {
        double sum = 0;
        for (int k = 0; k < order; k++)
          sum += side == LEFT ? whole[row][k] * of_x[place(N, ldb, k, column)] : of_x[place(N, ldb, row, k)] * whole[k][column];
        of_b[place(N, ldb, row, column)] = sum / (alpha ?: 1);
      }
  }
  upload(a), upload(b);
  Address given_a = count ? reversed_list(a, 0, lda * order, count) : a.address;
  Address given_b = count ? reversed_list(b, 0, ldb * n, count) : b.address, given_alpha = scalar(type, alpha);
  BLAS(typed(type, count ? "trsmBatched" : "trsm_v2"), blas, side, fill, trans, diagonal, m, n, given_alpha, given_a, lda, given_b, ldb, count);
  for (size_t at = 0; at < b.count; at++)
    if (!isnan(b.values[at])) becomes(b, at, alpha ? x.values[at] : 0, 4);
  VERIFY(b);
}

TEST(triangular_systems) {
  start_blas();
  for (int side = LEFT; side <= RIGHT; side++)
    for (int fill = LOWER; fill <= UPPER; fill++)
      for (int trans = N; trans <= T; trans++) trsm(F32, side, fill, trans, fill == trans, 5, 3, 1, 0);
  trsm(F32, LEFT, LOWER, N, NON_UNIT, 67, 3, 2, 0);
  trsm(F32, RIGHT, LOWER, N, NON_UNIT, 3, 35, 1, 2);
  use_device_scalars(true);
  trsm(F64, LEFT, UPPER, N, NON_UNIT, 35, 1, -0.5, 0);
  trsm(F64, LEFT, UPPER, N, NON_UNIT, 35, 1, 0, 0);
}
