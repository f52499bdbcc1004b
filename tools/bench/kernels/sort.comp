#version 460
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 256) in;
layout(binding = 0) restrict readonly buffer X { float x[]; };
layout(binding = 1) restrict writeonly buffer Out { float result[]; };

shared float keys[512];

void main() {
    uint t = gl_LocalInvocationID.x, first = gl_WorkGroupID.x * 512;
    keys[t] = x[first + t], keys[t + 256] = x[first + t + 256];
    [[dont_unroll]] for (uint size = 2; size <= 512; size *= 2) {
        [[dont_unroll]] for (uint stride = size / 2; stride > 0; stride /= 2) {
            barrier();
            uint low = 2 * t - (t & (stride - 1));
            float p = keys[low], q = keys[low + stride];
            if ((p > q) == ((low & size) == 0)) keys[low] = q, keys[low + stride] = p;
        }
    }
    barrier();
    result[first + t] = keys[t], result[first + t + 256] = keys[t + 256];
}
