// Graphs and capture as C sees them: the layouts of structures, optional results, and the memory that is lent.
#include "client.h"

enum { LOSSY_QUERY = 402, CAPTURE_UNSUPPORTED = 900, CAPTURE_INVALIDATED = 901, CAPTURE_IMPLICIT = 906 };
enum { UPDATE_FAILURE = 910 };
enum { KERNEL = 0, MEMCPY = 1, MEMSET = 2, HOST = 3, CHILD = 4, EMPTY = 5, WAIT = 6, RECORD = 7 };
enum { ALLOCATE = 10, FREE = 11, VALUES = 12, CONDITIONAL = 13 };
enum { ON_HOST = 1, ON_DEVICE = 2 };

typedef struct {
  Handle function;
  unsigned grid[3], block[3], shared_bytes;
  void **parameters, **extra;
  Handle kernel, context;
} KernelNode;
typedef struct { uint64_t x, y, z, level, kind; void *host; Address device; uint64_t array, unused, pitch, height; } Side;
typedef struct { Side from, to; uint64_t width, height, depth; } Copy;
typedef struct { Address to; size_t pitch; unsigned value, element_bytes; size_t width, height; Handle context; } Set;
typedef struct { void (*function)(void *); void *argument; } HostNode;
typedef struct {
  int kind, handle_types, location_kind, location;
  char rest[72];
  void *access;
  size_t access_count, bytes;
  Address address;
} AllocationNode;
typedef struct { int kind; Address address; uint64_t value; unsigned flags, rest[5]; } Operation;
typedef struct { Handle context; unsigned count; Operation *operations; unsigned flags; } ValuesNode;
typedef struct {
  int kind, reserved[3];
  union {
    uint64_t words[30];
    KernelNode kernel;
    struct { int flags, reserved; Handle context; Copy copy; } copy;
    Set set;
    HostNode host;
    struct { Handle graph; int is_moved; } child;
    Handle event;
    AllocationNode allocation;
    Address freed;
    ValuesNode values;
  };
} AnyNode;

static Handle new_graph(void) {
  Handle graph;
  OK(cuGraphCreate, &graph, 0);
  return graph;
}

static Handle new_stream(void) {
  Handle stream;
  OK(cuStreamCreate, &stream, 0);
  return stream;
}

static Handle instantiate(Handle graph) {
  Handle executable;
  OK(cuGraphInstantiateWithFlags, &executable, graph, 0);
  return executable;
}

static void run(Handle executable) {
  OK(cuGraphLaunch, executable, NULL);
  OK(cuStreamSynchronize, NULL);
}

static KernelNode add_one(void **parameters) {
  return (KernelNode){kernel(HEADER ADD_ONE, "add_one"), {1, 1, 1}, {1, 1, 1}, 0, parameters};
}

static Copy to_host(void *to, Address from, size_t bytes) {
  return (Copy){{.kind = ON_DEVICE, .device = from}, {.kind = ON_HOST, .host = to}, bytes, 1, 1};
}

static void twice(void *word) { *(uint32_t *)word *= 2; }

static AnyNode *blank(int kind) {
  static AnyNode node;
  memset(&node, 0, sizeof node);
  node.kind = kind;
  return &node;
}

// Adds a node after the last, and checks its type.
static Handle append(Handle graph, Handle *last, AnyNode *node) {
  int kind;
  OK(cuGraphAddNode, last, graph, &(Handle){*last}, *last != NULL, node);
  OK(cuGraphNodeGetType, *last, &kind);
  CHECK(kind == node->kind);
  return *last;
}

