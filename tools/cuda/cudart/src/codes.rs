//! `cudaError_t`. A code that the driver has too has the same number and meaning, under another name.

use std::ffi::CStr;

use abi::Status;

pub const INVALID_CONFIGURATION: Status = Status(9);
pub const INVALID_PITCH: Status = Status(12);
pub const INVALID_SYMBOL: Status = Status(13);
pub const INVALID_CHANNELS: Status = Status(20);
pub const INVALID_DIRECTION: Status = Status(21);
pub const MISSING_CONFIGURATION: Status = Status(52);
pub const INVALID_FUNCTION: Status = Status(98);

/// A code has a description here where the driver has none that fits.
macro_rules! codes {
    ($($name:ident = $code:literal $(, $text:literal)?;)*) => {
        /// A code's name in C.
        pub fn name(status: Status) -> Option<&'static CStr> {
            let name = match status.0 {
                0 => "cudaSuccess\0",
                $($code => concat!("cudaError", stringify!($name), "\0"),)*
                _ => return None,
            };
            CStr::from_bytes_with_nul(name.as_bytes()).ok()
        }

        /// What a code means.
        pub fn description(status: Status) -> Option<&'static CStr> {
            match status.0 {
                $($($code => Some($text),)?)*
                _ => name(status).and(status.description()),
            }
        }
    };
}

