//! The heap, the stack, the log and managed variables, on the interpreter and on Vulkan.

use std::sync::{Arc, LazyLock};

use ptxvk_device::{Device, KernelOptions, MemoryKind, Settings, Shape};
use ptxvk_translator::fault::FaultKind;
use ptxvk_translator::{heap, printing};

use crate::{fault, launch, load, read, word};

const MALLOC: &str = ".extern .func (.param .b64 pointer) malloc(.param .b64 bytes);";
const FREE: &str = ".extern .func free(.param .b64 pointer);";
/// Stores at `%a` a block of `%b` bytes, whose last word it has written.
const ALLOCATE: &str = "call (%d), malloc, (%b); st.u64 [%a], %d;
    setp.ne.u64 %p, %d, 0; add.u64 %d, %d, %b; @%p st.u32 [%d+-4], 7;";

static DEVICES: LazyLock<[Arc<dyn Device>; 2]> = LazyLock::new(|| {
    [Some("reference"), None].map(|selector| ptxvk_device::open(selector, &Settings::default()).unwrap())
});

fn devices() -> impl Iterator<Item = &'static dyn Device> {
    DEVICES.iter().map(|device| &**device)
}

fn with_heap(device: &dyn Device, limit: u64) -> KernelOptions {
    let heap = device.allocate(heap::allocation_bytes(limit).unwrap(), MemoryKind::Device).unwrap();
    KernelOptions { heap: Some(heap), ..KernelOptions::default() }
}

#[test]
fn a_heap_has_the_size_that_was_asked_for() {
    for device in devices() {
        let stream = device.stream().unwrap();
        let out = word(device);
        let module = load(device, MALLOC, ALLOCATE);
        for (options, sizes, fit) in [
            (KernelOptions::default(), [9 << 20, 16, 7 << 20], [false, true, true]),
            (with_heap(device, 32 << 20), [16, 24 << 20, 9 << 20], [true, true, false]),
            (with_heap(device, 4 << 10), [8 << 10, 3 << 10, 3 << 10], [false, true, false]),
            (with_heap(device, 0), [4, 4, u64::MAX], [false; 3]),
        ] {
            let allocate = module.kernel("k", &options).unwrap();
            let succeeds = |bytes| {
                launch(&*stream, &allocate, [out.pointer(), bytes]);
                read(&*stream, &out).unwrap() != 0
            };
            assert_eq!(sizes.map(succeeds), fit, "{sizes:?} on {}", device.facts().identity.name);
        }
    }
}

#[test]
fn modules_share_a_heap() {
    for device in devices() {
        let stream = device.stream().unwrap();
        let out = word(device);
        let options = with_heap(device, 64 << 10);
        let [first, second] = [(); 2].map(|()| load(device, MALLOC, ALLOCATE).kernel("k", &options).unwrap());
        let free = load(device, FREE, "call free, (%a);").kernel("k", &options).unwrap();
        let allocate = |kernel| {
            launch(&*stream, kernel, [out.pointer(), 40 << 10]);
            read(&*stream, &out).unwrap()
        };
        let block = allocate(&first);
        assert_ne!(block, 0);
        assert_eq!(allocate(&second), 0);
        launch(&*stream, &free, [block, 0]);
        let block = allocate(&second);
        assert_ne!(block, 0);

        launch(&*stream, &free, [block, 0]);
        stream.wait().unwrap();
        for stray in [block, block + 8, out.pointer()] {
            launch(&*stream, &free, [stray, 0]);
            assert_eq!(fault(stream.wait()), FaultKind::BadFree);
        }
    }
}

