//! The calls that are not implemented, but for those of memory, textures and graphs.

use crate::prelude::*;

refused! {
    // Vulkan promises no blocks that run at once.
    9000 "_ptsz": cuLaunchCooperativeKernel;
    9000: cuLaunchCooperativeKernelMultiDevice;
    12000: cuTensorMapEncodeIm2col cuLibraryGetUnifiedFunction;
    12080: cuTensorMapEncodeIm2colWide;

    // Parts of a device.
    11040: cuCtxGetExecAffinity;
    12040: cuCtxFromGreenCtx cuCtxGetDevResource cuDevResourceGenerateDesc cuDevSmResourceSplitByCount
        cuDeviceGetDevResource cuGreenCtxCreate cuGreenCtxDestroy cuGreenCtxGetDevResource cuGreenCtxRecordEvent
        cuGreenCtxWaitEvent;
    12050: cuGreenCtxStreamCreate;

    // Sharing with other APIs and other devices.
    2000: cuGLCtxCreate cuGLInit cuGLMapBufferObject cuGLRegisterBufferObject cuGLUnmapBufferObject
        cuGLUnregisterBufferObject;
    2030: cuGLMapBufferObjectAsync cuGLSetBufferObjectMapFlags cuGLUnmapBufferObjectAsync;
    3000: cuGraphicsGLRegisterBuffer cuGraphicsGLRegisterImage cuGraphicsResourceGetMappedPointer
        cuGraphicsResourceSetMapFlags cuGraphicsSubResourceGetMappedArray cuGraphicsUnregisterResource;
    3000 "_ptsz": cuGraphicsMapResources cuGraphicsUnmapResources;
    3010: cuGraphicsVDPAURegisterOutputSurface cuGraphicsVDPAURegisterVideoSurface cuVDPAUGetDevice;
    3020: cuVDPAUCtxCreate_v2 cuGLCtxCreate_v2 cuGraphicsResourceGetMappedPointer_v2;
    3020 "_ptds": cuGLMapBufferObject_v2;
    3020 "_ptsz": cuGLMapBufferObjectAsync_v2;
    4010: cuGLGetDevices;
    5000: cuGraphicsResourceGetMappedMipmappedArray;
    6050: cuGLGetDevices_v2 cuGraphicsResourceSetMapFlags_v2;
    7000: cuEGLStreamConsumerAcquireFrame cuEGLStreamConsumerConnect cuEGLStreamConsumerDisconnect
        cuEGLStreamConsumerReleaseFrame cuEGLStreamProducerConnect cuEGLStreamProducerDisconnect
        cuEGLStreamProducerPresentFrame cuEGLStreamProducerReturnFrame cuGraphicsEGLRegisterImage
        cuGraphicsResourceGetMappedEglFrame;
    8000: cuEGLStreamConsumerConnectWithFlags;
    9000: cuEventCreateFromEGLSync;
    10000: cuDestroyExternalMemory cuDestroyExternalSemaphore cuDeviceGetLuid cuExternalMemoryGetMappedBuffer
        cuExternalMemoryGetMappedMipmappedArray cuImportExternalMemory cuImportExternalSemaphore;
    10000 "_ptsz": cuSignalExternalSemaphoresAsync cuWaitExternalSemaphoresAsync;
    10020: cuDeviceGetNvSciSyncAttributes;
    11030: cuFlushGPUDirectRDMAWrites;

    // Tools.
    4000: cuProfilerInitialize;
    12010: cuCoredumpGetAttribute cuCoredumpGetAttributeGlobal cuCoredumpSetAttribute cuCoredumpSetAttributeGlobal;
    12040: cuDeviceRegisterAsyncNotification cuDeviceUnregisterAsyncNotification;
    12080: cuCheckpointProcessCheckpoint cuCheckpointProcessGetRestoreThreadId cuCheckpointProcessGetState
        cuCheckpointProcessLock cuCheckpointProcessRestore cuCheckpointProcessUnlock;
    12090: cuLogsCurrent cuLogsDumpToFile cuLogsDumpToMemory cuLogsRegisterCallback cuLogsUnregisterCallback;

    // What CUDA has deprecated.
    2000: cuModuleGetGlobal;
}
