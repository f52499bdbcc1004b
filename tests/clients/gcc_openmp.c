/* GCC's OpenMP, whose kernels hold its runtime: teams, threads and lanes, a reduction, atomics and a barrier. */
#include <omp.h>
#include <stdio.h>

enum { ROWS = 24, COLUMNS = 100, BINS = 7 };

static int matrix[ROWS][COLUMNS], vector[COLUMNS], product[ROWS], bins[BINS], mirrored[COLUMNS];

static int fail(const char *what) {
    return printf("%s is wrong\n", what), 1;
}

int main(void) {
    int on_host = 1, greatest = 0;
    for (int i = 0; i < ROWS * COLUMNS; i++) matrix[i / COLUMNS][i % COLUMNS] = i * 7919 % 1000;
    for (int i = 0; i < COLUMNS; i++) vector[i] = i % 5 - 2;

#pragma omp target teams distribute parallel for num_teams(2) reduction(max : greatest) map(tofrom : on_host, greatest)
    for (int row = 0; row < ROWS; row++) {
        int sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int column = 0; column < COLUMNS; column++) sum += matrix[row][column] * vector[column];
        product[row] = sum;
        if (sum > greatest) greatest = sum;
#pragma omp atomic
        bins[row % BINS] += row;
        if (row == 0) on_host = omp_is_initial_device();
    }
    if (on_host) return puts("the region ran on the host"), 1;

    int expected_greatest = 0;
    for (int row = 0; row < ROWS; row++) {
        int sum = 0;
        for (int column = 0; column < COLUMNS; column++) sum += matrix[row][column] * vector[column];
        if (product[row] != sum) return fail("the product");
        if (sum > expected_greatest) expected_greatest = sum;
        bins[row % BINS] -= row;
    }
    if (greatest != expected_greatest) return fail("the maximum");
    for (int bin = 0; bin < BINS; bin++)
        if (bins[bin]) return fail("a bin");

    /* The second loop reads what other threads wrote in the first. */
#pragma omp target parallel
    {
#pragma omp for
        for (int i = 0; i < COLUMNS; i++) vector[i] = i * i;
#pragma omp for
        for (int i = 0; i < COLUMNS; i++) mirrored[i] = vector[COLUMNS - 1 - i];
    }
    for (int i = 0; i < COLUMNS; i++)
        if (mirrored[COLUMNS - 1 - i] != i * i) return fail("the mirror");
    puts("ok");
}
