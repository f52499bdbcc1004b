//! Bound memory and small workgroups, on the default device as the profile `minimal` leaves it.

use std::sync::{Arc, LazyLock};

use ptxvk_runtime::{Argument, Buffer, Device, DeviceOptions, Kernel, Shape};
use ptxvk_translator::description::{Bindings, Description, Pointer, ThreadForm};
use ptxvk_translator::{Module, Options, Target};

use crate::support::both::{DEVICE, FORMS, Trial, kernel};
use crate::support::folder::{Folder, HEADER, STORE};

static MINIMAL: LazyLock<Device> = LazyLock::new(open);

fn open() -> Device {
    let mut options = DeviceOptions::default();
    options.does_without = Target::minimal().lacks;
    Device::open_with(&options).unwrap()
}

fn load(device: &Device, text: &str) -> Kernel {
    let mut options = device.options();
    options.target = options.target.restricted_to(&Target::minimal());
    device.load(Arc::new(Module::parse("k.ptx", text).unwrap()), options).unwrap().kernel("k").unwrap()
}

fn translate(text: &str) -> ptxvk_translator::Kernel {
    let mut options = Options::default();
    options.target = Target::minimal();
    Module::parse("k.ptx", text).unwrap().translate("k", &options).unwrap()
}

fn upload(buffer: Buffer, words: &[u64]) -> Buffer {
    let mut stream = MINIMAL.stream().unwrap();
    stream.write(&buffer, words).unwrap();
    stream.wait().unwrap();
    buffer
}

/// Launches one thread, and gives the first word of `result`.
fn run_alone(kernel: &Kernel, arguments: &[Argument], result: &Buffer) -> u64 {
    let mut stream = MINIMAL.stream().unwrap();
    stream.launch(kernel, Shape::linear(1, 1), arguments).unwrap();
    stream.read(result).unwrap()[0]
}

/// Every thread reads its mirror's word and its neighbour's, a loaded number of times, and keeps a sum in local memory.
pub const EXCHANGES: &str = "
    .shared .align 4 .b32 tile[1024]; .local .align 4 .b32 own[2];
    mov.u32 %r0, %ntid.x; sub.u32 %r1, %r0, %t; mov.u32 %r2, tile;
    mad.lo.u32 %r3, %t, 4, %r2; mad.lo.u32 %r4, %r1, 4, %r2;
    and.b32 %r8, %t, 1; mov.u32 %r9, own; mad.lo.u32 %r9, %r8, 4, %r9; st.local.u32 [%r9], 0;
    mov.u32 %out, %t; ld.global.u32 %r7, [%data+4096]; add.u32 %r7, %r7, 3;
again:
    st.shared.u32 [%r3], %out; bar.sync 0; ld.shared.u32 %r5, [%r4+-4]; bar.sync 0;
    shfl.sync.up.b32 %r6, %r5, 1, 0, -1; mad.lo.u32 %out, %r6, 3, %out;
    ld.local.u32 %r8, [%r9]; add.u32 %r8, %r8, %r5; st.local.u32 [%r9], %r8;
    sub.u32 %r7, %r7, 1; setp.ne.u32 %p0, %r7, 0; @%p0 bra again;
    add.u32 %out, %out, %r8;";

#[test]
fn a_large_block_runs_on_128_invocations_in_every_form() {
    for threads in [1024, 160] {
        let mut trial = Trial::new(&[&kernel("", EXCHANGES)], threads, vec![0; 1025]);
        trial.options.target.invocations = Some(128);
        trial.agreed(&FORMS, &format!("{threads} threads")).unwrap();
    }
}

#[test]
fn a_device_keeps_its_subgroups_under_minimal_but_not_under_portable() {
    let device = Target::profile("rdna3").unwrap();
    assert_eq!(device.restricted_to(&Target::minimal()).subgroup_size, Some(32));
    assert_eq!(device.restricted_to(&Target::portable()).subgroup_size, None);
    assert_eq!(Target::minimal().subgroup_size, None);
}

#[test]
fn a_stored_module_takes_any_block() {
    let text = kernel("", &EXCHANGES.replace("shfl.sync.up.b32 %r6, %r5, 1, 0, -1", "mov.u32 %r6, %r5"));
    let stored = translate(&text);
    assert_eq!((stored.description.format, stored.description.workgroup), (4, Some(128)));
    let kernel = MINIMAL.load_translated(vec![stored]).unwrap().kernel("k").unwrap();
    for threads in [1, 1000] {
        let (data, mut stream) = (MINIMAL.allocate(4 * 1025).unwrap(), MINIMAL.stream().unwrap());
        stream.launch(&kernel, Shape::linear(1, threads), &[(&data).into()]).unwrap();
        let expected = Trial::new(&[&text], threads, vec![0; 1025]).interpret().unwrap().0;
        assert_eq!(stream.read::<u32>(&data).unwrap(), expected);
    }
}