TEST(every_type_of_node_is_added_by_one_call_and_read_back) {
  Handle context = start(), graph = new_graph(), child = new_graph(), last = NULL, event, found;
  uint32_t result = 0;
  OK(cuEventCreate, &event, 0);

  AnyNode *node = blank(ALLOCATE);
  node->allocation = (AllocationNode){.kind = 1, .location_kind = 1, .bytes = 8};
  AllocationNode allocation;
  OK(cuGraphMemAllocNodeGetParams, append(graph, &last, node), &allocation);
  Address words = node->allocation.address, freed;
  CHECK(words && allocation.address == words && allocation.bytes == 8);

  blank(MEMSET)->set = (Set){words, 0, 20, 4, 2, 1, context};
  Set set;
  OK(cuGraphMemsetNodeGetParams, append(graph, &last, node), &set);
  CHECK(set.to == words && set.value == 20 && set.element_bytes == 4 && set.width == 2);

  blank(VALUES)->values = (ValuesNode){context, 1, &(Operation){2, words, 30}};
  ValuesNode values;
  OK(cuGraphBatchMemOpNodeGetParams, append(graph, &last, node), &values);
  CHECK(values.context == context && values.count == 1 && values.operations[0].value == 30);

  KernelNode launch = add_one((void *[]){&words});
  blank(KERNEL)->kernel = launch;
  append(graph, &last, node);
  OK(cuGraphAddKernelNode_v2, &found, child, NULL, 0, &launch);
  blank(CHILD)->child.graph = child;
  node->child.is_moved = 1;
  OK(cuGraphChildGraphNodeGetGraph, append(graph, &last, node), &found);
  CHECK(found == child);

  blank(MEMCPY)->copy.copy = to_host(&result, words, 4);
  Copy copy;
  OK(cuGraphMemcpyNodeGetParams, append(graph, &last, node), &copy);
  CHECK(copy.to.host == &result && copy.from.device == words && copy.width == 4);

  blank(HOST)->host = (HostNode){twice, &result};
  HostNode host;
  OK(cuGraphHostNodeGetParams, append(graph, &last, node), &host);
  CHECK(host.function == twice && host.argument == &result);

  blank(FREE)->freed = words;
  OK(cuGraphMemFreeNodeGetParams, append(graph, &last, node), &freed);
  CHECK(freed == words);
  FAILS(NOT_SUPPORTED, cuGraphNodeSetParams, last, node);
  append(graph, &last, blank(EMPTY));
  blank(RECORD)->event = event;
  OK(cuGraphEventRecordNodeGetEvent, append(graph, &last, node), &found);
  CHECK(found == event);
  blank(WAIT)->event = event;
  OK(cuGraphEventWaitNodeGetEvent, append(graph, &last, node), &found);
  FAILS(INVALID_VALUE, cuGraphEventRecordNodeGetEvent, last, &found);

  FAILS(NOT_SUPPORTED, cuGraphAddNode, &found, graph, NULL, 0, blank(CONDITIONAL));
  blank(EMPTY)->words[29] = 1;
  FAILS(INVALID_VALUE, cuGraphAddNode, &found, graph, NULL, 0, node);

  Handle executable = instantiate(graph), stream = new_stream();
  for (int round = 0; round < 2; round++) {
    result = 0;
    Gate gate = hold(stream);
    OK(cuGraphLaunch, executable, stream);
    FAILS(NOT_READY, cuEventQuery, event);
    CHECK(result == 0);
    open_gate(gate);
    OK(cuEventSynchronize, event);
    CHECK(result == 64);
  }
}

TEST(lent_arguments_can_be_changed_and_handed_back_again_and_again) {
  start();
  Handle graph = new_graph(), node;
  Address words = zeroed(3), second = words + 4;
  KernelNode given = add_one((void *[]){&words}), lent;
  OK(cuGraphAddKernelNode_v2, &node, graph, NULL, 0, &given);
  Handle executable = instantiate(graph);
  OK(cuGraphKernelNodeGetParams_v2, node, &lent);
  CHECK(lent.function == given.function && !lent.extra && *(Address *)lent.parameters[0] == words);
  for (int index = 0; index < 3; index++) {
    *(Address *)lent.parameters[0] = words + 4 * index;
    lent.grid[0] = index + 1;
    OK(cuGraphKernelNodeSetParams_v2, node, &lent);
    OK(cuGraphExecUpdate_v2, executable, graph, (uint64_t[3]){0});
    run(executable);
    CHECK(word_at(words + 4 * index) == index + 1);
  }

  given.parameters = NULL;
  given.extra = (void *[]){(void *)1, &second, (void *)2, &(size_t){8}, NULL};
  OK(cuGraphKernelNodeSetParams, node, &given);
  OK(cuGraphKernelNodeGetParams, node, &lent);
  CHECK(!lent.parameters && *(Address *)lent.extra[1] == second && *(size_t *)lent.extra[3] == 8);
  OK(cuGraphExecKernelNodeSetParams, executable, node, &lent);
  run(executable);
  CHECK(word_at(second) == 3);
}

