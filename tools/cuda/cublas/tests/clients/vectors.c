// The routines of level 1, against plain loops.
#include "blas.h"

typedef struct { Array array; int n, increment; } Vector;

static size_t place(Vector v, int i) { return v.increment < 0 ? (i - v.n + 1) * v.increment : i * v.increment; }
#define AT(v, i) (v).array.values[place(v, i)]

// NaNs lie between its elements, and after the last.
static Vector vector(Type type, int n, int increment) {
  Vector v = {new_array(type, n * abs(increment) + 1), n, increment};
  for (int i = 0; i < n; i++) AT(v, i) = random_number(type);
  upload(v.array);
  return v;
}

// Its terms are at most a few in size.
static void becomes(Vector v, int i, double value) {
  AT(v, i) = value;
  v.array.errors[place(v, i)] = 4 * epsilon(v.array.type);
}

TEST(changes) {
  start_blas();
  for (Type type = F32; type <= F64; type++) {
    use_device_scalars(type == F64);
    const int n = 261;
    Vector x = vector(type, n, 2), y = vector(type, n, -3);
    Address dx = x.array.address, dy = y.array.address;

    BLAS(typed(type, "axpy_v2"), blas, n, scalar(type, 1.5), dx, 2, dy, -3);
    for (int i = 0; i < n; i++) becomes(y, i, 1.5 * AT(x, i) + AT(y, i));
    VERIFY(y.array);

    BLAS(typed(type, "scal_v2_64"), blas, n, scalar(type, -0.75), dx, 2);
    for (int i = 0; i < n; i++) becomes(x, i, -0.75 * AT(x, i));
    VERIFY(x.array);

    BLAS(typed(type, "rot_v2"), blas, n, dx, 2, dy, -3, scalar(type, 0.5), scalar(type, 0.875));
    BLAS(typed(type, "swap_v2"), blas, n, dx, 2, dy, -3);
    for (int i = 0; i < n; i++) {
      double old_x = AT(x, i), old_y = AT(y, i);
      becomes(y, i, 0.5 * old_x + 0.875 * old_y);
      becomes(x, i, 0.5 * old_y - 0.875 * old_x);
    }
    VERIFY(x.array);
    VERIFY(y.array);

    BLAS(typed(type, "copy_v2"), blas, n, dx, 0, dy, -3);
    for (int i = 0; i < n; i++) AT(y, i) = AT(x, 0);
    VERIFY(y.array);
  }
}

TEST(narrow_types) {
  start_blas();
  Vector x = vector(F16, 9, 1), y = vector(F16, 9, -1), z = vector(BF16, 9, 1);
  BLAS("AxpyEx", blas, 9, scalar(F32, 0.3), F32, x.array.address, F16, 1, y.array.address, F16, -1, F32);
  BLAS("ScalEx", blas, 9, scalar(F32, 0.3), F32, z.array.address, BF16, 1, F32);
  for (int i = 0; i < 9; i++) becomes(y, i, 0.3 * AT(x, i) + AT(y, i)), becomes(z, i, 0.3 * AT(z, i));
  VERIFY(y.array);
  VERIFY(z.array);

  Number found;
  double sum = 0;
  BLAS("DotEx", blas, 9, x.array.address, F16, 1, y.array.address, F16, -1, &found, F16, F32);
  for (int i = 0; i < 9; i++) sum += AT(x, i) * AT(y, i);
  CHECK(is_close(found.f16, sum, 4 * epsilon(F16)));
  BLAS_FAILS(UNSUPPORTED, "DotEx", blas, 9, x.array.address, F16, 1, z.array.address, BF16, 1, &found, F16, F32);
  BLAS_FAILS(UNSUPPORTED, "ScalEx", blas, 9, scalar(F16, 2), F16, x.array.address, F16, 1, F16);
}

static double measure(const char *routine, Vector x) {
  Number found;
  BLAS(typed(x.array.type, routine), blas, x.n, x.array.address, x.increment, &found);
  printf("%a\n", decode(x.array.type, found));
  return decode(x.array.type, found);
}

static int index_by(const char *name, Vector x) {
  int found[2] = {-1, -1};
  BLAS(name, blas, x.n, x.array.address, x.increment, found);
  CHECK(found[1] == -1);
  return found[0];
}

