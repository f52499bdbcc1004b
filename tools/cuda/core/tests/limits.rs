//! A context's limits. That of the stack is tested from C, since the interpreter has no use for it.

use std::sync::Arc;

use abi::Status;
use abi::context::Limit;
use ptxvk_cuda_core::modules::function::Function;
use ptxvk_cuda_core::submit::{submit, synchronize_context};

use crate::printing::SAY;
use crate::support::{ADD_ONE, Fixture, status};

/// Adds one to a word if `malloc` gives so many bytes.
const ALLOCATE: &str = "
    .extern .func (.param .b64 block) malloc(.param .b64 bytes);
    .visible .entry allocate(.param .u64 word, .param .u64 bytes) {
        .reg .b64 %word, %bytes, %block;
        .reg .pred %got;
        ld.param.u64 %word, [word];
        ld.param.u64 %bytes, [bytes];
        call (%block), malloc, (%bytes);
        setp.ne.u64 %got, %block, 0;
        @%got red.global.add.u32 [%word], 1;
    }";

fn run(cuda: &Fixture, function: &Arc<Function>, arguments: &[u64]) -> Status {
    submit(&cuda.legacy_stream(), cuda.launch(function, arguments)).unwrap();
    status(synchronize_context(&cuda.context))
}

#[test]
fn all_modules_share_a_heap_whose_limit_is_fixed_by_its_first_use() {
    let cuda = Fixture::new();
    let limits = cuda.context.limits();
    let [first, second] = [(); 2].map(|()| cuda.function(ALLOCATE, "allocate"));
    let word = cuda.word();
    run(&cuda, &cuda.function(ADD_ONE, "add_one"), &[word]);
    limits.set(Limit::MallocHeapSize, 16 << 20).unwrap();
    run(&cuda, &first, &[word, 10 << 20]);
    assert_eq!(cuda.word_at(word), 2);
    run(&cuda, &second, &[word, 10 << 20]);
    assert_eq!(cuda.word_at(word), 2);
    assert_eq!(status(limits.set(Limit::MallocHeapSize, 32 << 20)), Status::INVALID_VALUE);
    assert_eq!(limits.get(Limit::MallocHeapSize).unwrap(), 16 << 20);
}

#[test]
fn the_printf_limit_is_fixed_by_its_first_use() {
    let cuda = Fixture::new();
    let say = cuda.function(SAY, "say");
    cuda.context.limits().set(Limit::PrintfFifoSize, 8 << 20).unwrap();
    run(&cuda, &say, &[1]);
    assert_eq!(cuda.take_printed(), "1 ");
    assert_eq!(status(cuda.context.limits().set(Limit::PrintfFifoSize, 9 << 20)), Status::INVALID_VALUE);
}

#[test]
fn what_cannot_be_had_is_refused_or_clamped() {
    let cuda = Fixture::new();
    let limits = cuda.context.limits();
    assert_eq!(status(limits.set(Limit::StackSize, 1 << 20)), Status::INVALID_VALUE);
    assert_eq!(status(limits.set(Limit::MallocHeapSize, 1 << 50)), Status::OUT_OF_MEMORY);
    assert_eq!(status(limits.set(Limit::SharedMemorySize, 1)), Status::UNSUPPORTED_LIMIT);
    limits.set(Limit::MaxL2FetchGranularity, 1000).unwrap();
    assert_eq!(limits.get(Limit::MaxL2FetchGranularity).unwrap(), 128);
}
