/* GCC's OpenACC: heat spreads over a plate that stays on the device, with gangs, workers and vectors. */
#include <openacc.h>
#include <stdio.h>
#include <string.h>

enum { SIDE = 70, STEPS = 6 };

static int plate[SIDE][SIDE], next[SIDE][SIDE], expected[SIDE][SIDE];

#pragma acc routine seq
static int smoothed(int (*from)[SIDE], int row, int column) {
    if (row == 0 || column == 0 || row == SIDE - 1 || column == SIDE - 1) return from[row][column];
    return (from[row - 1][column] + from[row + 1][column] + from[row][column - 1] + from[row][column + 1]) / 4;
}

int main(void) {
    int on_device = 0;
    long total = 0, expected_total = 0;
    for (int i = 0; i < SIDE * SIDE; i++) plate[i / SIDE][i % SIDE] = i * 7919 % 1000;

    memcpy(expected, plate, sizeof plate);
    for (int step = 0; step < STEPS; step++) {
        for (int i = 0; i < SIDE * SIDE; i++) next[i / SIDE][i % SIDE] = smoothed(expected, i / SIDE, i % SIDE);
        memcpy(expected, next, sizeof next);
    }
    for (int i = 0; i < SIDE * SIDE; i++) expected_total += expected[i / SIDE][i % SIDE];

#pragma acc parallel copyout(on_device)
    on_device = acc_on_device(acc_device_nvidia);
    if (!on_device) return puts("the region ran on the host"), 1;

#pragma acc data copy(plate) create(next)
    {
        for (int step = 0; step < STEPS; step++) {
#pragma acc parallel loop gang worker num_workers(4) async(1)
            for (int row = 0; row < SIDE; row++) {
#pragma acc loop vector
                for (int column = 0; column < SIDE; column++) next[row][column] = smoothed(plate, row, column);
            }
#pragma acc parallel loop collapse(2) async(1)
            for (int row = 0; row < SIDE; row++)
                for (int column = 0; column < SIDE; column++) plate[row][column] = next[row][column];
        }
#pragma acc wait(1)
#pragma acc parallel loop collapse(2) reduction(+ : total)
        for (int row = 0; row < SIDE; row++)
            for (int column = 0; column < SIDE; column++) total += plate[row][column];
    }
    if (memcmp(plate, expected, sizeof plate)) return puts("the plate differs"), 1;
    if (total != expected_total) return printf("the total is %ld, not %ld\n", total, expected_total), 1;
    puts("ok");
}
