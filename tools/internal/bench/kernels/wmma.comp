#version 460
#include "twin.glsl"
#include "matrices.glsl"

layout(local_size_x = 128) in;
SCALARS(uint n; float scale;);
INPUT(0, uvec4, a);
INPUT(1, uvec4, b);
OUTPUT(2, vec4, result);

#if NATIVE
// A subgroup makes 32 by 32 results.
void main() {
    uint row = gl_WorkGroupID.y * 64 + gl_SubgroupID / 2 * 32, column = gl_WorkGroupID.x * 64 + gl_SubgroupID % 2 * 32;
    uint eights = n / 8;
    Sum sums[32 / TILE_M][32 / TILE_N];
    FOR_TILE_ROWS(i, 32) FOR_TILE_COLUMNS(j, 32) sums[i][j] = Sum(0);
    for (uint k = 0; k < n; k += 16) {
        Left left[32 / TILE_M];
        FOR_TILE_ROWS(i, 32) coopMatLoad(left[i], a.at, (row + TILE_M * i) * eights + k / 8, eights, BY_ROWS);
        FOR_TILE_COLUMNS(j, 32) {
            Right right;
            coopMatLoad(right, b.at, k * eights + column / 8 + TILE_N / 8 * j, eights, BY_ROWS);
            FOR_TILE_ROWS(i, 32) sums[i][j] = coopMatMulAdd(left[i], right, sums[i][j]);
        }
    }
    uint quads = n / 4, first = row * quads + column / 4;
    FOR_TILE_ROWS(i, 32) FOR_TILE_COLUMNS(j, 32) {
        coopMatStore(sums[i][j] * scale, result.at, first + TILE_M * i * quads + TILE_N / 4 * j, quads, BY_ROWS);
    }
}
#else
// An invocation makes 4 by 8 results.
void main() {
    uint t = gl_LocalInvocationID.x, eights = n / 8;
    uint row = gl_WorkGroupID.y * 64 + t / 8 * 4, column = gl_WorkGroupID.x * 8 + t % 8;
    vec4 sums[4][2];
    [[unroll]] for (uint i = 0; i < 4; i++) sums[i][0] = sums[i][1] = vec4(0);
    for (uint k = 0; k < eights; k++) {
        uvec4 left[4];
        [[unroll]] for (uint i = 0; i < 4; i++) left[i] = a.at[(row + i) * eights + k];
        [[unroll]] for (uint j = 0; j < 8; j++) add_products(sums, left, j, b.at[(8 * k + j) * eights + column]);
    }
    [[unroll]] for (uint i = 0; i < 4; i++) {
        [[unroll]] for (uint j = 0; j < 2; j++) result.at[2 * ((row + i) * eights + column) + j] = sums[i][j] * scale;
    }
}
#endif