#[test]
fn a_stack_has_the_size_that_was_asked_for() {
    const DEPTH: u64 = 5000;
    let triangle = ".func (.reg .b64 %sum) triangle(.reg .b64 %n) {
        .reg .pred %done; .reg .b64 %less;
        mov.u64 %sum, 0; setp.eq.u64 %done, %n, 0; @%done ret;
        sub.u64 %less, %n, 1; call (%sum), triangle, (%less); add.u64 %sum, %sum, %n; ret;
    }";
    for device in devices() {
        let stream = device.stream().unwrap();
        let out = word(device);
        let module = load(device, triangle, "call (%d), triangle, (%b); st.u64 [%a], %d;");
        let sum = |stack_bytes| {
            let kernel =
                module.kernel("k", &KernelOptions { stack_bytes, ..KernelOptions::default() }).unwrap();
            launch(&*stream, &kernel, [out.pointer(), DEPTH]);
            read(&*stream, &out)
        };
        assert_eq!(fault(sum(None)), FaultKind::StackOverflow);
        assert_eq!(sum(Some(128 << 10)).unwrap(), DEPTH * (DEPTH + 1) / 2);
    }
}

#[test]
fn a_larger_log_drops_nothing() {
    const LINE_BYTES: usize = 1000;
    let threads = printing::LOG_WORDS / LINE_BYTES + 100;
    let line = ["120"; LINE_BYTES].join(", ");
    let declarations = format!(
        ".extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 arguments);
        .global .u8 line[{}] = {{{line}}};",
        LINE_BYTES + 1
    );
    // The interpreter has no log.
    let device = &*DEVICES[1];
    let stream = device.stream().unwrap();
    let module = load(device, &declarations, "cvta.global.u64 %d, line; call (%r), vprintf, (%d, 0);");
    let print = |printf_bytes| {
        let kernel = module.kernel("k", &KernelOptions { printf_bytes, ..KernelOptions::default() }).unwrap();
        stream.launch(&kernel, Shape::linear(threads as u32, 1), &[0; 16]).unwrap();
        stream.wait().unwrap();
        stream.take_printed()
    };
    assert!(print(None).dropped_calls >= 100);
    let printed = print(Some(5 << 20));
    assert_eq!(printed.dropped_calls, 0);
    assert_eq!(printed.bytes.len(), threads * LINE_BYTES);
}

#[test]
fn the_host_uses_a_managed_variable_in_place_where_the_device_is_unified() {
    let declarations = ".global .attribute(.managed) .align 1024 .u64 counter = 40; .global .u64 its_address = generic(counter);";
    for device in devices() {
        let stream = device.stream().unwrap();
        let module = load(device, declarations, "ld.global.u64 %d, [its_address]; red.add.u64 [%d], %a;");
        let counter = module.variable("counter").unwrap();
        assert!(counter.pointer().is_multiple_of(1024));
        let in_place = device.facts().is_unified.then(|| counter.host_pointer().unwrap().cast::<u64>());
        match in_place {
            // SAFETY: the variable is mapped and aligned, and no kernel is running.
            Some(place) => unsafe {
                assert_eq!(place.addr() as u64, counter.pointer());
                assert_eq!(place.replace(41), 40);
            },
            None => stream.write(&counter, &[41]).unwrap(),
        }
        launch(&*stream, &module.kernel("k", &KernelOptions::default()).unwrap(), [1, 0]);
        assert_eq!(read(&*stream, &counter).unwrap(), 42);
    }
}

#[test]
fn a_kernel_says_which_limits_concern_it() {
    let text = format!(
        ".version 8.3\n.target sm_80\n.address_size 64\n{FREE}
        .extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 arguments);
        .func again() {{ call again; }}
        .func release() {{ call free, (0); }}
        .entry plain() {{ ret; }}
        .entry frees() {{ call release; }}
        .entry prints() {{ .reg .b32 %r; call (%r), vprintf, (0, 0); }}
        .entry recurses() {{ call again; }}
        .entry allocates() {{ .reg .b64 %d; alloca.u64 %d, 8; }}"
    );
    let module = ptxvk_translator::Module::parse("k.ptx", &text).unwrap();
    let those = |test: fn(ptxvk_translator::Uses) -> bool| -> Vec<_> {
        module.kernel_names().filter(|name| test(module.uses(name).unwrap())).collect()
    };
    assert_eq!(those(|uses| uses.heap), ["frees"]);
    assert_eq!(those(|uses| uses.printf), ["prints"]);
    assert_eq!(those(|uses| uses.stack), ["recurses", "allocates"]);
}
