#version 460
#include "twin.glsl"

layout(local_size_x = 64) in;
SCALARS(uint n; float scale;);
INPUT(0, vec4, queries);
INPUT(1, vec4, keys);
INPUT(2, vec4, values);
OUTPUT(3, vec4, result);

shared vec4 key_tile[32 * 8], value_tile[32 * 8];

void main() {
    uint t = gl_LocalInvocationID.x, head = gl_WorkGroupID.y * n * 8, own = head + gl_GlobalInvocationID.x * 8;
    vec4 query[8], mixed[8];
    float top = -1e30, sum = 0;
    [[unroll]] for (uint d = 0; d < 8; d++) query[d] = queries.at[own + d], mixed[d] = vec4(0);
    for (uint start = 0; start < n; start += 32) {
        [[unroll]] for (uint part = 0; part < 256; part += 64) {
            key_tile[part + t] = keys.at[head + start * 8 + part + t];
            value_tile[part + t] = values.at[head + start * 8 + part + t];
        }
        barrier();
        [[dont_unroll]] for (uint k = 0; k < 32; k++) {
            float score = 0;
            [[unroll]] for (uint d = 0; d < 8; d++) {
                vec4 q = query[d], key = key_tile[8 * k + d];
                score = fma(q.w, key.w, fma(q.z, key.z, fma(q.y, key.y, fma(q.x, key.x, score))));
            }
            score *= scale;
            float higher = max(top, score), decay = exp2(top - higher), weight = exp2(score - higher);
            top = higher;
            sum = fma(sum, decay, weight);
            [[unroll]] for (uint d = 0; d < 8; d++) mixed[d] = fma(vec4(weight), value_tile[8 * k + d], mixed[d] * decay);
        }
        barrier();
    }
    float inverse = 1 / sum;
    [[unroll]] for (uint d = 0; d < 8; d++) result.at[own + d] = mixed[d] * inverse;
}
