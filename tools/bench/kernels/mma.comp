#version 460
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 128) in;
layout(binding = 0) restrict readonly buffer A { uvec2 a[]; };
layout(binding = 1) restrict readonly buffer B { uvec2 b[]; };
layout(binding = 2) restrict writeonly buffer Out { vec4 result[]; };
layout(push_constant) uniform Scalars { uint n; };

vec4 widen(uvec2 halves) {
    return vec4(unpackHalf2x16(halves.x), unpackHalf2x16(halves.y));
}

// An invocation makes 4 by 4 results.
void main() {
    uint t = gl_LocalInvocationID.x, quads = n / 4;
    uint row = gl_WorkGroupID.y * 64 + t / 8 * 4, column = gl_WorkGroupID.x * 32 + t % 8 * 4;
    vec4 sums[4] = {vec4(0), vec4(0), vec4(0), vec4(0)};
    for (uint k = 0; k < quads; k++) {
        mat4 right;
        [[unroll]] for (uint j = 0; j < 4; j++) right[j] = widen(b[(column + j) * quads + k]);
        right = transpose(right);
        [[unroll]] for (uint i = 0; i < 4; i++) {
            vec4 left = widen(a[(row + i) * quads + k]);
            [[unroll]] for (uint j = 0; j < 4; j++) sums[i] = fma(vec4(left[j]), right[j], sums[i]);
        }
    }
    [[unroll]] for (uint i = 0; i < 4; i++) result[(row + i) * quads + column / 4] = sums[i];
}
