//! Modules.

use abi::module::{JitOption, LoadingMode};
use cuda::modules::function::Function;
use cuda::modules::image::Text;
use cuda::modules::module::{Global, Module};
use cuda::modules::source::Source;

use crate::jit::{self, Options};
use crate::prelude::*;

calls!(
    #[call(since = 2000)]
    fn cuModuleLoad(call: Call, module: Out<Handle>, path: In<u8>) -> Result {
        load(call, module, Options::default(), || jit::texts_in(call, path))
    }

    #[call(since = 2000)]
    fn cuModuleLoadData(call: Call, module: Out<Handle>, image: In<u8>) -> Result {
        load(call, module, Options::default(), || jit::texts_at(call, image))
    }

    #[call(since = 2000)]
    fn cuModuleLoadFatBinary(call: Call, module: Out<Handle>, image: In<u8>) -> Result {
        cuModuleLoadData(call, module, image)
    }

    #[call(since = 2010)]
    fn cuModuleLoadDataEx(
        call: Call,
        module: Out<Handle>,
        image: In<u8>,
        count: u32,
        keys: In<Raw<JitOption>>,
        values: Out<usize>,
    ) -> Result {
        load(call, module, Options::read(count, keys, values)?, || jit::texts_at(call, image))
    }

    #[call(since = 2000)]
    fn cuModuleUnload(_: Call, module: Handle) -> Result {
        Module::unload(module)
    }

    #[call(since = 2000)]
    fn cuModuleGetFunction(_: Call, function: Out<Handle>, module: Handle, name: In<u8>) -> Result {
        function.fill(|| Ok(Function::get(&Module::find(module)?, &name.text()?)?.handle()))
    }

    #[call(since = 12040)]
    fn cuModuleGetFunctionCount(_: Call, count: Out<u32>, module: Handle) -> Result {
        count.fill(|| Ok(Module::find(module)?.source().kernel_names()?.len() as u32))
    }

    #[call(since = 12040)]
    fn cuModuleEnumerateFunctions(_: Call, functions: Out<Handle>, room: u32, module: Handle) -> Result {
        let module = Module::find(module)?;
        for (index, name) in module.source().kernel_names()?.iter().take(room as usize).enumerate() {
            functions.set_at(index, Function::get(&module, name)?.handle())?;
        }
        Ok(())
    }

    #[call(since = 3020)]
    fn cuModuleGetGlobal_v2(
        _: Call,
        pointer: Out<u64>,
        bytes: Out<u64>,
        module: Handle,
        name: In<u8>,
    ) -> Result {
        give_global(Module::find(module)?.global(&name.text()?)?, pointer, bytes)
    }

    /// A kernel is translated when it is first launched.
    #[call(since = 11070)]
    fn cuModuleGetLoadingMode(_: Call, mode: Out<LoadingMode>) -> Result {
        Ok(mode.set(LoadingMode::Lazy)?)
    }
);

fn load(
    call: Call,
    module: Out<Handle>,
    options: Options,
    texts: impl FnOnce() -> Result<Vec<Text>>,
) -> Result {
    let context = call.context()?;
    let load = || Module::load(&context, Source::parse(texts()?, call.driver().settings())?);
    module.fill(|| Ok(options.report(load)?.handle()))
}

/// The caller may decline either result, but not both.
pub fn give_global(global: Global, pointer: Out<u64>, bytes: Out<u64>) -> Result {
    require(!pointer.is_null() || !bytes.is_null(), "there is no place for either result")?;
    pointer.offer(global.pointer);
    bytes.offer(global.bytes);
    Ok(())
}