// More than one block's elements.
enum { LONG = 4500 };

TEST(results_on_the_host) {
  start_blas();
  Vector x = vector(F32, LONG, 2);
  AT(x, 300) = AT(x, 4400) = -2;
  AT(x, 4200) = AT(x, 4201) = 0;
  upload(x.array);
  double sum = 0, squares = 0;
  for (int i = 0; i < LONG; i++) sum += fabs(AT(x, i)), squares += AT(x, i) * AT(x, i);
  CHECK(is_close(measure("asum_v2", x), sum, 8 * epsilon(F32) * sum));
  CHECK(is_close(measure("nrm2_v2", x), sqrt(squares), 8 * epsilon(F32) * sqrt(squares)));
  CHECK(index_by("Isamax_v2", x) == 301 && index_by("Isamin_v2", x) == 4201);

  int64_t wide = -1;
  BLAS("Isamax_v2_64", blas, 400, x.array.address, 2, &wide);
  CHECK(wide == 301);
  CHECK(index_by("Isamax_v2", (Vector){x.array, 0, 1}) == 0 && index_by("Isamax_v2", (Vector){x.array, 5, -1}) == 0);
  CHECK(measure("asum_v2", (Vector){x.array, -1, 1}) == 0);
}

TEST(norms_neither_overflow_nor_underflow) {
  start_blas();
  for (Type type = F32; type <= F64; type++) {
    Vector x = vector(type, 2, 1);
    // The second and the third lie across the bounds between small, middling and large.
    const int exponents[2][4] = {{-140, -65, 50, 125}, {-1060, -513, 484, 1020}};
    for (int i = 0; i < 4; i++) {
      double unit = ldexp(1, exponents[type][i]);
      AT(x, 0) = 3.75 * unit, AT(x, 1) = -5 * unit;
      upload(x.array);
      CHECK(measure("nrm2_v2", x) == 6.25 * unit);
    }
    AT(x, 0) = NAN;
    upload(x.array);
    CHECK(isnan(measure("nrm2_v2", x)));
  }
}

TEST(results_on_the_device_in_a_capture) {
  start_blas();
  use_device_scalars(true);
  Vector x = vector(F64, LONG, 1), y = vector(F64, LONG, -1);
  Array results = upload(new_array(F64, 2)), workspace = new_array(F64, 64);
  Handle stream = begin_capture();
  BLAS("Ddot_v2", blas, LONG, x.array.address, 1, y.array.address, -1, results.address);
  BLAS("SetWorkspace_v2", blas, workspace.address, 512);
  BLAS("Ddot_v2", blas, LONG, x.array.address, 1, x.array.address, 1, results.address + 8);
  use_device_scalars(false);
  BLAS_FAILS(UNSUPPORTED, "Ddot_v2", blas, LONG, x.array.address, 1, y.array.address, -1, &(double){0});
  Handle graph = end_capture(stream);
  VERIFY(results);

  OK(cuGraphLaunch, graph, stream);
  results.values[0] = results.values[1] = 0;
  results.errors[0] = results.errors[1] = 8 * LONG * epsilon(F64);
  for (int i = 0; i < LONG; i++) results.values[0] += AT(x, i) * AT(y, i), results.values[1] += AT(x, i) * AT(x, i);
  VERIFY(results);
}

TEST(arguments) {
  start_blas();
  Vector x = vector(F32, 4, 1), nans = {upload(new_array(F32, 4)), 4, 1};
  Address two = scalar(F32, 2);
  BLAS("Sscal_v2", blas, 4, two, x.array.address, -1);
  BLAS("Saxpy_v2", blas, -1, two, nans.array.address, 1, x.array.address, 1);
  BLAS("Saxpy_v2", blas, 4, scalar(F32, 0), nans.array.address, 1, x.array.address, 1);
  BLAS_FAILS(UNSUPPORTED, "Saxpy_v2", blas, 4, two, nans.array.address, 1, x.array.address, 0);
  BLAS_FAILS(INVALID, "Sasum_v2", blas, 4, x.array.address, 1, NULL);
  VERIFY(x.array);
}