TEST(lists_are_counted_cut_and_padded) {
  start();
  Handle graph = new_graph(), nodes[3], from[3], to[3], clone;
  KernelNode launch = add_one((void *[]){&(Address){0}});
  for (int index = 0; index < 3; index++) OK(cuGraphAddKernelNode, nodes + index, graph, nodes, index == 1, &launch);
  size_t count;
  OK(cuGraphGetNodes, graph, NULL, &count);
  CHECK(count == 3);
  OK(cuGraphGetRootNodes, graph, from, &count);
  CHECK(count == 2 && from[0] == nodes[0] && from[1] == nodes[2] && !from[2]);
  count = 1;
  OK(cuGraphGetNodes, graph, from, &count);
  CHECK(count == 1 && from[1] == nodes[2]);

  uint64_t programmatic = 0x10001, data[3];
  OK(cuGraphAddDependencies_v2, graph, nodes + 1, nodes + 2, &programmatic, 1);
  count = 3;
  FAILS(LOSSY_QUERY, cuGraphGetEdges, graph, from, to, &count);
  FAILS(INVALID_VALUE, cuGraphGetEdges, graph, from, NULL, &count);
  OK(cuGraphGetEdges_v2, graph, from, to, data, &count);
  CHECK(count == 2 && from[1] == nodes[1] && to[1] == nodes[2] && data[1] == programmatic && !to[2]);
  OK(cuGraphNodeGetDependencies, nodes[1], from, &count);
  CHECK(count == 1 && from[0] == nodes[0]);
  OK(cuGraphNodeGetDependentNodes_v2, nodes[1], to, data, &count);
  CHECK(to[0] == nodes[2] && data[0] == programmatic);

  OK(cuGraphClone, &clone, graph);
  OK(cuGraphNodeFindInClone, from, nodes[1], clone);
  OK(cuGraphDestroyNode, from[0]);
  OK(cuGraphGetEdges, clone, NULL, NULL, &count);
  CHECK(count == 0);

  char text[1000] = "";
  OK(cuGraphDebugDotPrint, graph, "graph.dot", 0);
  CHECK(fread(text, 1, sizeof text - 1, fopen("graph.dot", "r")));
  CHECK(!strncmp(text, "digraph", 7) && strstr(text, "add_one") && strstr(text, " -> "));
}

TEST(failures_to_instantiate_and_to_update_are_described) {
  Handle context = start(), graph = new_graph(), nodes[2], executable;
  Address words = zeroed(4);
  uint32_t result[4];
  Copy copy = to_host(result, words, 4);
  OK(cuGraphAddMemcpyNode, nodes, graph, NULL, 0, &copy, context);
  OK(cuGraphAddEmptyNode, nodes + 1, graph, nodes, 1);
  struct { uint64_t flags; Handle stream, culprit; int result; } wishes = {2, new_stream(), graph, -1};
  OK(cuGraphInstantiateWithParams, &executable, graph, &wishes);
  CHECK(wishes.result == 0 && !wishes.culprit);

  copy.to = (Side){.kind = ON_DEVICE, .device = words + 8};
  FAILS(INVALID_VALUE, cuGraphExecMemcpyNodeSetParams, executable, nodes[0], &copy, context);
  OK(cuGraphMemcpyNodeSetParams, nodes[0], &copy);
  struct { int result; Handle node, dependency; } report;
  FAILS(UPDATE_FAILURE, cuGraphExecUpdate_v2, executable, graph, &report);
  CHECK(report.result == 5 && report.node == nodes[0] && !report.dependency);
  FAILS(INVALID_VALUE, cuGraphExecUpdate, executable, NULL, &report.node, &report.result);
  CHECK(report.result == 1);

  OK(cuGraphAddDependencies, graph, nodes + 1, nodes, 1);
  FAILS(INVALID_VALUE, cuGraphInstantiateWithParams, &executable, graph, &wishes);
  CHECK(wishes.result == 2 && (wishes.culprit == nodes[0] || wishes.culprit == nodes[1]));
  char log[100];
  FAILS(INVALID_VALUE, cuGraphInstantiate_v2, &executable, graph, NULL, log, sizeof log);
  CHECK(strstr(log, "cycle"));
}

