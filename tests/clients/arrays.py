"""Device arrays for the clients that bring none of their own."""

import numpy as np
from cuda.bindings import driver


def call(function, *args):
    status, *results = function(*args)
    if status != 0:
        raise RuntimeError(f"{function.__name__}: {status!r}")
    return results[0] if len(results) == 1 else results


def start():
    call(driver.cuInit, 0)
    call(driver.cuCtxSetCurrent, call(driver.cuDevicePrimaryCtxRetain, call(driver.cuDeviceGet, 0)))


class DeviceArray:
    """What Triton asks of a tensor: a dtype and data_ptr(). A dtype of Triton's may stand for one that NumPy lacks."""

    def __init__(self, host, dtype=None):
        host = np.ascontiguousarray(host)
        self.shape, self.dtype = host.shape, dtype or host.dtype
        self.address = call(driver.cuMemAlloc, host.nbytes)
        call(driver.cuMemcpyHtoD, self.address, host.ctypes.data, host.nbytes)

    def data_ptr(self):
        return int(self.address)

    def numpy(self):
        host = np.empty(self.shape, self.dtype)
        call(driver.cuMemcpyDtoH, host.ctypes.data, self.address, host.nbytes)
        return host
