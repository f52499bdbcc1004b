#version 460
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 256) in;
layout(binding = 0) restrict readonly buffer X { float x[]; };
layout(binding = 1) restrict writeonly buffer Out { float result[]; };
layout(push_constant) uniform Scalars { uint n; };

shared float partial[256];

void main() {
    uint t = gl_LocalInvocationID.x;
    float sum = 0;
    [[unroll]] for (uint k = 0; k < 4; k++) {
        uint i = gl_WorkGroupID.x * 1024 + k * 256 + t;
        if (i < n) sum += x[i];
    }
    partial[t] = sum;
    barrier();
    [[unroll]] for (uint level = 0; level < 8; level++) {
        uint stride = 128u >> level;
        if (t < stride) partial[t] += partial[t + stride];
        barrier();
    }
    if (t == 0) result[gl_WorkGroupID.x] = partial[0];
}
