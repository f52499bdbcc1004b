//! How a call is declared: once, for the linker, for `cuGetProcAddress` and for the manual.

/// An exported function.
#[derive(Clone, Copy)]
pub struct Symbol {
    pub name: &'static str,
    /// The first version of CUDA in which its name, without the `_v2` or the like, means this.
    pub since: i32,
    pub address: *const (),
    pub per_thread: Option<Twin>,
}

/// The same call, to which the null stream is the thread's own.
#[derive(Clone, Copy)]
pub struct Twin {
    pub name: &'static str,
    pub address: *const (),
}

/// The symbols that one file declares.
pub type Symbols = &'static [Symbol];

/// Exports functions that return a `Result`, and lists them in `CALLS`.
///
/// The first parameter of each is a [`crate::call::Entry`], and the others are C's. `twin` is the suffix of its symbol
/// for the per-thread default stream.
macro_rules! calls {
    ($(
        $(#[doc = $about:literal])*
        #[call(since = $since:literal $(, twin = $suffix:literal)?)]
        $visibility:vis fn $name:ident($entry:tt: $kind:ty $(, $parameter:ident: $type:ty)* $(,)?) -> $result:ty
        $body:block
    )*) => {
        $(
            $(#[doc = $about])*
            $visibility fn $name($entry: $kind $(, $parameter: $type)*) -> $result $body

            mod $name {
                #[allow(unused_imports)]
                use super::*;

                $crate::declare::export!(super::$name, $name, $since, [$($suffix)?], ($($parameter: $type),*));
            }
        )*

        pub const CALLS: $crate::declare::Symbols = &[$($name::SYMBOL),*];
    };
}

/// Exports calls that are not implemented, by their versions. Each says so, whatever its arguments.
macro_rules! refused {
    ($($since:literal $($suffix:literal)?: $($name:ident)*;)*) => {
        $($crate::declare::refused!(@alike $since, [$($suffix)?], $($name)*);)*

        pub const CALLS: $crate::declare::Symbols = &[$($($name::SYMBOL,)*)*];
    };
    (@alike $since:literal, $twin:tt, $($name:ident)*) => {
        $(mod $name {
            $crate::declare::export!($crate::declare::refuse, $name, $since, $twin, ());
        })*
    };
}

/// Defines the C functions of one call, and its `SYMBOL`.
macro_rules! export {
    ($body:path, $name:ident, $since:literal, [], $parameters:tt) => {
        $crate::declare::export!(@function $body, legacy, Legacy, stringify!($name), $parameters);
        $crate::declare::export!(@symbol $name, $since, None);
    };
    ($body:path, $name:ident, $since:literal, [$suffix:literal], $parameters:tt) => {
        $crate::declare::export!(@function $body, legacy, Legacy, stringify!($name), $parameters);
        $crate::declare::export!(@function $body, per_thread, PerThread, concat!(stringify!($name), $suffix), $parameters);
        $crate::declare::export!(@symbol $name, $since, Some($crate::declare::Twin {
            name: concat!(stringify!($name), $suffix),
            address: per_thread as *const (),
        }));
    };
    (@function $body:path, $function:ident, $stream:ident, $symbol:expr, ($($parameter:ident: $type:ty),*)) => {
        #[unsafe(export_name = $symbol)]
        extern "C" fn $function($($parameter: $type),*) -> ::abi::Status {
            let stream = ::cuda::stream::DefaultStream::$stream;
            $crate::call::run($symbol, stream, &[$(&$parameter),*], |entry| $body(entry $(, $parameter)*))
        }
    };
    (@symbol $name:ident, $since:literal, $per_thread:expr) => {
        pub const SYMBOL: $crate::declare::Symbol = $crate::declare::Symbol {
            name: stringify!($name),
            since: $since,
            address: legacy as *const (),
            per_thread: $per_thread,
        };
    };
}

pub(crate) use {calls, export, refused};

/// The body of a call that is not implemented.
pub fn refuse(_: crate::call::EarlyCall) -> cuda::error::Result {
    Err(cuda::error::unsupported("this call"))
}
