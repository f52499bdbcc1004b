#version 460

layout(local_size_x = 256) in;
layout(binding = 0) restrict writeonly buffer Out { float result[]; };
layout(push_constant) uniform Scalars { uint rounds; };

void main() {
    uint h = gl_GlobalInvocationID.x;
    for (uint k = 0; k < rounds; k++) {
        h = (h ^ h >> 16) * 0x7feb352du + k;
        h = (h << 13 | h >> 19) * 0x846ca68bu;
    }
    result[gl_GlobalInvocationID.x] = h >> 8;
}