/// Odd threads hash in a long stretch of code and in local memory, between barriers. Threads from 500 on skip the end.
pub fn long_branches() -> String {
    let hash = "mad.lo.u32 %out, %out, 33, %r1; shr.u32 %r2, %out, 7; xor.b32 %out, %out, %r2;".repeat(600);
    let body = format!(
        ".shared .align 4 .b32 tile[1024]; .local .align 4 .b32 own[2];
        mov.u32 %r0, %ntid.x; sub.u32 %r0, %r0, %t; mov.u32 %r5, tile;
        mad.lo.u32 %r3, %t, 4, %r5; mad.lo.u32 %r4, %r0, 4, %r5;
        bfe.u32 %r8, %t, 1, 1; mov.u32 %r9, own; mad.lo.u32 %r9, %r8, 4, %r9; st.local.u32 [%r9], %t;
        mov.u32 %out, %t; mov.u32 %r7, 0; and.b32 %r8, %t, 1; setp.eq.u32 %p1, %r8, 0;
    again:
        add.u32 %r7, %r7, 1;
        @%p1 bra joined;
        ld.local.u32 %r1, [%r9]; {hash} st.local.u32 [%r9], %out;
    joined:
        st.shared.u32 [%r3], %out; bar.sync 0; ld.shared.u32 %r1, [%r4+-4]; bar.sync 0;
        add.u32 %out, %out, %r1;
        setp.lt.u32 %p0, %r7, 3; @%p0 bra again;
        st.global.u32 [%own], %out; setp.ge.u32 %p2, %t, 500; @%p2 ret;
        {hash}"
    );
    kernel("", &body)
}

#[test]
fn long_branches_are_not_copied_for_each_thread_of_an_invocation() {
    let module = Module::parse("k.ptx", &long_branches()).unwrap();
    for form in [ThreadForm::Direct, ThreadForm::Scheduled] {
        let words = |block| {
            let mut options = Options::default();
            options.target = Target::minimal();
            options.thread_form = Some(form);
            options.block = block;
            module.translate("k", &options).unwrap().spirv.len()
        };
        assert!(words(None) < 2 * words(Some([128, 1, 1])), "{form}");
    }
}

#[test]
fn the_threads_of_an_invocation_take_turns_in_long_branches() {
    let mut trial = Trial::new(&[&long_branches()], 900, vec![0; 900]);
    trial.options.target.invocations = Some(128);
    trial.agreed(&[ThreadForm::Direct, ThreadForm::Scheduled], "900 threads").unwrap();
}

#[test]
fn a_pointer_that_a_scheduled_thread_carries_past_a_barrier_stays_direct() {
    let mut options = Options::default();
    options.target = Target::minimal();
    options.thread_form = Some(ThreadForm::Scheduled);
    let module = Module::parse("k.ptx", &kernel("", "ld.global.u32 %out, [%own]; bar.sync 0;")).unwrap();
    let bindings = module.translate("k", &options).unwrap().description.bindings.unwrap();
    assert!(bindings.direct.contains(&Pointer::ParameterAt(0)));
    assert_eq!((bindings.spare, bindings.follows_pointers), (0, false));
}

/// In a large kernel it waits in local memory, from where it comes back like any loaded index.
#[test]
fn a_pointer_that_is_divided_before_a_barrier_is_not_taken_for_an_index() {
    let filler = "mad.lo.u32 %x, %x, 33, %t; shr.u32 %y, %x, 7; xor.b32 %x, %x, %y;".repeat(600);
    let text = format!(
        "{HEADER}.entry k(.param .u64 a, .param .u64 b) {{
            .reg .pred %p; .reg .b32 %t, %x, %y; .reg .b64 %a, %b;
            mov.u32 %t, %tid.x; ld.param.u64 %b, [b]; shr.u64 %b, %b, 2;
            bar.sync 0;
            ld.param.u64 %a, [a]; shl.b64 %b, %b, 2; setp.eq.u32 %p, %t, 0; selp.b64 %a, %a, %b, %p;
            {filler} st.global.u32 [%a], %x;
        }}"
    );
    let mut options = Options::default();
    options.target = Target::minimal();
    options.thread_form = Some(ThreadForm::Scheduled);
    let kernel = Module::parse("k.ptx", &text).unwrap().translate("k", &options).unwrap();
    assert!(kernel.description.bindings.unwrap().follows_pointers);
}

