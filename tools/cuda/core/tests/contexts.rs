//! How contexts begin and end, and which is current.

use abi::context::ContextFlags;
use abi::{Handle, Status};
use ptxvk_cuda_core::context::Context;
use ptxvk_cuda_core::event::Event;
use ptxvk_cuda_core::handles::Object;
use ptxvk_cuda_core::lifecycle::{self, PrimaryStatus};
use ptxvk_cuda_core::modules::function::Function;
use ptxvk_cuda_core::modules::module::Module;
use ptxvk_cuda_core::stream::Stream;
use ptxvk_cuda_core::submit::submit;
use ptxvk_cuda_core::threads::current_context;

use crate::support::{ADD_ONE, Fixture, status};

#[test]
fn a_thread_has_a_stack_of_contexts() {
    let cuda = Fixture::new();
    let first = cuda.context.handle();
    let second = cuda.context_on(0).handle();
    lifecycle::push(first).unwrap();
    lifecycle::set_current(second).unwrap();
    assert_eq!(lifecycle::pop().unwrap(), second);
    lifecycle::set_current(Handle::NULL).unwrap();
    assert_eq!(current_context(), first);
    assert_eq!(std::thread::spawn(|| status(Context::current())).join().unwrap(), Status::INVALID_CONTEXT);
    lifecycle::destroy(first).unwrap();
    assert_eq!(status(lifecycle::pop()), Status::INVALID_CONTEXT);
    assert_eq!(status(lifecycle::push(first)), Status::INVALID_CONTEXT);
    assert_eq!(status(lifecycle::destroy(first)), Status::INVALID_CONTEXT);
    assert_eq!(status(lifecycle::destroy(Handle::NULL)), Status::INVALID_VALUE);
}

#[test]
fn a_context_that_another_thread_destroys_stays_current() {
    let cuda = Fixture::new();
    let handle = cuda.context.handle();
    std::thread::spawn(move || lifecycle::destroy(handle).unwrap()).join().unwrap();
    assert_eq!(current_context(), handle);
    assert_eq!(status(Context::current()), Status::CONTEXT_IS_DESTROYED);
}

#[test]
fn all_that_a_context_owns_ends_with_it() {
    let cuda = Fixture::new();
    let function = cuda.function(ADD_ONE, "add_one");
    let (stream, event) = (cuda.stream(), cuda.event());
    submit(&stream, cuda.launch(&function, &[cuda.word()])).unwrap();
    lifecycle::destroy(cuda.context.handle()).unwrap();
    assert_eq!(status(Stream::find(stream.handle())), Status::INVALID_HANDLE);
    assert_eq!(status(Event::find(event.handle())), Status::INVALID_HANDLE);
    assert_eq!(status(Module::find(function.module().handle())), Status::INVALID_HANDLE);
    assert_eq!(status(Function::find(function.handle())), Status::INVALID_HANDLE);
    let context = std::sync::Arc::downgrade(&cuda.context);
    drop((cuda, function, stream, event));
    assert_eq!(context.strong_count(), 0);
}

#[test]
fn a_handle_of_another_kind_is_refused() {
    let cuda = Fixture::new();
    let stream = cuda.stream().handle();
    assert_eq!(status(Event::remove(stream)), Status::INVALID_HANDLE);
    assert_eq!(status(lifecycle::set_current(stream)), Status::INVALID_CONTEXT);
    Stream::find(stream).unwrap();
}

#[test]
fn the_primary_context_lives_while_it_is_retained() {
    let cuda = Fixture::new();
    let device = &cuda.driver.devices()[0];
    let retain = || lifecycle::retain_primary(&cuda.driver, device).unwrap();
    assert_eq!(status(lifecycle::release_primary(device)), Status::INVALID_CONTEXT);
    let first = retain();
    assert_eq!(current_context(), cuda.context.handle());
    assert_eq!(retain().id(), first.id());
    assert_eq!(status(lifecycle::destroy(first.handle())), Status::INVALID_CONTEXT);
    lifecycle::set_current(first.handle()).unwrap();
    lifecycle::release_primary(device).unwrap();
    assert!(lifecycle::primary_status(device).is_active);
    lifecycle::release_primary(device).unwrap();
    assert!(!lifecycle::primary_status(device).is_active);
    assert_eq!(status(Context::current()), Status::CONTEXT_IS_DESTROYED);
    let second = retain();
    assert!(second.handle() == first.handle() && second.id() != first.id());
    Context::current().unwrap();
}

#[test]
fn a_reset_empties_the_primary_context_and_does_not_release_it() {
    let cuda = Fixture::new();
    let device = &cuda.driver.devices()[0];
    let flags = ContextFlags::SCHEDULE_YIELD;
    lifecycle::set_primary_flags(device, flags).unwrap();
    assert_eq!(lifecycle::primary_status(device), PrimaryStatus { flags, is_active: false });
    let context = lifecycle::retain_primary(&cuda.driver, device).unwrap();
    assert_eq!(context.flags(), flags);
    let event = Event::create(&context, Default::default()).unwrap();
    lifecycle::reset_primary(device).unwrap();
    assert_eq!(status(Event::find(event.handle())), Status::INVALID_HANDLE);
    assert_eq!(
        lifecycle::primary_status(device),
        PrimaryStatus { flags: ContextFlags::empty(), is_active: false }
    );
    lifecycle::release_primary(device).unwrap();
    assert_eq!(status(lifecycle::release_primary(device)), Status::INVALID_CONTEXT);
}

#[test]
fn flags_are_checked() {
    let cuda = Fixture::new();
    let device = &cuda.driver.devices()[0];
    for flags in
        [ContextFlags::SCHEDULE_SPIN | ContextFlags::SCHEDULE_YIELD, ContextFlags::from_bits_retain(0x100)]
    {
        assert_eq!(status(lifecycle::create(&cuda.driver, device, flags)), Status::INVALID_VALUE);
        assert_eq!(status(lifecycle::set_primary_flags(device, flags)), Status::INVALID_VALUE);
        assert_eq!(status(cuda.context.set_flags(flags)), Status::INVALID_VALUE);
    }
}

#[test]
fn the_last_to_detach_destroys_the_context() {
    let cuda = Fixture::new();
    let handle = cuda.context_on(0).handle();
    assert_eq!(status(lifecycle::detach(cuda.context.handle())), Status::INVALID_CONTEXT);
    assert_eq!(lifecycle::attach().unwrap(), handle);
    lifecycle::detach(handle).unwrap();
    assert_eq!(Context::current().unwrap().handle(), handle);
    lifecycle::detach(handle).unwrap();
    assert_eq!(status(Context::find(handle)), Status::INVALID_CONTEXT);
    assert_eq!(current_context(), cuda.context.handle());
}
