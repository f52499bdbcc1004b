#version 460
#include "twin.glsl"
#include "matrices.glsl"

layout(local_size_x = 128) in;
SCALARS(uint n;);
OUTPUT(2, vec4, result);

#if NATIVE
INPUT(0, uvec4, a);
INPUT(1, uvec4, b);

// A subgroup makes 16 by 32 results.
void main() {
    uint row = gl_WorkGroupID.y * 64 + gl_SubgroupID * 16, column = gl_WorkGroupID.x * 32, eights = n / 8;
    Sum sums[16 / TILE_M][32 / TILE_N];
    FOR_TILE_ROWS(i, 16) FOR_TILE_COLUMNS(j, 32) sums[i][j] = Sum(0);
    for (uint k = 0; k < eights; k += 2) {
        Left left[16 / TILE_M];
        FOR_TILE_ROWS(i, 16) coopMatLoad(left[i], a.at, (row + TILE_M * i) * eights + k, eights, BY_ROWS);
        FOR_TILE_COLUMNS(j, 32) {
            Right right;
            coopMatLoad(right, b.at, (column + TILE_N * j) * eights + k, eights, BY_COLUMNS);
            FOR_TILE_ROWS(i, 16) sums[i][j] = coopMatMulAdd(left[i], right, sums[i][j]);
        }
    }
    uint quads = n / 4, first = row * quads + column / 4;
    FOR_TILE_ROWS(i, 16) FOR_TILE_COLUMNS(j, 32) {
        coopMatStore(sums[i][j], result.at, first + TILE_M * i * quads + TILE_N / 4 * j, quads, BY_ROWS);
    }
}
#else
INPUT(0, uvec2, a);
INPUT(1, uvec2, b);

// An invocation makes 4 by 4 results.
void main() {
    uint t = gl_LocalInvocationID.x, quads = n / 4;
    uint row = gl_WorkGroupID.y * 64 + t / 8 * 4, column = gl_WorkGroupID.x * 32 + t % 8 * 4;
    vec4 sums[4] = {vec4(0), vec4(0), vec4(0), vec4(0)};
    for (uint k = 0; k < quads; k++) {
        vec4 columns[4], right[4];
        [[unroll]] for (uint j = 0; j < 4; j++) columns[j] = widen(b.at[(column + j) * quads + k]);
        [[unroll]] for (uint j = 0; j < 4; j++) right[j] = vec4(columns[0][j], columns[1][j], columns[2][j], columns[3][j]);
        [[unroll]] for (uint i = 0; i < 4; i++) {
            vec4 left = widen(a.at[(row + i) * quads + k]);
            [[unroll]] for (uint j = 0; j < 4; j++) sums[i] = fma(vec4(left[j]), right[j], sums[i]);
        }
    }
    [[unroll]] for (uint i = 0; i < 4; i++) result.at[(row + i) * quads + column / 4] = sums[i];
}
#endif
