#version 460
#include "twin.glsl"
#include "matrices.glsl"

layout(local_size_x = 128) in;
SCALARS(uint n;);
INPUT(0, uvec4, a);
INPUT(1, uvec4, b);
OUTPUT(2, vec4, result);

// One more element pads each row.
const uint A_PITCH = 5, B_PITCH = 9;
shared uvec4 ta[64 * A_PITCH], tb[32 * B_PITCH];

void fill_tiles(uint start) {
    uint t = gl_LocalInvocationID.x, eights = n / 8;
    [[unroll]] for (uint part = 0; part < 2; part++) {
        uint row = 32 * part + t / 4, k = 16 * part + t / 8;
        ta[row * A_PITCH + t % 4] = a.at[(gl_WorkGroupID.y * 64 + row) * eights + start / 8 + t % 4];
        tb[k * B_PITCH + t % 8] = b.at[(start + k) * eights + gl_WorkGroupID.x * 8 + t % 8];
    }
}

#if NATIVE
// A subgroup makes 32 by 32 results.
void main() {
    uint top = gl_SubgroupID / 2 * 32, side = gl_SubgroupID % 2 * 32;
    Sum sums[32 / TILE_M][32 / TILE_N];
    FOR_TILE_ROWS(i, 32) FOR_TILE_COLUMNS(j, 32) sums[i][j] = Sum(0);
    for (uint start = 0; start < n; start += 32) {
        fill_tiles(start);
        barrier();
        [[unroll]] for (uint k = 0; k < 2; k++) {
            Left left[32 / TILE_M];
            FOR_TILE_ROWS(i, 32) coopMatLoad(left[i], ta, (top + TILE_M * i) * A_PITCH + 2 * k, A_PITCH, BY_ROWS);
            FOR_TILE_COLUMNS(j, 32) {
                Right right;
                coopMatLoad(right, tb, 16 * k * B_PITCH + side / 8 + TILE_N / 8 * j, B_PITCH, BY_ROWS);
                FOR_TILE_ROWS(i, 32) sums[i][j] = coopMatMulAdd(left[i], right, sums[i][j]);
            }
        }
        barrier();
    }
    uint quads = n / 4, first = (gl_WorkGroupID.y * 64 + top) * quads + gl_WorkGroupID.x * 16 + side / 4;
    FOR_TILE_ROWS(i, 32) FOR_TILE_COLUMNS(j, 32) {
        coopMatStore(sums[i][j], result.at, first + TILE_M * i * quads + TILE_N / 4 * j, quads, BY_ROWS);
    }
}
#else
// An invocation makes 4 by 8 results.
void main() {
    uint top = gl_LocalInvocationID.x / 8 * 4, side = gl_LocalInvocationID.x % 8;
    vec4 sums[4][2];
    [[unroll]] for (uint i = 0; i < 4; i++) sums[i][0] = sums[i][1] = vec4(0);
    for (uint start = 0; start < n; start += 32) {
        fill_tiles(start);
        barrier();
        [[dont_unroll]] for (uint k = 0; k < 4; k++) {
            uvec4 left[4];
            [[unroll]] for (uint i = 0; i < 4; i++) left[i] = ta[(top + i) * A_PITCH + k];
            [[unroll]] for (uint j = 0; j < 8; j++) add_products(sums, left, j, tb[(8 * k + j) * B_PITCH + side]);
        }
        barrier();
    }
    uint quads = n / 4, first = (gl_WorkGroupID.y * 64 + top) * quads + gl_WorkGroupID.x * 16 + 2 * side;
    [[unroll]] for (uint i = 0; i < 4; i++) {
        [[unroll]] for (uint j = 0; j < 2; j++) result.at[first + i * quads + j] = sums[i][j];
    }
}
#endif
