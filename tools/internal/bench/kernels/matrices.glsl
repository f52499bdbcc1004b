// What the tensor kernels' twins share. Their buffers hold f16 in words, so that a plain variant needs no feature.

#if NATIVE
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require

// The device multiplies TILE_M by 16 numbers with 16 by TILE_N.
#define Left coopmat<float16_t, gl_ScopeSubgroup, TILE_M, 16, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, 16, TILE_N, gl_MatrixUseB>
#define Sum coopmat<float, gl_ScopeSubgroup, TILE_M, TILE_N, gl_MatrixUseAccumulator>
#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMNS gl_CooperativeMatrixLayoutColumnMajor

// Over the tiles of a subgroup's results.
#define FOR_TILE_ROWS(i, rows) [[unroll]] for (uint i = 0; i < rows / TILE_M; i++)
#define FOR_TILE_COLUMNS(j, columns) [[unroll]] for (uint j = 0; j < columns / TILE_N; j++)
#else
vec4 widen(uvec2 halves) {
    return vec4(unpackHalf2x16(halves.x), unpackHalf2x16(halves.y));
}

// Adds to 4 by 8 sums the products of column j of four rows with one row.
void add_products(inout vec4 sums[4][2], uvec4 left[4], uint j, uvec4 right) {
    vec4 low = widen(right.xy), high = widen(right.zw);
    [[unroll]] for (uint i = 0; i < 4; i++) {
        vec4 factor = vec4(unpackHalf2x16(left[i][j / 2])[j % 2]);
        sums[i][0] = fma(factor, low, sums[i][0]);
        sums[i][1] = fma(factor, high, sums[i][1]);
    }
}
#endif
