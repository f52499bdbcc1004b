// Graphs and capture.
#include "test.h"

enum NodeType { KERNEL, COPY, SET, HOST, CHILD, EMPTY, ALLOCATION = 10, FREE };
enum { GLOBAL_MODE, NOT_CAPTURING = 0, CAPTURING = 1, TOPOLOGY_CHANGED = 2 };

struct KernelNode { void *function; dim3 grid, block; unsigned shared; void **arguments, **extra; };
struct SetNode { void *to; size_t pitch; unsigned value, element_bytes; size_t width, height; };
struct HostNode { void (*function)(void *); void *argument; };
struct CopyNode { int flags, reserved[3]; BoxCopy copy; };
struct AllocationNode { int type, handle_types; Location location; char rest[72]; void *access; size_t count, bytes; int *address; };
struct UpdateReport { int result; Handle node, from; };

template <class T> struct AnyNode {
  NodeType type;
  int reserved[3];
  T member;
  char rest[240 - sizeof(T)];
};

__device__ int variable[2];

static Handle new_graph() {
  Handle graph;
  OK(cudaGraphCreate, &graph, 0);
  return graph;
}

static Handle instantiate(Handle graph) {
  Handle executable;
  OK(cudaGraphInstantiate, &executable, graph, 0);
  return executable;
}

static void run(Handle executable) {
  OK(cudaGraphLaunch, executable, nullptr);
  OK(cudaStreamSynchronize, nullptr);
}

static Handle capture_additions(int *word, int amount, int count) {
  Handle stream = new_stream(), graph;
  OK(cudaStreamBeginCapture, stream, GLOBAL_MODE);
  while (count--) add<<<1, 1, 0, stream>>>(word, amount);
  OK(cudaStreamEndCapture, stream, &graph);
  return graph;
}

TEST(a_captured_graph_is_launched_and_updated) {
  int *word = zeroed();
  // The module is first loaded during the capture.
  Handle graph = capture_additions(word, 1, 2), executable = instantiate(graph);
  OK(cudaGraphDestroy, graph);
  CHECK(fetch(word) == 0);
  run(executable);

  UpdateReport report;
  OK(cudaGraphExecUpdate, executable, capture_additions(word, 10, 2), &report);
  FAILS(UPDATE_FAILURE, cudaGraphExecUpdate, executable, capture_additions(word, 100, 3), &report);
  run(executable);
  CHECK(report.result == TOPOLOGY_CHANGED && fetch(word) == 22);
  OK(cudaGraphExecDestroy, executable);
}

TEST(a_capture_tells_its_state_and_is_spoiled_by_a_wait) {
  Handle graph, growing, *last;
  int status, *word = zeroed();
  size_t count;
  OK(cudaStreamBeginCapture_ptsz, nullptr, GLOBAL_MODE);
  OK(cudaMemsetAsync_ptsz, word, 1, 4, nullptr);
  OK(cudaStreamIsCapturing, PER_THREAD_STREAM, &status);
  CHECK(status == CAPTURING);
  OK(LATEST(cudaStreamGetCaptureInfo, _v3), PER_THREAD_STREAM, &status, nullptr, &growing, &last, nullptr, &count);
  CHECK(growing && count == 1);
  OK(cudaGraphNodeGetType, last[0], &status);
  CHECK(status == SET);

  FAILS(CAPTURE_UNSUPPORTED, cudaStreamSynchronize_ptsz, nullptr);
  FAILS(CAPTURE_INVALIDATED, cudaStreamEndCapture_ptsz, nullptr, &graph);
  CHECK(fetch(word) == 0);
}

TEST(a_kernel_node_names_its_stub) {
  int *word = zeroed(), amount = 5;
  Handle graph = capture_additions(word, 1, 1), node, second;
  size_t count = 1;
  KernelNode kernel;
  OK(cudaGraphGetNodes, graph, &node, &count);
  OK(cudaGraphKernelNodeGetParams, node, &kernel);
  CHECK(kernel.function == (void *)add && *(int *)kernel.arguments[1] == 1);

  void *arguments[] = {&word, &amount};
  kernel.arguments = arguments;
  OK(cudaGraphKernelNodeSetParams, node, &kernel);
  OK(cudaGraphAddKernelNode, &second, graph, &node, 1, &kernel);
  Handle executable = instantiate(graph);
  kernel.block = 20;
  OK(cudaGraphExecKernelNodeSetParams, executable, second, &kernel);
  run(executable);
  OK(cudaGraphNodeSetEnabled, executable, second, false);
  run(executable);
  CHECK(fetch(word) == 110);

  kernel.function = &amount;
  FAILS(INVALID_FUNCTION, cudaGraphKernelNodeSetParams, node, &kernel);
}