TEST(a_captured_copy_reads_pageable_memory_at_each_launch) {
  start();
  Handle add = kernel(HEADER ADD_ONE, "add_one"), graph;
  uint32_t in = 0, out = 0;
  Address scratch;
  OK(cuStreamBeginCapture_v2_ptsz, NULL, 0);
  OK(cuMemAllocAsync_ptsz, &scratch, 4, NULL);
  OK(cuMemcpyHtoDAsync_v2_ptsz, scratch, &in, 4, NULL);
  CHECK(LAUNCH(add, PER_THREAD_STREAM, scratch) == SUCCESS);
  OK(cuMemcpyDtoHAsync_v2_ptsz, &out, scratch, 4, NULL);
  OK(cuMemFreeAsync_ptsz, scratch, NULL);
  OK(cuStreamEndCapture_ptsz, NULL, &graph);
  Handle executable = instantiate(graph);
  for (in = 10; in < 13; in++) {
    run(executable);
    CHECK(out == in + 1);
  }
}

TEST(a_graph_can_leave_memory_for_the_program_to_free) {
  start();
  Handle stream = new_stream(), graph;
  Address word;
  OK(cuStreamBeginCapture_v2, stream, 0);
  OK(cuMemAllocAsync, &word, 4, stream);
  OK(cuMemsetD32Async, word, 7, 1, stream);
  OK(cuStreamEndCapture, stream, &graph);
  Handle executable = instantiate(graph);
  run(executable);
  OK(cuMemFreeAsync, word, stream);
  run(executable);
  OK(cuGraphExecDestroy, executable);
  OK(cuGraphDestroy, graph);
  CHECK(word_at(word) == 7);
  OK(cuMemFree_v2, word);
  FAILS(INVALID_VALUE, cuMemFree_v2, word);
  uint64_t reserved;
  OK(cuDeviceGetGraphMemAttribute, 0, 2, &reserved);
  CHECK(reserved == 0);
}

TEST(a_capture_shows_its_graph_and_its_last_nodes) {
  start();
  Handle stream = new_stream(), graph, ended, node, *last;
  Address word = zeroed(1);
  uint64_t id, same, *data;
  size_t count;
  int status;
  OK(cuStreamGetCaptureInfo, stream, &status, NULL);
  CHECK(status == 0);
  OK(cuStreamBeginCapture, stream);
  OK(cuMemsetD32Async, word, 1, 1, stream);
  OK(cuStreamGetCaptureInfo_v2, stream, &status, &id, &graph, &last, &count);
  CHECK(status == 1 && count == 1);
  OK(cuGraphAddEmptyNode, &node, graph, last, count);
  OK(cuStreamUpdateCaptureDependencies, stream, &node, 1, 1);
  OK(cuStreamGetCaptureInfo_v3, stream, &status, &same, NULL, &last, &data, &count);
  CHECK(same == id && count == 1 && last[0] == node && data[0] == 0);
  OK(cuStreamEndCapture, stream, &ended);
  CHECK(ended == graph);

  OK(cuStreamBeginCaptureToGraph, stream, graph, &node, NULL, 1, 0);
  OK(cuMemsetD32Async, word, 2, 1, stream);
  OK(cuStreamEndCapture, stream, NULL);
  run(instantiate(graph));
  CHECK(word_at(word) == 2);
}

TEST(an_allocation_or_a_synchronous_copy_spoils_a_capture) {
  start();
  Handle stream = new_stream(), graph = stream;
  Address word;
  int mode = 2;
  OK(cuStreamBeginCapture_v2, stream, 0);
  OK(cuThreadExchangeStreamCaptureMode, &mode);
  OK(cuMemAlloc_v2, &word, 4);
  OK(cuThreadExchangeStreamCaptureMode, &mode);
  FAILS(CAPTURE_UNSUPPORTED, cuMemFree_v2, word);
  FAILS(CAPTURE_INVALIDATED, cuStreamEndCapture, stream, &graph);
  CHECK(!graph && mode == 2);

  OK(cuStreamBeginCapture_v2, stream, 0);
  FAILS(CAPTURE_IMPLICIT, cuMemcpyDtoH_v2, &mode, word, 4);
  FAILS(CAPTURE_INVALIDATED, cuStreamEndCapture, stream, &graph);
}