#[test]
fn a_pointer_of_unknown_origin_may_lead_to_the_parameters() {
    let text = ".version 8.3 .target sm_70 .address_size 64
        .global .align 8 .u64 result, other;
        .entry k(.param .align 8 .b8 given[8]) {
            .reg .pred %p; .reg .b32 %t; .reg .b64 %own, %at;
            mov.u64 %own, given; cvta.param.u64 %own, %own; mov.u64 %at, other; cvta.global.u64 %at, %at;
            mov.u32 %t, %ctaid.x; setp.eq.u32 %p, %t, 0; selp.b64 %at, %own, %at, %p;
            ld.u64 %at, [%at]; st.global.u64 [result], %at;
        }";
    let mut options = MINIMAL.options();
    options.target = options.target.restricted_to(&Target::minimal());
    let module = MINIMAL.load(Arc::new(Module::parse("k.ptx", text).unwrap()), options).unwrap();
    let mut stream = MINIMAL.stream().unwrap();
    stream.launch(&module.kernel("k").unwrap(), Shape::linear(1, 1), &[0x1234_5678_9abc_u64.into()]).unwrap();
    assert_eq!(stream.read::<u64>(&module.variable("result").unwrap()).unwrap(), [0x1234_5678_9abc]);
}

/// As a private array, eight threads' worth would be past SwiftShader's stack frame.
#[test]
fn large_local_memory_goes_to_scratch_once_for_each_thread() {
    const BYTES: u64 = 16 << 10;
    let body = format!(
        ".local .align 4 .b8 own[{BYTES}]; mov.u32 %r0, own; mad.lo.u32 %r0, %t, 8, %r0;
        st.local.u32 [%r0], %t; ld.global.u32 %r1, [%own]; add.u32 %r0, %r0, %r1; ld.local.u32 %out, [%r0];"
    );
    let stored = translate(&kernel("", &body));
    assert_eq!(stored.description.reserved.total(1024), 1024 * BYTES);

    let kernel = MINIMAL.load_translated(vec![stored]).unwrap().kernel("k").unwrap();
    let (data, mut stream) = (upload(MINIMAL.allocate(4000).unwrap(), &[0; 500]), MINIMAL.stream().unwrap());
    stream.launch(&kernel, Shape::linear(1, 1000), &[(&data).into()]).unwrap();
    assert_eq!(stream.read::<u32>(&data).unwrap(), Vec::from_iter(0..1000));
}

/// Sums the list that `head` leads to, whose nodes hold a pointer and a number.
const WALK: &str = "
    .entry k(.param .u64 head, .param .u64 out) {
        .reg .pred %more; .reg .b64 %node, %number, %sum, %out;
        ld.param.u64 %node, [head]; ld.param.u64 %out, [out];
    next:
        ld.global.v2.u64 {%node, %number}, [%node]; add.u64 %sum, %sum, %number;
        setp.ne.u64 %more, %node, 0; @%more bra next;
        st.global.u64 [%out], %sum;
    }";

#[test]
fn pointers_in_memory_lead_from_one_buffer_to_another() {
    let kernel = load(&MINIMAL, &format!("{HEADER}{WALK}"));
    let Some(Bindings { direct, follows_pointers: true, .. }) = &kernel.description().bindings else {
        panic!()
    };
    assert!(direct.contains(&Pointer::ParameterAt(8)));

    let last = upload(MINIMAL.allocate(16).unwrap(), &[0, u32::MAX.into()]);
    let middle = upload(MINIMAL.allocate_mapped(16).unwrap(), &[last.address(), 20]);
    let first = upload(MINIMAL.allocate(16).unwrap(), &[middle.address(), 300]);
    assert_ne!(middle.address() >> 32, last.address() >> 32);
    assert_eq!(run_alone(&kernel, &[(&first).into(), (&first).into()], &first), u64::from(u32::MAX) + 320);
}

/// A kernel that stores the sum of what its other parameters point to, each so many bytes on.
fn sum_of(count: usize, offset: u64) -> String {
    let parameters: String = (0..count).map(|index| format!(", .param .u64 p{index}")).collect();
    let add = |index| {
        format!("ld.param.u64 %at, [p{index}]; ld.global.u64 %at, [%at+{offset}]; add.u64 %sum, %sum, %at;")
    };
    let sums: String = (0..count).map(add).collect();
    format!(
        "{HEADER}.entry k(.param .u64 out{parameters}) {{
            .reg .b64 %at, %sum; {sums} ld.param.u64 %at, [out]; st.global.u64 [%at], %sum;
        }}"
    )
}

