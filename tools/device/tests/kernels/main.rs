//! Kernels through the device interface.

mod interpreter;
mod limits;

use std::sync::Arc;

use ptxvk_device::{Device, Error, Kernel, KernelOptions, Memory, MemoryKind, Module, Result, Shape, Stream};
use ptxvk_translator::fault::FaultKind;

/// A module whose kernel `k` has its two arguments in `%a` and `%b`.
fn load(device: &dyn Device, declarations: &str, body: &str) -> Arc<dyn Module> {
    let text = format!(
        ".version 8.3\n.target sm_80\n.address_size 64\n{declarations}
        .visible .entry k(.param .u64 a, .param .u64 b) {{
            .reg .pred %p; .reg .b32 %r; .reg .b64 %a, %b, %d;
            ld.param.u64 %a, [a]; ld.param.u64 %b, [b];
            {body}
        }}"
    );
    device.load(Arc::new(ptxvk_translator::Module::parse("k.ptx", &text).unwrap())).unwrap()
}

fn kernel(device: &dyn Device, body: &str) -> Arc<dyn Kernel> {
    load(device, "", body).kernel("k", &KernelOptions::default()).unwrap()
}

/// Queues one thread.
fn launch(stream: &dyn Stream, kernel: &Arc<dyn Kernel>, arguments: [u64; 2]) {
    stream.launch(kernel, Shape::linear(1, 1), arguments.map(u64::to_le_bytes).as_flattened()).unwrap();
}

/// Eight bytes.
fn word(device: &dyn Device) -> Memory {
    device.allocate(8, MemoryKind::Device).unwrap()
}

fn read(stream: &dyn Stream, word: &Memory) -> Result<u64> {
    let mut bytes = [0; 8];
    stream.read(word, &mut bytes).map(|()| u64::from_le_bytes(bytes))
}

#[track_caller]
fn fault<T>(outcome: Result<T>) -> FaultKind {
    match outcome {
        Err(Error::Fault { kind, .. }) => kind,
        Err(other) => panic!("{other}"),
        Ok(_) => panic!("there was no fault"),
    }
}
