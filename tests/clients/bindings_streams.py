"""cuda-bindings alone: a module from a file, pitched memory, events, stream capture, and an error."""

import ctypes
from pathlib import Path

import numpy as np
from arrays import DeviceArray, call, start
from cuda.bindings import driver

start()
module = call(driver.cuModuleLoad, bytes(Path(__file__).with_name("kernels.ptx")))
add = call(driver.cuModuleGetFunction, module, b"add")
stream, numbers = call(driver.cuStreamCreate, 0), DeviceArray(np.arange(64, dtype=np.uint32))
before, after = (call(driver.cuEventCreate, 0) for _ in range(2))

call(driver.cuStreamBeginCapture, stream, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL)
arguments = ((numbers.data_ptr(), 5), (ctypes.c_void_p, ctypes.c_uint32))
call(driver.cuLaunchKernel, add, 1, 1, 1, 64, 1, 1, 0, stream, arguments, 0)
graph = call(driver.cuGraphInstantiate, call(driver.cuStreamEndCapture, stream), 0)
call(driver.cuEventRecord, before, stream)
for _ in range(3):
    call(driver.cuGraphLaunch, graph, stream)
call(driver.cuEventRecord, after, stream)
call(driver.cuEventSynchronize, after)
assert call(driver.cuEventElapsedTime, before, after) > 0
np.testing.assert_array_equal(numbers.numpy(), np.arange(64) + 15)

rows, pitch = call(driver.cuMemAllocPitch, 10, 3, 4)
call(driver.cuMemsetD2D16, rows, pitch, 0x0102, 5, 3)
copy, host = driver.CUDA_MEMCPY2D(), np.zeros((3, 6), np.uint16)
copy.srcMemoryType, copy.srcDevice, copy.srcPitch = driver.CUmemorytype.CU_MEMORYTYPE_DEVICE, rows, pitch
copy.dstMemoryType, copy.dstHost, copy.dstPitch = driver.CUmemorytype.CU_MEMORYTYPE_HOST, host.ctypes.data, 12
copy.WidthInBytes, copy.Height = 10, 3
call(driver.cuMemcpy2D, copy)
assert host.tolist() == [[0x0102] * 5 + [0]] * 3
assert driver.cuModuleGetFunction(module, b"absent")[0] == driver.CUresult.CUDA_ERROR_NOT_FOUND
print("ok")