/// With 20 of them, the parameters are in a buffer too. Each pointer lies before the start of its memory.
#[test]
fn pointers_may_outnumber_the_bindings() {
    const BEFORE: u64 = 1 << 28;
    for count in [2, 6, 20] {
        let allocate = |index| if index % 2 == 0 { MINIMAL.allocate(8) } else { MINIMAL.allocate_mapped(8) };
        let buffers: Vec<_> =
            (0..count).map(|index| upload(allocate(index).unwrap(), &[1 << index])).collect();
        let out = MINIMAL.allocate(8).unwrap();
        let mut arguments = vec![Argument::from(&out)];
        arguments.extend(buffers.iter().map(|buffer| Argument::from(buffer.address() - BEFORE)));
        let kernel = load(&MINIMAL, &sum_of(count, BEFORE));
        assert!(kernel.description().bindings.as_ref().unwrap().count() <= 4);
        assert_eq!(run_alone(&kernel, &arguments, &out), (1 << count) - 1);
    }
}

#[test]
fn an_index_that_is_loaded_or_wide_leaves_an_access_direct() {
    let body = "ld.global.u64 %d0, [%data]; mad.lo.u64 %d1, %d0, 12, %data; mad.wide.s32 %d1, %t, 20, %d1;
        ld.global.u32 %out, [%d1];";
    let bindings = translate(&kernel("", body)).description.bindings.unwrap();
    assert_eq!((bindings.direct, bindings.spare), (vec![Pointer::ParameterAt(0)], 0));
}

#[test]
fn a_pointer_that_is_scaled_is_not_taken_for_an_index() {
    let parameters = "ld.param.u64 %a, [a]; ld.param.u64 %b, [b]; cvt.u64.u32 %i, %tid.x;";
    for address in [
        "shr.u64 %a, %a, 4; add.u64 %a, %a, %i; mad.lo.u64 %a, %a, 16, %b;",
        "sub.u64 %b, %b, %a; mad.lo.u64 %a, %b, %i, %a;",
    ] {
        let body = format!(".reg .b64 %a, %b, %i; {parameters} {address} st.global.u32 [%a], 7;");
        let kernel = translate(&format!("{HEADER}.entry k(.param .u64 a, .param .u64 b) {{ {body} }}"));
        assert!(kernel.description.bindings.unwrap().follows_pointers, "{address}");
    }
}

#[test]
fn a_description_with_damaged_bindings_is_refused() {
    let damages: [fn(&mut Description); 3] = [
        |description| description.bindings = None,
        |description| description.bindings.as_mut().unwrap().direct[0] = Pointer::ParameterAt(u32::MAX),
        |description| description.workgroup = Some(0),
    ];
    for damage in damages {
        let mut stored = translate(&kernel("", ""));
        damage(&mut stored.description);
        let prepared = MINIMAL
            .load_translated(vec![stored])
            .and_then(|module| module.kernel("k")?.prepare(Shape::linear(1, 1)));
        assert!(prepared.unwrap_err().to_string().contains("is damaged"));
    }
}

#[test]
fn a_module_and_a_device_must_agree_on_pointers() {
    let text = kernel("", "");
    let refusal = |device: &Device, stored| match device
        .load_translated(vec![stored])
        .and_then(|module| module.kernel("k"))
    {
        Ok(_) => panic!("it has loaded"),
        Err(error) => error.to_string(),
    };
    assert!(refusal(&DEVICE, translate(&text)).contains("must be opened for the same target"));
    let portable = Module::parse("k.ptx", &text).unwrap().translate("k", &Options::default()).unwrap();
    assert!(refusal(&MINIMAL, portable).contains("lacks `device_addresses`"));
}

#[test]
fn the_command_runs_a_stored_module_of_each_release() {
    let folder = Folder::with(STORE);
    folder.report("translate k.ptx -o out --target minimal", 0);
    folder.report("run launch.toml --stored out", 0);
    folder.report("compare launch.toml --stored out", 0);
    folder.fails("translate k.ptx -o out --storage-buffers 8", 2, "such as `minimal`");

    let stored = crate::support::tests_folder().join("formats/4");
    let description =
        Description::from_json(&std::fs::read_to_string(stored.join("saxpy.json")).unwrap()).unwrap();
    assert_eq!(description.bindings.unwrap().direct, [Pointer::ParameterAt(8), Pointer::ParameterAt(16)]);
    let launch = stored.with_file_name("1/launch.toml");
    crate::support::succeed(crate::support::ptxvk().arg("run").arg(launch).arg("--stored").arg(stored));
}
