#version 460
#include "twin.glsl"

layout(local_size_x = 128 / EACH) in;
SCALARS(uint width;);
INPUT(0, vec4, x);
INPUT(1, vec4, weights);
OUTPUT(2, vec4, result);

#include "block_sum.glsl"

// A workgroup takes a row of at most 1024 numbers. The width is a multiple of 4.
void main() {
    uint t = gl_LocalInvocationID.x, quads = width / 4, first = gl_WorkGroupID.x * quads;
    vec4 row[2 * EACH];
    float squares = 0;
    [[unroll]] for (uint part = 0; part < 2 * EACH; part++) {
        uint column = part * gl_WorkGroupSize.x + t;
        row[part] = column < quads ? x.at[first + column] : vec4(0);
        squares += dot(row[part], row[part]);
    }
    float scale = inversesqrt(block_sum(squares, 0) / width + 1e-5);
    [[unroll]] for (uint part = 0; part < 2 * EACH; part++) {
        uint column = part * gl_WorkGroupSize.x + t;
        if (column < quads) {
            vec4 weighed = row[part] * scale * weights.at[column];
            result.at[first + column] = weighed / (1 + exp(-weighed));
        }
    }
}
