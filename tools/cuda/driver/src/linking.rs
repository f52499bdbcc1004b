//! Linking.

use std::sync::Arc;
use std::time::Instant;

use abi::module::{InputType, JitOption};
use cuda::handles;
use cuda::modules::image::{self, Text};
use cuda::modules::link::Link;
use parking_lot::Mutex;

use crate::jit::{self, Options, Report};
use crate::prelude::*;

/// `CUlinkState`. The API has its options outlive it.
struct LinkState {
    link: Link,
    options: Options,
    /// The log and the time add up over its calls.
    report: Mutex<Report>,
}

impl LinkState {
    fn step<T>(&self, step: impl FnOnce() -> Result<T>) -> Result<T> {
        let began = Instant::now();
        let outcome = step();
        let mut report = self.report.lock();
        report.add(began, &outcome);
        self.options.write(&report);
        outcome
    }
}

impl Object for LinkState {
    const NAME: &str = "link";
}

calls!(
    #[call(since = 6050)]
    fn cuLinkCreate_v2(
        call: Call,
        count: u32,
        keys: In<Raw<JitOption>>,
        values: Out<usize>,
        link: Out<Handle>,
    ) -> Result {
        let context = call.context()?;
        let state = LinkState {
            link: Link::default(),
            options: Options::read(count, keys, values)?,
            report: Mutex::default(),
        };
        link.fill(|| {
            let handle = handles::fresh();
            handles::insert(handle, context.handle(), Arc::new(state));
            Ok(handle)
        })
    }

    #[call(since = 5050)]
    fn cuLinkCreate(
        call: Call,
        count: u32,
        keys: In<Raw<JitOption>>,
        values: Out<usize>,
        link: Out<Handle>,
    ) -> Result {
        cuLinkCreate_v2(call, count, keys, values, link)
    }

    /// Its last arguments are a name, and options that tune machine code.
    #[call(since = 6050)]
    fn cuLinkAddData_v2(
        call: Call,
        link: Handle,
        kind: Raw<InputType>,
        data: In<u8>,
        bytes: usize,
    ) -> Result {
        add(call, link, kind, || {
            image::in_bytes(data.required()?.slice(bytes)?, call.driver().settings().architecture)
        })
    }

    #[call(since = 5050)]
    fn cuLinkAddData(call: Call, link: Handle, kind: Raw<InputType>, data: In<u8>, bytes: usize) -> Result {
        cuLinkAddData_v2(call, link, kind, data, bytes)
    }

    #[call(since = 6050)]
    fn cuLinkAddFile_v2(call: Call, link: Handle, kind: Raw<InputType>, path: In<u8>) -> Result {
        add(call, link, kind, || jit::texts_in(call, path))
    }

    #[call(since = 5050)]
    fn cuLinkAddFile(call: Call, link: Handle, kind: Raw<InputType>, path: In<u8>) -> Result {
        cuLinkAddFile_v2(call, link, kind, path)
    }

    #[call(since = 5050)]
    fn cuLinkComplete(call: Call, link: Handle, image: Out<*const u8>, bytes: Out<usize>) -> Result {
        let state = LinkState::find(link)?;
        image.required()?;
        let linked = state.step(|| state.link.complete(call.driver().settings()))?;
        bytes.offer(linked.len());
        Ok(image.set(linked.as_ptr())?)
    }

    #[call(since = 5050)]
    fn cuLinkDestroy(_: Call, link: Handle) -> Result {
        LinkState::remove(link).map(drop)
    }
);

fn add(call: Call, link: Handle, kind: Raw<InputType>, texts: impl FnOnce() -> Result<Vec<Text>>) -> Result {
    let state = LinkState::find(link)?;
    state.step(|| match kind.known()? {
        // What an earlier link has made passes for a cubin.
        InputType::Cubin | InputType::Ptx | InputType::FatBinary | InputType::Object => {
            state.link.add(texts()?, call.driver().settings())
        }
        InputType::Library => Err(unsupported("linking an archive")),
        InputType::Nvvm => Err(unsupported("linking NVVM IR")),
    })
}