TEST(nodes_set_copy_and_call) {
  static int result, seen;
  int *word = zeroed();
  Handle graph = new_graph(), nodes[5];
  SetNode set = {word, 0, 9, 4, 1, 1};
  HostNode host = {[](void *) { seen = result; }};
  int *pinned;
  OK(cudaMallocHost, &pinned, 4);
  OK(cudaGraphAddMemsetNode, &nodes[0], graph, nullptr, 0, &set);
  OK(cudaGraphAddMemcpyNodeToSymbol, &nodes[1], graph, &nodes[0], 1, variable, word, 4, 4, WITHIN_DEVICE);
  OK(cudaGraphAddMemcpyNodeFromSymbol, &nodes[2], graph, &nodes[1], 1, pinned, variable, 4, 4, TO_HOST);
  OK(cudaGraphAddMemcpyNode1D, &nodes[3], graph, &nodes[2], 1, &result, pinned, 4, HOST_TO_HOST);
  OK(cudaGraphAddHostNode, &nodes[4], graph, &nodes[3], 1, &host);
  Handle executable = instantiate(graph);
  run(executable);
  CHECK(seen == 9);

  set.value = 4;
  OK(cudaGraphExecMemsetNodeSetParams, executable, nodes[0], &set);
  run(executable);
  CHECK(seen == 4);
  OK(cudaGraphExecMemcpyNodeSetParamsFromSymbol, executable, nodes[2], pinned, variable, 4, 0, TO_HOST);
  run(executable);
  CHECK(seen == 0);

  // What a getter gives, a setter takes.
  BoxCopy copy;
  OK(cudaGraphMemcpyNodeGetParams, nodes[2], &copy);
  CHECK(copy.to.rows.pointer == pinned && copy.extent.width == 4 && copy.direction == TO_HOST);
  OK(cudaGraphExecMemcpyNodeSetParams, executable, nodes[2], &copy);
  run(executable);
  CHECK(seen == 4);
}

template <class T> static Handle append(Handle graph, Handle after, AnyNode<T> *parameters) {
  Handle node;
  OK(LATEST(cudaGraphAddNode, _v2), &node, graph, &after, nullptr, after != nullptr, parameters);
  return node;
}

TEST(one_call_adds_a_node_of_any_type) {
  int *out = zeroed(), amount = 2;
  Handle graph = new_graph();
  AnyNode<AllocationNode> allocation = {ALLOCATION, {}, {1, 0, {1, 0}, {}, nullptr, 0, 4}};
  Handle last = append(graph, nullptr, &allocation);
  int *word = allocation.member.address;
  void *arguments[] = {&word, &amount};

  AnyNode<SetNode> set = {SET, {}, {word, 0, 40, 4, 1, 1}};
  AnyNode<KernelNode> kernel = {KERNEL, {}, {(void *)add, 1, 1, 0, arguments}};
  AnyNode<CopyNode> copy = {COPY, {}, {0, {}, {{nullptr, {}, {word}}, {nullptr, {}, {out}}, {4, 1, 1}, WITHIN_DEVICE}}};
  AnyNode<int *> free = {FREE, {}, word};
  Handle kernel_node = append(graph, append(graph, last, &set), &kernel);
  append(graph, append(graph, kernel_node, &copy), &free);
  Handle executable = instantiate(graph);
  run(executable);
  CHECK(fetch(out) == 42);

  amount = 3;
  OK(cudaGraphExecNodeSetParams, executable, kernel_node, &kernel);
  run(executable);
  CHECK(fetch(out) == 43);
}

TEST(edges_are_listed_in_the_form_of_their_version) {
  int *word = zeroed();
  Handle graph = new_graph(), empty, child, from, to, clone;
  size_t count = 1;
  uint64_t data = 1;
  OK(cudaGraphAddEmptyNode, &empty, graph, nullptr, 0);
  OK(cudaGraphAddChildGraphNode, &child, graph, nullptr, 0, capture_additions(word, 6, 1));
  OK(LATEST(cudaGraphAddDependencies, _v2), graph, &empty, &child, nullptr, 1);
  OK(LATEST(cudaGraphGetEdges, _v2), graph, &from, &to, &data, &count);
  CHECK(count == 1 && from == empty && to == child && data == 0);
#if MAJOR == 12
  OK(cudaGraphNodeGetDependencies, child, &from, &count);
  OK(cudaGraphRemoveDependencies, graph, &from, &child, 1);
#else
  OK(cudaGraphNodeGetDependencies, child, &from, nullptr, &count);
  OK(cudaGraphRemoveDependencies, graph, &from, &child, nullptr, 1);
#endif
  OK(cudaGraphClone, &clone, graph);
  OK(cudaGraphGetRootNodes, clone, nullptr, &count);
  run(instantiate(clone));
  CHECK(count == 2 && fetch(word) == 6);
}
