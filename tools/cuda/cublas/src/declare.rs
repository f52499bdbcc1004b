//! How a call is declared: once, for the linker, for the manual and for `ptxvk inspect`.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::status::{Error, Result, Status};

/// A size or an increment. It has 32 bits in C, but for a symbol that ends in `_64`.
pub type Int = i64;

/// An exported function.
#[derive(Clone, Copy)]
pub struct Call {
    pub name: &'static str,
    /// Whether the name followed by `_64` is exported too.
    pub has_64: bool,
}

/// Exports functions that return a `Result`, and lists them in `CALLS`.
///
/// One function may have several names, each with its own values for the parameters in square brackets. Among those values,
/// `INT` is the type that an `Int` has in C. `export_with_64` also exports each name followed by `_64`.
macro_rules! calls {
    ($(
        $(#[doc = $about:literal])*
        #[$how:ident($($name:ident $([$($value:expr),*])?),* $(,)?)]
        fn $function:ident $([$($own:ident: $own_type:ty),*])? ($($parameter:ident: $type:ty),* $(,)?) -> Result
        $body:block
    )*) => {
        $(
            $(#[doc = $about])*
            #[allow(clippy::too_many_arguments)]
            fn $function($($($own: $own_type,)*)? $($parameter: $type),*) -> Result $body

            $crate::declare::export!($how $function ($($parameter: $type),*) $($name [$($($value),*)?])*);
        )*

        pub const CALLS: &[$crate::declare::Call] = &[$($($crate::declare::export!(@call $how $name),)*)*];
    };
}

/// Exports calls that are not implemented. Each says so, whatever its arguments.
macro_rules! refused {
    ($($how:ident: $($name:ident)*;)*) => {
        $($crate::declare::export!($how refuse () $($name [])*);)*

        fn refuse() -> $crate::status::Result {
            Err($crate::status::unsupported("this call"))
        }

        pub const CALLS: &[$crate::declare::Call] = &[$($($crate::declare::export!(@call $how $name),)*)*];
    };
}

/// Defines the C functions over one of Rust's.
macro_rules! export {
    (export $function:ident $parameters:tt $($name:ident $values:tt)*) => {
        $($crate::declare::export!(@symbol stringify!($name), i32, S32, $function $values $parameters);)*
    };
    (export_with_64 $function:ident $parameters:tt $($name:ident $values:tt)*) => {
        $crate::declare::export!(export $function $parameters $($name $values)*);
        $($crate::declare::export!(@symbol concat!(stringify!($name), "_64"), i64, U64, $function $values $parameters);)*
    };
    (@symbol $symbol:expr, $int:ty, $int_type:ident, $function:ident [$($value:expr),*] ($($parameter:ident: $type:ty),*)) => {
        #[allow(dead_code, clippy::useless_conversion)]
        const _: () = {
            type Int = $int;
            const INT: $crate::ptx::Type = $crate::ptx::Type::$int_type;

            #[unsafe(export_name = $symbol)]
            extern "C" fn exported($($parameter: $type),*) -> $crate::status::Status {
                $crate::declare::run($symbol, &|| $function($($value,)* $($parameter.into()),*))
            }
        };
    };
    (@call export $name:ident) => {
        $crate::declare::Call { name: stringify!($name), has_64: false }
    };
    (@call export_with_64 $name:ident) => {
        $crate::declare::Call { name: stringify!($name), has_64: true }
    };
}

pub(crate) use {calls, export, refused};

/// Runs the body of an exported function, and tells the user once why it failed.
pub fn run(symbol: &str, body: &dyn Fn() -> Result) -> Status {
    let outcome = catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|_| Err(Error::new(Status::InternalError, "this is a bug in ptxvk")));
    match outcome {
        Ok(()) => Status::Success,
        Err(error) => {
            client::say_once(format_args!("{symbol}: {}", error.message));
            error.status
        }
    }
}
