//! The three ways to give a launch clusters, their limits and their occupancy.

use std::sync::Arc;

use abi::Status;
use abi::device::DeviceAttribute;
use abi::launch::{
    CLUSTER_SIDES, FunctionAttribute, LaunchAttribute, LaunchAttributeId, LaunchAttributeValue,
};
use ptxvk_cuda_core::error::Result;
use ptxvk_cuda_core::graphs::capture;
use ptxvk_cuda_core::graphs::node::Node;
use ptxvk_cuda_core::launch::{Launch, Parameters};
use ptxvk_cuda_core::modules::function::Function;
use ptxvk_cuda_core::stream::Stream;
use ptxvk_cuda_core::{attributes, occupancy, submit};
use ptxvk_device::Shape;

use crate::graphs::helpers::{capturing, instantiate, run, try_instantiate};
use crate::support::{Fixture, status};

/// It stores the blocks of its clusters.
fn function(cuda: &Fixture, directives: &str, first: &str) -> Arc<Function> {
    let text = format!(
        ".entry k(.param .u64 word) {directives} {{
            .reg .b64 %word; {first} ld.param.u64 %word, [word]; st.global.u32 [%word], %cluster_nctarank;
        }}"
    );
    cuda.function(&text, "k")
}

fn value(size: [u32; 3]) -> LaunchAttributeValue {
    let mut value = LaunchAttributeValue::default();
    value.words[..3].copy_from_slice(&size);
    value
}

fn launch(stream: &Stream, function: &Arc<Function>, word: u64, size: [u32; 3]) -> Result {
    let parameters = Parameters::from_slice(&word.to_le_bytes());
    let launch = Launch { function: function.clone(), shape: Shape::new([4, 4, 1], [1; 3]), parameters };
    let attribute = LaunchAttribute { id: LaunchAttributeId::ClusterDimension.into(), value: value(size) };
    submit::launch_with(stream, launch, &[attribute])
}

/// The blocks that the kernel sees, if a launch asks for a size.
fn blocks(cuda: &Fixture, function: &Arc<Function>, size: [u32; 3]) -> std::result::Result<u32, Status> {
    let word = cuda.word();
    launch(&cuda.legacy_stream(), function, word, size).map_err(|error| error.status)?;
    cuda.legacy_stream().wait().unwrap();
    Ok(cuda.word_at(word))
}

#[test]
fn the_launch_the_function_or_its_text_gives_the_size() {
    let cuda = Fixture::new();
    let refused = Err(Status::INVALID_CLUSTER_SIZE);
    let open = function(&cuda, ".explicitcluster", "");
    assert_eq!(open.attribute(FunctionAttribute::ClusterSizeMustBeSet), 1);
    let sizes = [[0; 3], [2, 4, 1], [3, 1, 1], [4, 4, 1]];
    assert_eq!(sizes.map(|size| blocks(&cuda, &open, size)), [refused, Ok(8), refused, refused]);
    open.set_attribute(FunctionAttribute::NonPortableClusterSizeAllowed, 1).unwrap();
    assert_eq!(blocks(&cuda, &open, [4, 4, 1]), Ok(16));

    let fixed = function(&cuda, ".reqnctapercluster 2, 2", "");
    for (side, blocks) in std::iter::zip(CLUSTER_SIDES, [2, 2, 1]) {
        assert_eq!(fixed.attribute(side), blocks);
        assert_eq!(status(fixed.set_attribute(side, blocks)), Status::NOT_PERMITTED);
        open.set_attribute(side, blocks).unwrap();
    }
    for function in [open, fixed] {
        let sizes = [[0; 3], [2, 2, 1], [4, 1, 1]];
        assert_eq!(sizes.map(|size| blocks(&cuda, &function, size)), [Ok(4), Ok(4), refused]);
    }
}

#[test]
fn a_node_of_a_graph_has_its_size_as_an_attribute() {
    let cuda = Fixture::new();
    let word = cuda.word();
    let stream = capturing(&cuda);
    launch(&stream, &function(&cuda, "", ""), word, [2, 1, 1]).unwrap();
    let graph = capture::end(&stream).unwrap();
    run(&cuda, &instantiate(&graph));
    assert_eq!(cuda.word_at(word), 2);

    let node = Node::find(graph.nodes()[0]).unwrap();
    node.set_attribute(LaunchAttributeId::ClusterDimension, value([1, 4, 1])).unwrap();
    run(&cuda, &instantiate(&graph));
    assert_eq!(cuda.word_at(word), 4);
    node.set_attribute(LaunchAttributeId::ClusterDimension, value([3, 1, 1])).unwrap();
    assert_eq!(status(try_instantiate(&graph)), Status::INVALID_CLUSTER_SIZE);
}

#[test]
fn occupancy_knows_that_blocks_which_interact_must_fit_a_workgroup() {
    let cuda = Fixture::with(|settings| settings.architecture = 90);
    assert_eq!(attributes::attribute(&cuda.driver.devices()[0], DeviceAttribute::ClusterLaunch).unwrap(), 1);
    let shape = Shape::linear(8, 300);
    let apart = function(&cuda, "", "");
    let together = function(&cuda, "", "barrier.cluster.arrive; barrier.cluster.wait;");
    let bounded = function(&cuda, ".maxclusterrank 5", "");
    let largest =
        [&apart, &together, &bounded].map(|function| occupancy::largest_cluster(function, shape).unwrap());
    assert_eq!(largest, [8, 3, 5]);

    let resident = |function, blocks| {
        occupancy::resident_clusters(function, shape.with_cluster([blocks, 1, 1])).unwrap()
    };
    let multiprocessors = cuda.context.facts().multiprocessors;
    assert_eq!([resident(&together, 2), resident(&together, 4)], [3 * multiprocessors, 0]);
    assert_eq!(resident(&apart, 6), multiprocessors);
    assert_eq!(status(occupancy::resident_clusters(&apart, shape)), Status::INVALID_CLUSTER_SIZE);
}
