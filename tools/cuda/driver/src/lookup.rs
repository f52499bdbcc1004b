//! Finding a call by its plain name and a version of CUDA.

use std::ffi::c_char;

use abi::lookup::{LookupFlags, LookupResult};

use crate::call::EarlyCall;
use crate::declare::Symbol;
use crate::groups::{IMPLEMENTED, REFUSED};
use crate::prelude::*;

calls!(
    /// A call that is absent is no error here.
    #[call(since = 12000)]
    fn cuGetProcAddress_v2(
        _: EarlyCall,
        name: In<u8>,
        address: Out<*const ()>,
        version: i32,
        flags: LookupFlags,
        result: Out<LookupResult>,
    ) -> Result {
        result.offer(find(&name.text()?, address, version, flags)?);
        Ok(())
    }

    #[call(since = 11030)]
    fn cuGetProcAddress(
        _: EarlyCall,
        name: In<u8>,
        address: Out<*const ()>,
        version: i32,
        flags: LookupFlags,
    ) -> Result {
        let name = name.text()?;
        match find(&name, address, version, flags)? {
            LookupResult::Found => Ok(()),
            _ => Err(Error::quiet(Status::NOT_FOUND, format_args!("version {version} has no `{name}`"))),
        }
    }
);

fn find(name: &str, address: Out<*const ()>, version: i32, flags: LookupFlags) -> Result<LookupResult> {
    address.set(std::ptr::null())?;
    require(flags.known()? != LookupFlags::all(), "the flags ask for both kinds of default stream")?;
    if version > abi::VERSION {
        let why = format!("version {version} is later than the driver's, {}", abi::VERSION);
        return Err(Error::quiet(Status::INVALID_VALUE, why));
    }
    let files = IMPLEMENTED.iter().flat_map(|group| group.files).chain(REFUSED).chain([&CALLS]);
    let versions: Vec<&Symbol> =
        files.copied().flatten().filter(|symbol| plain_name(symbol) == name).collect();
    let latest = versions.iter().filter(|symbol| symbol.since <= version).max_by_key(|symbol| symbol.since);
    let Some(symbol) = latest else {
        return Ok(if versions.is_empty() {
            LookupResult::SymbolNotFound
        } else {
            LookupResult::VersionNotSufficient
        });
    };
    let twin = symbol.per_thread.filter(|_| flags.contains(LookupFlags::PER_THREAD_STREAM));
    address.set(twin.map_or(symbol.address, |twin| twin.address))?;
    Ok(LookupResult::Found)
}

/// Without the `_v2` or the like.
fn plain_name(symbol: &Symbol) -> &'static str {
    symbol.name.split_once('_').map_or(symbol.name, |(plain, _)| plain)
}

/// Tells this library from NVIDIA's.
#[unsafe(no_mangle)]
extern "C" fn ptxvk_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
