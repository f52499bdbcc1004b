//! Functions' attributes, occupancy, and the limits of a launch.

use std::sync::Arc;

use abi::Status;
use abi::launch::{FunctionAttribute, LaunchAttribute, LaunchAttributeId, LaunchAttributeValue};
use ptxvk_cuda_core::launch::{Launch, Parameters};
use ptxvk_cuda_core::modules::function::Function;
use ptxvk_cuda_core::stream::Stream;
use ptxvk_cuda_core::{occupancy, submit};
use ptxvk_device::Shape;

use crate::support::{ADD_ONE, Fixture, status};

const EMPTY: &str = ".entry empty() { ret; }";

fn launch(function: &Arc<Function>, shape: Shape) -> Launch {
    Launch {
        function: function.clone(),
        shape,
        parameters: Parameters::from_elem(0, function.parameter_bytes()),
    }
}

#[test]
fn a_shape_past_a_limit_is_refused_and_does_no_harm() {
    let cuda = Fixture::new();
    let function = cuda.function(ADD_ONE, "add_one");
    for shape in [
        Shape::new([0, 1, 1], [1; 3]),
        Shape::new([1; 3], [1, 0, 1]),
        Shape::new([1 << 31, 1, 1], [1; 3]),
        Shape::new([1, 1 << 16, 1], [1; 3]),
        Shape::new([1; 3], [1, 1, 65]),
        Shape::new([1; 3], [32, 33, 1]),
        Shape::linear(1, 1).with_shared((48 << 10) + 1),
    ] {
        let outcome = submit::launch(&cuda.legacy_stream(), launch(&function, shape));
        assert_eq!(status(outcome), Status::INVALID_VALUE, "{shape:?}");
    }
    submit::synchronize_context(&cuda.context).unwrap();
}

#[test]
fn a_kernel_limits_its_own_block() {
    let cuda = Fixture::new();
    let module = cuda.module(".entry most() .maxntid 64 { ret; }\n.entry exact() .reqntid 8, 4 { ret; }");
    let [most, exact] = ["most", "exact"].map(|name| Function::get(&module, name).unwrap());
    assert_eq!(most.attribute(FunctionAttribute::MaxThreadsPerBlock), 64);
    let check = |function, block| launch(function, Shape::new([1; 3], block)).check().is_ok();
    assert!(check(&most, [64, 1, 1]) && !check(&most, [65, 1, 1]));
    assert!(check(&exact, [8, 4, 1]) && !check(&exact, [32, 1, 1]));
}

#[test]
fn a_function_runs_only_in_its_own_context() {
    let cuda = Fixture::new();
    let function = cuda.function(EMPTY, "empty");
    let outcome =
        submit::launch(&Stream::legacy(&cuda.context_on(0)), launch(&function, Shape::linear(1, 1)));
    assert_eq!(status(outcome), Status::INVALID_HANDLE);
}

#[test]
fn attributes_describe_the_kernel_and_only_some_can_be_set() {
    use FunctionAttribute::*;
    let cuda = Fixture::new();
    let ptx = ".const .u32 table[5];\n.entry k() {
        .shared .u32 tile[256];
        .local .u32 own[10];
        st.shared.u32 [tile], 1;
        st.local.u32 [own], 1;
    }";
    let function = cuda.function(ptx, "k");
    let read = [
        SharedSizeBytes,
        ConstSizeBytes,
        LocalSizeBytes,
        PtxVersion,
        BinaryVersion,
        MaxDynamicSharedSizeBytes,
    ];
    assert_eq!(read.map(|attribute| function.attribute(attribute)), [1024, 20, 40, 70, 80, 47 << 10]);
    function.set_attribute(PreferredSharedMemoryCarveout, 50).unwrap();
    assert_eq!(function.attribute(PreferredSharedMemoryCarveout), 50);
    for (attribute, value) in
        [(NumRegs, 1), (PreferredSharedMemoryCarveout, 101), (MaxDynamicSharedSizeBytes, 163 << 10)]
    {
        assert_eq!(status(function.set_attribute(attribute, value)), Status::INVALID_VALUE);
    }
    function.set_attribute(MaxDynamicSharedSizeBytes, 162 << 10).unwrap();
    launch(&function, Shape::linear(1, 1).with_shared(162 << 10)).check().unwrap();
}

#[test]
fn occupancy_is_limited_by_threads_and_by_shared_memory() {
    let cuda = Fixture::with(|settings| settings.shared_bytes = Some(32 << 10));
    let function = cuda.function(EMPTY, "empty");
    let resident = |threads, bytes| occupancy::resident_blocks(&function, threads, bytes).unwrap();
    assert_eq!([resident(1, 0), resident(256, 0), resident(32, 8 << 10), resident(2048, 0)], [32, 8, 4, 0]);
    assert_eq!(status(occupancy::resident_blocks(&function, 0, 0)), Status::INVALID_VALUE);
    assert_eq!(occupancy::available_dynamic_bytes(&function, 4, 32).unwrap(), 8 << 10);
    assert_eq!(occupancy::suggest(&function, |_| 0, 0).unwrap().threads, 1024);
    assert_eq!(occupancy::suggest(&function, |_| 0, 300).unwrap().threads, 256);
    assert!(occupancy::suggest(&function, |threads| 128 * threads as usize, 0).unwrap().threads <= 256);
}

#[test]
fn attributes_of_a_launch_are_honoured_or_refused() {
    let cuda = Fixture::new();
    let function = cuda.function(EMPTY, "empty");
    let with = |id: LaunchAttributeId, value| {
        let attribute = LaunchAttribute { id: id.into(), value: LaunchAttributeValue::from_int(value) };
        status(submit::launch_with(
            &cuda.legacy_stream(),
            launch(&function, Shape::linear(1, 1)),
            &[attribute],
        ))
    };
    assert_eq!(with(LaunchAttributeId::Priority, -1), Status::SUCCESS);
    assert_eq!(with(LaunchAttributeId::Cooperative, 0), Status::SUCCESS);
    assert_eq!(with(LaunchAttributeId::Cooperative, 1), Status::NOT_SUPPORTED);
    assert_eq!(with(LaunchAttributeId::ClusterDimension, 2), Status::INVALID_CLUSTER_SIZE);
    let event = cuda.event();
    assert_eq!(with(LaunchAttributeId::LaunchCompletionEvent, event.handle().0 as i32), Status::SUCCESS);
    assert!(event.is_recorded());
}

#[test]
fn the_user_can_make_launches_block() {
    let cuda = Fixture::with(|settings| settings.launches_block = true);
    let function = cuda.function(".entry fail() { trap; }", "fail");
    assert_eq!(
        status(submit::launch(&cuda.stream(), launch(&function, Shape::linear(1, 1)))),
        Status::LAUNCH_FAILED
    );
}
