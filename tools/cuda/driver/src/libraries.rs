//! Libraries and their kernels.

use std::borrow::Cow;
use std::ffi::c_char;
use std::sync::Arc;

use abi::context::CachePreference;
use abi::launch::FunctionAttribute;
use abi::module::{JitOption, LibraryOption};
use cuda::lifecycle;
use cuda::modules::library::{Kernel, Library};
use cuda::modules::source::Source;

use crate::functions::give_parameter;
use crate::jit::{self, Options};
use crate::modules::give_global;
use crate::prelude::*;

calls!(
    #[call(since = 12000)]
    fn cuLibraryLoadData(
        call: Call,
        library: Out<Handle>,
        image: In<u8>,
        jit_keys: In<Raw<JitOption>>,
        jit_values: Out<usize>,
        jit_count: u32,
        keys: In<Raw<LibraryOption>>,
        values: In<usize>,
        count: u32,
    ) -> Result {
        let is_preserved = is_preserved(keys, values, count)?;
        load(library, Options::read(jit_count, jit_keys, jit_values)?, || parse(call, image, is_preserved))
    }

    #[call(since = 12000)]
    fn cuLibraryLoadFromFile(
        call: Call,
        library: Out<Handle>,
        path: In<u8>,
        jit_keys: In<Raw<JitOption>>,
        jit_values: Out<usize>,
        jit_count: u32,
        keys: In<Raw<LibraryOption>>,
        values: In<usize>,
        count: u32,
    ) -> Result {
        is_preserved(keys, values, count)?;
        let parse = || Source::parse(jit::texts_in(call, path)?, call.driver().settings());
        load(library, Options::read(jit_count, jit_keys, jit_values)?, parse)
    }

    #[call(since = 12000)]
    fn cuLibraryUnload(_: Call, library: Handle) -> Result {
        Library::unload(library)
    }

    #[call(since = 12000)]
    fn cuLibraryGetKernel(_: Call, kernel: Out<Handle>, library: Handle, name: In<u8>) -> Result {
        kernel.fill(|| Ok(Library::find(library)?.kernel(&name.text()?)?.handle()))
    }

    #[call(since = 12040)]
    fn cuLibraryGetKernelCount(_: Call, count: Out<u32>, library: Handle) -> Result {
        count.fill(|| Ok(Library::find(library)?.source().kernel_names()?.len() as u32))
    }

    #[call(since = 12040)]
    fn cuLibraryEnumerateKernels(_: Call, kernels: Out<Handle>, room: u32, library: Handle) -> Result {
        let library = Library::find(library)?;
        for (index, name) in library.source().kernel_names()?.iter().take(room as usize).enumerate() {
            kernels.set_at(index, library.kernel(name)?.handle())?;
        }
        Ok(())
    }

    #[call(since = 12000)]
    fn cuLibraryGetModule(call: Call, module: Out<Handle>, library: Handle) -> Result {
        module.fill(|| Ok(Library::find(library)?.module(&call.context()?)?.handle()))
    }

    #[call(since = 12000)]
    fn cuLibraryGetGlobal(
        call: Call,
        pointer: Out<u64>,
        bytes: Out<u64>,
        library: Handle,
        name: In<u8>,
    ) -> Result {
        give_global(Library::find(library)?.module(&call.context()?)?.global(&name.text()?)?, pointer, bytes)
    }

    #[call(since = 12000)]
    fn cuLibraryGetManaged(
        call: Call,
        pointer: Out<u64>,
        bytes: Out<u64>,
        library: Handle,
        name: In<u8>,
    ) -> Result {
        give_global(Library::find(library)?.module(&call.context()?)?.managed(&name.text()?)?, pointer, bytes)
    }

    #[call(since = 12000)]
    fn cuKernelGetFunction(call: Call, function: Out<Handle>, kernel: Handle) -> Result {
        function.fill(|| Ok(Kernel::find(kernel)?.function(&call.context()?)?.handle()))
    }

    #[call(since = 12050)]
    fn cuKernelGetLibrary(_: Call, library: Out<Handle>, kernel: Handle) -> Result {
        library.fill(|| Ok(Kernel::find(kernel)?.library().handle()))
    }

    #[call(since = 12030)]
    fn cuKernelGetName(_: Call, name: Out<*const c_char>, kernel: Handle) -> Result {
        require(!kernel.is_null(), "the kernel is null")?;
        name.fill(|| Ok(Kernel::find(kernel)?.c_name().as_ptr()))
    }

    #[call(since = 12040)]
    fn cuKernelGetParamInfo(
        _: Call,
        kernel: Handle,
        index: usize,
        offset: Out<usize>,
        size: Out<usize>,
    ) -> Result {
        give_parameter(Kernel::find(kernel)?.parameters(), index, offset, size)
    }

    #[call(since = 12000)]
    fn cuKernelGetAttribute(
        call: Call,
        value: Out<i32>,
        attribute: Raw<FunctionAttribute>,
        kernel: Handle,
        device: i32,
    ) -> Result {
        let kernel = Kernel::find(kernel)?;
        lifecycle::with_context_on(call.driver(), call.device(device)?, |context| {
            Ok(value.set(kernel.attribute(context, attribute.known()?)?)?)
        })
    }

    #[call(since = 12000)]
    fn cuKernelSetAttribute(
        call: Call,
        attribute: Raw<FunctionAttribute>,
        value: i32,
        kernel: Handle,
        device: i32,
    ) -> Result {
        let kernel = Kernel::find(kernel)?;
        lifecycle::with_context_on(call.driver(), call.device(device)?, |context| {
            kernel.set_attribute(context, attribute.known()?, value)
        })
    }

    /// A wish, which CUDA lets a driver ignore.
    #[call(since = 12000)]
    fn cuKernelSetCacheConfig(
        call: Call,
        kernel: Handle,
        preference: Raw<CachePreference>,
        device: i32,
    ) -> Result {
        Kernel::find(kernel)?;
        call.device(device)?;
        preference.known()?;
        Ok(())
    }
);

/// Whether the program has promised to keep the image. The other option changes nothing here.
fn is_preserved(keys: In<Raw<LibraryOption>>, values: In<usize>, count: u32) -> Result<bool> {
    let mut is_preserved = false;
    for (index, key) in keys.to_vec(count as usize)?.into_iter().enumerate() {
        is_preserved |= key.known()? == LibraryOption::BinaryIsPreserved
            && values.at(index).is_ok_and(|value| value != 0);
    }
    Ok(is_preserved)
}

/// Text is checked whole. A fat binary is a compiler's work and may hold thousands of kernels, so those wait.
fn parse(call: Call, image: In<u8>, is_preserved: bool) -> Result<Arc<Source>> {
    let settings = call.driver().settings();
    let Some(bytes) = jit::fat_binary_at(image)? else {
        return Source::parse(jit::texts_at(call, image)?, settings);
    };
    Source::parse_lazily(
        if is_preserved { Cow::Borrowed(bytes) } else { Cow::Owned(bytes.to_vec()) },
        settings,
    )
}

fn load(library: Out<Handle>, options: Options, parse: impl FnOnce() -> Result<Arc<Source>>) -> Result {
    library.fill(|| Ok(Library::load(options.report(parse)?).handle()))
}
