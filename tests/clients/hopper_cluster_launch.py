"""A cluster size that only the launch gives, as an attribute of cuLaunchKernelEx."""

import numpy as np
from arrays import DeviceArray, call, start
from cuda.bindings import driver

PTX = b"""
.version 7.8
.target sm_90
.address_size 64

.visible .entry place(.param .u64 out)
{
    .reg .b64 %out;
    .reg .b32 %block, %cluster, %rank, %size;

    ld.param.u64 %out, [out];
    cvta.to.global.u64 %out, %out;
    mov.u32 %block, %ctaid.x;
    mov.u32 %cluster, %clusterid.x;
    mov.u32 %rank, %cluster_ctarank;
    mov.u32 %size, %cluster_nctarank;
    mad.wide.u32 %out, %block, 16, %out;
    st.global.v4.u32 [%out], {%block, %cluster, %rank, %size};
    ret;
}
\0"""

start()
kernel = call(driver.cuModuleGetFunction, call(driver.cuModuleLoadData, PTX), b"place")

for size in [1, 2, 4]:
    attribute = driver.CUlaunchAttribute()
    attribute.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
    attribute.value.clusterDim.x, attribute.value.clusterDim.y, attribute.value.clusterDim.z = size, 1, 1
    config = driver.CUlaunchConfig()
    config.gridDimX, config.gridDimY, config.gridDimZ = 8, 1, 1
    config.blockDimX, config.blockDimY, config.blockDimZ = 1, 1, 1
    config.attrs, config.numAttrs = [attribute], 1

    expected = np.array([[block, block // size, block % size, size] for block in range(8)], np.uint32)
    out = DeviceArray(np.full_like(expected, 777))
    arg = np.array(out.data_ptr(), np.uint64)
    pointers = np.array([arg.ctypes.data], np.uint64)
    call(driver.cuLaunchKernelEx, config, kernel, pointers.ctypes.data, 0)
    np.testing.assert_array_equal(out.numpy(), expected)
print("ok")
