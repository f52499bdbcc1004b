//! What cannot be done: sharing memory with other processes, managing addresses, and the calls with 32-bit
//! sizes.

use crate::prelude::*;

refused! {
    2000: cuMemGetInfo cuMemAlloc cuMemAllocPitch cuMemFree cuMemGetAddressRange cuMemAllocHost
        cuMemcpyHtoD cuMemcpyDtoH cuMemcpyDtoD cuMemcpyDtoA cuMemcpyAtoD cuMemcpyHtoA cuMemcpyAtoH
        cuMemcpyAtoA cuMemcpy2D cuMemcpy2DUnaligned cuMemcpy3D cuMemcpyHtoDAsync cuMemcpyDtoHAsync
        cuMemcpyHtoAAsync cuMemcpyAtoHAsync cuMemcpy2DAsync cuMemcpy3DAsync
        cuMemsetD8 cuMemsetD16 cuMemsetD32 cuMemsetD2D8 cuMemsetD2D16 cuMemsetD2D32;
    2020: cuMemHostGetDevicePointer;
    3000: cuMemcpyDtoDAsync;
    4010: cuIpcGetMemHandle cuIpcOpenMemHandle cuIpcCloseMemHandle cuIpcGetEventHandle cuIpcOpenEventHandle;
    10020: cuMemAddressReserve cuMemAddressFree cuMemCreate cuMemRelease cuMemMap cuMemUnmap cuMemSetAccess
        cuMemGetAccess cuMemExportToShareableHandle cuMemImportFromShareableHandle
        cuMemGetAllocationGranularity cuMemGetAllocationPropertiesFromHandle;
    11000: cuIpcOpenMemHandle_v2 cuMemRetainAllocationHandle;
    11010 "_ptsz": cuMemMapArrayAsync;
    11020: cuMemPoolExportToShareableHandle cuMemPoolImportFromShareableHandle cuMemPoolExportPointer
        cuMemPoolImportPointer;
    11070: cuMemGetHandleForAddressRange;
    12010: cuMulticastCreate cuMulticastAddDevice cuMulticastBindMem cuMulticastBindAddr cuMulticastUnbind
        cuMulticastGetGranularity;
    12060 "_ptsz": cuMemBatchDecompressAsync;
}