static void close_end(void *end) { close((intptr_t)end); }

TEST(a_user_object_ends_with_its_graph) {
  start();
  Handle graph = new_graph(), object;
  int ends[2];
  CHECK(!pipe(ends));
  FAILS(INVALID_VALUE, cuUserObjectCreate, &object, ends[1], close_end, 1, 0);
  OK(cuUserObjectCreate, &object, ends[1], close_end, 1, 1);
  OK(cuGraphRetainUserObject, graph, object, 1, 1);
  OK(cuGraphDestroy, graph);
  wait_at_gate(ends[0]);
}

TEST(a_wait_for_a_value_lets_another_branch_write_it) {
  Handle context = start(), graph = new_graph(), waiting, writing;
  Address word = zeroed(1);
  Operation wait = {1, word, 5}, write = {2, word, 5};
  OK(cuGraphAddBatchMemOpNode, &waiting, graph, NULL, 0, &(ValuesNode){context, 1, &wait});
  OK(cuGraphAddBatchMemOpNode, &writing, graph, NULL, 0, &(ValuesNode){context, 1, &write});
  Handle executable = instantiate(graph);
  FAILS(INVALID_VALUE, cuGraphExecBatchMemOpNodeSetParams, executable, writing, &(ValuesNode){context, 1, &wait});
  write.value = 6;
  OK(cuGraphExecBatchMemOpNodeSetParams, executable, writing, &(ValuesNode){context, 1, &write});
  run(executable);
  CHECK(word_at(word) == 6);
}

TEST(the_nodes_of_an_executable_are_set_and_switched) {
  Handle context = start(), graph = new_graph(), nodes[4], events[2];
  Address word = zeroed(1);
  uint32_t results[2] = {1, 1}, is_enabled;
  for (int index = 0; index < 2; index++) OK(cuEventCreate, events + index, 0);
  OK(cuGraphAddMemsetNode, nodes, graph, NULL, 0, &(Set){word, 0, 1, 4, 1, 1}, context);
  KernelNode launch = add_one((void *[]){&word});
  OK(cuGraphAddKernelNode_v2, nodes + 1, graph, nodes, 1, &launch);
  OK(cuGraphAddHostNode, nodes + 2, graph, nodes + 1, 1, &(HostNode){twice, results});
  OK(cuGraphAddEventRecordNode, nodes + 3, graph, nodes + 2, 1, events[0]);
  Handle executable = instantiate(graph);
  OK(cuGraphUpload, executable, NULL);
  CHECK(word_at(word) == 0);

  AnyNode *node = blank(MEMSET);
  node->set = (Set){word, 0, 9, 4, 1, 1};
  OK(cuGraphExecNodeSetParams, executable, nodes[0], node);
  FAILS(INVALID_VALUE, cuGraphExecNodeSetParams, executable, nodes[1], node);
  FAILS(INVALID_VALUE, cuGraphExecMemsetNodeSetParams, executable, nodes[0], &(Set){word, 0, 9, 4, 0, 1}, context);
  OK(cuGraphNodeSetEnabled, executable, nodes[1], 0);
  OK(cuGraphNodeGetEnabled, executable, nodes[1], &is_enabled);
  OK(cuGraphExecHostNodeSetParams, executable, nodes[2], &(HostNode){twice, results + 1});
  OK(cuGraphExecEventRecordNodeSetEvent, executable, nodes[3], events[1]);
  run(executable);
  CHECK(!is_enabled && word_at(word) == 9 && results[0] == 1 && results[1] == 2);
  float milliseconds;
  OK(cuEventElapsedTime, &milliseconds, events[1], events[1]);
  FAILS(INVALID_HANDLE, cuEventElapsedTime, &milliseconds, events[0], events[1]);
}
