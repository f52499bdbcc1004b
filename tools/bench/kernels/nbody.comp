#version 460
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 64) in;
layout(binding = 0) restrict readonly buffer Bodies { vec4 bodies[]; };
layout(binding = 1) restrict writeonly buffer Out { vec4 result[]; };
layout(push_constant) uniform Scalars { uint n; float softening; };

shared vec4 tile[64];

void main() {
    vec3 me = bodies[gl_GlobalInvocationID.x].xyz, pull = vec3(0);
    for (uint start = 0; start < n; start += 64) {
        tile[gl_LocalInvocationID.x] = bodies[start + gl_LocalInvocationID.x];
        barrier();
        for (uint first = 0; first < 64; first += 4) {
            [[unroll]] for (uint k = 0; k < 4; k++) {
                vec4 other = tile[first + k];
                vec3 d = other.xyz - me;
                float inverse = inversesqrt(fma(d.z, d.z, fma(d.y, d.y, fma(d.x, d.x, softening))));
                pull = fma(d, vec3(other.w * inverse * inverse * inverse), pull);
            }
        }
        barrier();
    }
    result[gl_GlobalInvocationID.x] = vec4(pull, 0);
}
