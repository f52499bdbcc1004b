//! How a call is declared: once, for the linker and for the manual.

use crate::version::Major;

/// A function that one version's library exports.
#[derive(Clone, Copy)]
pub struct Symbol {
    pub name: &'static str,
    pub major: Major,
    /// The symbol to which the null stream is the thread's own, if it has one.
    pub twin: Option<&'static str>,
}

/// The symbols of each call in one declaration.
pub type Symbols = &'static [&'static [Symbol]];

/// Exports functions, and lists them in `CALLS`.
///
/// The first parameter of each is a [`crate::call::Entry`], and the others are C's.
/// - `#[twin = "_ptsz"]` is the suffix of its symbol for the per-thread default stream.
/// - `#[symbols(cuda12, cuda13 = "name")]` lists the versions that have it, each with its name if that is another.
///   Without this, both have it.
macro_rules! calls {
    ($(
        $(#[doc = $about:literal])*
        $(#[twin = $suffix:literal])?
        $(#[symbols($($symbols:tt)*)])?
        fn $name:ident($entry:tt: $kind:ty $(, $parameter:ident: $type:ty)* $(,)?) $(-> $result:ty)? $body:block
    )*) => {
        $(
            $(#[doc = $about])*
            fn $name($entry: $kind $(, $parameter: $type)*) $(-> $result)? $body
        )*

        pub const CALLS: $crate::declare::Symbols = &[$($crate::declare::export!(
            $name, [$($($symbols)*)?], [$($suffix)?], {$name, ($($parameter: $type),*), ($($result)?)}
        )),*];
    };
}

/// Exports calls that are the driver's under another name, and lists them in `FORWARDED`.
///
/// The attributes are those of [`calls!`]. `#[stream]` marks a parameter in which null is the default stream.
macro_rules! forwarded {
    ($(
        $(#[$($attribute:tt)*])*
        $name:ident = $target:ident($($(#[$role:ident])? $parameter:ident: $type:ty),* $(,)?);
    )*) => {
        pub const FORWARDED: $crate::declare::Symbols = {
            $crate::declare::calls!($(
                $(#[$($attribute)*])*
                fn $name(_call: $crate::call::Call $(, $parameter: $type)*) -> $crate::error::Result {
                    $($(let $parameter = _call.$role($parameter);)?)*
                    Ok($target($($parameter),*)?)
                }
            )*);
            CALLS
        };
    };
}

/// Exports calls that are not implemented, and lists them in `CALLS`. Each says so, whatever its arguments.
macro_rules! refused {
    ($($majors:tt $twin:tt: $($name:ident)*;)*) => {
        pub const CALLS: $crate::declare::Symbols = &[$($($crate::declare::export!(
            $name, $majors, $twin, {$crate::call::refuse, (), ($crate::error::Result)}
        ),)*)*];
    };
}

/// Defines the C functions of one call, and gives its symbols.
macro_rules! export {
    ($name:ident, [], $twin:tt, $function:tt) => {
        $crate::declare::export!($name, [cuda12, cuda13], $twin, $function)
    };
    ($name:ident, [$($major:ident $(= $symbol:literal)?),+], $twin:tt, $function:tt) => {
        &[$($crate::declare::export!(@named $name $($symbol)?, $major, $twin, $function)),+]
    };

    (@named $name:ident, $($rest:tt)*) => { $crate::declare::export!(@symbol stringify!($name), $($rest)*) };
    (@named $name:ident $symbol:literal, $($rest:tt)*) => { $crate::declare::export!(@symbol $symbol, $($rest)*) };

    (@symbol $symbol:expr, $major:ident, [], $function:tt) => {{
        $crate::declare::export!(@function legacy, Legacy, $symbol, $major, $function);
        $crate::declare::Symbol { name: $symbol, major: $crate::declare::export!(@$major), twin: None }
    }};
    (@symbol $symbol:expr, $major:ident, [$suffix:literal], $function:tt) => {{
        $crate::declare::export!(@function per_thread, PerThread, concat!($symbol, $suffix), $major, $function);
        $crate::declare::Symbol {
            twin: Some(concat!($symbol, $suffix)),
            ..$crate::declare::export!(@symbol $symbol, $major, [], $function)
        }
    }};

    (@function $function:ident, $stream:ident, $symbol:expr, $major:ident,
        {$body:path, ($($parameter:ident: $type:ty),*), ($($result:ty)?)}
    ) => {
        #[cfg_attr($major, unsafe(export_name = $symbol))]
        #[cfg_attr(not($major), allow(dead_code))]
        extern "C" fn $function($($parameter: $type),*) $(-> <$result as $crate::call::Outcome>::C)? {
            $crate::call::run($symbol, $crate::call::DefaultStream::$stream, |entry| $body(entry $(, $parameter)*))
        }
    };

    (@cuda12) => { $crate::version::Major::Twelve };
    (@cuda13) => { $crate::version::Major::Thirteen };
}

pub(crate) use {calls, export, forwarded, refused};