codes! {
    InvalidValue = 1;
    MemoryAllocation = 2;
    InitializationError = 3, c"the driver could not be started";
    CudartUnloading = 4, c"the runtime is shutting down";
    ProfilerDisabled = 5;
    ProfilerNotInitialized = 6;
    ProfilerAlreadyStarted = 7;
    ProfilerAlreadyStopped = 8;
    InvalidConfiguration = 9, c"the launch's grid or block is not valid";
    VersionTranslation = 10, c"the call cannot be put in the driver's terms";
    InvalidPitchValue = 12, c"the pitch is not valid";
    InvalidSymbol = 13, c"there is no such variable on the device";
    InvalidHostPointer = 16, c"the host pointer is not valid";
    InvalidDevicePointer = 17, c"the device pointer is not valid";
    InvalidTexture = 18, c"the texture is not valid";
    InvalidTextureBinding = 19, c"the texture's binding is not valid";
    InvalidChannelDescriptor = 20, c"the format of the channels is not valid";
    InvalidMemcpyDirection = 21, c"the direction of the copy is not valid";
    AddressOfConstant = 22, c"a constant's address cannot be taken";
    TextureFetchFailed = 23, c"a texture could not be read";
    TextureNotBound = 24, c"the texture is not bound";
    SynchronizationError = 25, c"a synchronisation is not valid";
    InvalidFilterSetting = 26, c"the texture cannot be filtered like this";
    InvalidNormSetting = 27, c"the texture cannot be read as normalised";
    MixedDeviceExecution = 28, c"emulated code and device code are mixed";
    NotYetImplemented = 31, c"the call is not implemented";
    MemoryValueTooLarge = 32, c"an address is too large";
    StubLibrary = 34;
    InsufficientDriver = 35, c"there is no driver library that serves this runtime";
    CallRequiresNewerDriver = 36, c"the call needs a later driver";
    InvalidSurface = 37, c"the surface is not valid";
    DuplicateVariableName = 43, c"two variables have one name";
    DuplicateTextureName = 44, c"two textures have one name";
    DuplicateSurfaceName = 45, c"two surfaces have one name";
    DevicesUnavailable = 46;
    IncompatibleDriverContext = 49, c"the current context does not serve this runtime";
    MissingConfiguration = 52, c"the launch has no configuration";
    PriorLaunchFailure = 53, c"an earlier launch failed";
    LaunchMaxDepthExceeded = 65, c"launches are nested too deeply";
    LaunchFileScopedTex = 66, c"a kernel cannot launch one that has a texture reference";
    LaunchFileScopedSurf = 67, c"a kernel cannot launch one that has a surface reference";
    SyncDepthExceeded = 68, c"a kernel waits at too deep a level of nesting";
    LaunchPendingCountExceeded = 69, c"too many launches are pending";
    InvalidDeviceFunction = 98, c"there is no such kernel";
    NoDevice = 100;
    InvalidDevice = 101;
    DeviceNotLicensed = 102;
    SoftwareValidityNotEstablished = 103, c"the software could not be validated";
    StartupFailure = 127, c"the runtime failed to start";
    InvalidKernelImage = 200;
    DeviceUninitialized = 201;
    MapBufferObjectFailed = 205;
    UnmapBufferObjectFailed = 206;
    ArrayIsMapped = 207;
    AlreadyMapped = 208;
    NoKernelImageForDevice = 209;
    AlreadyAcquired = 210;
    NotMapped = 211;
    NotMappedAsArray = 212;
    NotMappedAsPointer = 213;
    ECCUncorrectable = 214;
    UnsupportedLimit = 215;
    DeviceAlreadyInUse = 216;
    PeerAccessUnsupported = 217;
    InvalidPtx = 218;
    InvalidGraphicsContext = 219;
    NvlinkUncorrectable = 220;
    JitCompilerNotFound = 221;
    UnsupportedPtxVersion = 222;
    JitCompilationDisabled = 223;
    UnsupportedExecAffinity = 224;
    UnsupportedDevSideSync = 225;
    Contained = 226;
    InsufficientLoaderVersion = 227, c"the loader is too old";
    InvalidSource = 300;
    FileNotFound = 301;
    SharedObjectSymbolNotFound = 302;
    SharedObjectInitFailed = 303;
    OperatingSystem = 304;
    InvalidResourceHandle = 400;
    IllegalState = 401;
    LossyQuery = 402;
    SymbolNotFound = 500;
    NotReady = 600;
    IllegalAddress = 700;
    LaunchOutOfResources = 701;
    LaunchTimeout = 702;
    LaunchIncompatibleTexturing = 703;
    PeerAccessAlreadyEnabled = 704;
    PeerAccessNotEnabled = 705;
    SetOnActiveProcess = 708;
    ContextIsDestroyed = 709;
    Assert = 710;
    TooManyPeers = 711;
    HostMemoryAlreadyRegistered = 712;
    HostMemoryNotRegistered = 713;
    HardwareStackError = 714;
    IllegalInstruction = 715;
    MisalignedAddress = 716;
    InvalidAddressSpace = 717;
    InvalidPc = 718;
    LaunchFailure = 719;
    CooperativeLaunchTooLarge = 720;
    TensorMemoryLeak = 721;
    NotPermitted = 800;
    NotSupported = 801;
    SystemNotReady = 802;
    SystemDriverMismatch = 803;
    CompatNotSupportedOnDevice = 804;
    MpsConnectionFailed = 805;
    MpsRpcFailure = 806;
    MpsServerNotReady = 807;
    MpsMaxClientsReached = 808;
    MpsMaxConnectionsReached = 809;
    MpsClientTerminated = 810;
    CdpNotSupported = 811;
    CdpVersionMismatch = 812;
    StreamCaptureUnsupported = 900;
    StreamCaptureInvalidated = 901;
    StreamCaptureMerge = 902;
    StreamCaptureUnmatched = 903;
    StreamCaptureUnjoined = 904;
    StreamCaptureIsolation = 905;
    StreamCaptureImplicit = 906;
    CapturedEvent = 907;
    StreamCaptureWrongThread = 908;
    Timeout = 909;
    GraphExecUpdateFailure = 910;
    ExternalDevice = 911;
    InvalidClusterSize = 912;
    FunctionNotLoaded = 913;
    InvalidResourceType = 914;
    InvalidResourceConfiguration = 915;
    StreamDetached = 917, c"the stream has been detached";
    GraphRecaptureFailure = 918, c"the graph could not be captured again";
    FabricNotReady = 919, c"the fabric is not ready";
    Unknown = 999;
    ApiFailureBase = 10000, c"the driver failed in an unknown way";
}
