//! Stream capture.

use crate::named;

named! {
    /// `CUstreamCaptureMode`
    pub enum CaptureMode {
        Global = 0,
        ThreadLocal = 1,
        Relaxed = 2,
    }
}

named! {
    /// `CUstreamCaptureStatus`
    pub enum CaptureStatus {
        None = 0,
        Active = 1,
        Invalidated = 2,
    }
}

named! {
    /// `CUstreamUpdateCaptureDependencies_flags`
    pub enum DependencyUpdate {
        Add = 0,
        Set = 1,
    }
}
