//! The calls that are not implemented. Each line has the versions, if not both, and the suffix of the per-thread twin.

crate::declare::refused! {
    // What nothing documents.
    [] []: cudaGetExportTable;

    // Vulkan promises no blocks that run at once.
    [] ["_ptsz"]: cudaLaunchCooperativeKernel;
    [cuda12] []: cudaLaunchCooperativeKernelMultiDevice;
    [] []: cudaLibraryGetUnifiedFunction;

    // Parts of a device.
    [cuda13] []: cudaDevResourceGenerateDesc cudaDevSmResourceSplit cudaDevSmResourceSplitByCount
        cudaDeviceGetDevResource cudaDeviceGetExecutionCtx cudaExecutionCtxDestroy cudaExecutionCtxGetDevResource
        cudaExecutionCtxGetDevice cudaExecutionCtxGetId cudaExecutionCtxRecordEvent cudaExecutionCtxStreamCreate
        cudaExecutionCtxSynchronize cudaExecutionCtxWaitEvent cudaGreenCtxCreate cudaMemGetLocationInfo;
    [cuda13] ["_ptsz"]: cudaStreamGetDevResource;

    // Sharing with other processes and other hardware.
    [] []: cudaIpcCloseMemHandle cudaIpcGetEventHandle cudaIpcGetMemHandle cudaIpcOpenEventHandle
        cudaIpcOpenMemHandle cudaMemPoolExportPointer cudaMemPoolExportToShareableHandle
        cudaMemPoolImportFromShareableHandle cudaMemPoolImportPointer cudaDeviceFlushGPUDirectRDMAWrites
        cudaDeviceGetNvSciSyncAttributes;
    [cuda13] []: cudaDeviceGetHostAtomicCapabilities cudaDeviceGetP2PAtomicCapabilities;

    // External memory and semaphores.
    [] []: cudaDestroyExternalMemory cudaDestroyExternalSemaphore cudaExternalMemoryGetMappedBuffer
        cudaExternalMemoryGetMappedMipmappedArray cudaImportExternalMemory cudaImportExternalSemaphore
        cudaGraphAddExternalSemaphoresSignalNode cudaGraphAddExternalSemaphoresWaitNode
        cudaGraphExecExternalSemaphoresSignalNodeSetParams cudaGraphExecExternalSemaphoresWaitNodeSetParams
        cudaGraphExternalSemaphoresSignalNodeGetParams cudaGraphExternalSemaphoresSignalNodeSetParams
        cudaGraphExternalSemaphoresWaitNodeGetParams cudaGraphExternalSemaphoresWaitNodeSetParams;
    [] ["_ptsz"]: cudaSignalExternalSemaphoresAsync cudaWaitExternalSemaphoresAsync;
    [cuda12] ["_ptsz"]: cudaSignalExternalSemaphoresAsync_v2 cudaWaitExternalSemaphoresAsync_v2;

    // Graphics: what all APIs share, then OpenGL, EGL and VDPAU.
    [] []: cudaGraphicsMapResources cudaGraphicsResourceGetMappedMipmappedArray
        cudaGraphicsResourceGetMappedPointer cudaGraphicsResourceSetMapFlags cudaGraphicsSubResourceGetMappedArray
        cudaGraphicsUnmapResources cudaGraphicsUnregisterResource;
    [] []: cudaGLGetDevices cudaGLMapBufferObject cudaGLMapBufferObjectAsync cudaGLRegisterBufferObject
        cudaGLSetBufferObjectMapFlags cudaGLSetGLDevice cudaGLUnmapBufferObject cudaGLUnmapBufferObjectAsync
        cudaGLUnregisterBufferObject cudaGraphicsGLRegisterBuffer cudaGraphicsGLRegisterImage;
    [] []: cudaEGLStreamConsumerAcquireFrame cudaEGLStreamConsumerConnect cudaEGLStreamConsumerConnectWithFlags
        cudaEGLStreamConsumerDisconnect cudaEGLStreamConsumerReleaseFrame cudaEGLStreamProducerConnect
        cudaEGLStreamProducerDisconnect cudaEGLStreamProducerPresentFrame cudaEGLStreamProducerReturnFrame
        cudaEventCreateFromEGLSync cudaGraphicsEGLRegisterImage cudaGraphicsResourceGetMappedEglFrame;
    [] []: cudaGraphicsVDPAURegisterOutputSurface cudaGraphicsVDPAURegisterVideoSurface cudaVDPAUGetDevice
        cudaVDPAUSetVDPAUDevice;

    // Arrays that are planar, sparse, or mapped later.
    [] []: cudaArrayGetMemoryRequirements cudaArrayGetPlane cudaArrayGetSparseProperties
        cudaMipmappedArrayGetMemoryRequirements cudaMipmappedArrayGetSparseProperties;

    // Conditional nodes, and what later versions of CUDA 13 ask of graphs.
    [] []: cudaGraphConditionalHandleCreate;
    [cuda13] []: cudaGraphConditionalHandleCreate_v2 cudaGraphExecGetId cudaGraphGetId
        cudaGraphNodeGetContainingGraph cudaGraphNodeGetLocalId cudaGraphNodeGetParams cudaGraphNodeGetToolsId;
    [cuda13] ["_ptsz"]: cudaStreamBeginRecaptureToGraph;

    // Discarding managed memory.
    [cuda13] ["_ptsz"]: cudaMemDiscardAndPrefetchBatchAsync cudaMemDiscardBatchAsync;

    // Tools.
    [] []: cudaDeviceRegisterAsyncNotification cudaDeviceUnregisterAsyncNotification;
    [cuda12] []: cudaProfilerInitialize;
    [cuda13] []: cudaLogsCurrent cudaLogsDumpToFile cudaLogsDumpToMemory cudaLogsRegisterCallback
        cudaLogsUnregisterCallback;
}
