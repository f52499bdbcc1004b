// Streams, events and host functions.
#include "client.h"

TEST(queries_do_not_wait) {
  Handle stream, event;
  start();
  OK(cuStreamCreate, &stream, 0);
  OK(cuEventCreate, &event, 0);
  Gate gate = hold(stream);
  CHECK(LAUNCH(kernel(HEADER ".entry empty() { ret; }", "empty"), stream) == SUCCESS);
  OK(cuEventRecord, event, stream);
  FAILS(NOT_READY, cuStreamQuery, stream);
  FAILS(NOT_READY, cuEventQuery, event);
  open_gate(gate);
  OK(cuEventSynchronize, event);
  OK(cuEventQuery, event);
}

TEST(null_is_the_threads_stream_to_the_twins) {
  uint64_t legacy, own, by_twin;
  Handle other;
  start();
  OK(cuStreamGetId, NULL, &legacy);
  OK(cuStreamGetId, PER_THREAD_STREAM, &own);
  OK(cuStreamGetId_ptsz, NULL, &by_twin);
  CHECK(by_twin == own && own != legacy);
  OK(cuStreamGetId_ptsz, LEGACY_STREAM, &by_twin);
  CHECK(by_twin == legacy);
  OK(cuStreamCreate, &other, 0);
  Gate gate = hold(other);
  OK(cuStreamSynchronize_ptsz, NULL);
  FAILS(NOT_READY, cuStreamQuery, NULL);
  open_gate(gate);
}

TEST(a_stream_knows_how_it_was_made) {
  Handle context = start(), stream, owner;
  int flags, priority, least, greatest;
  OK(cuCtxGetStreamPriorityRange, &least, &greatest);
  OK(cuStreamCreateWithPriority, &stream, 1, -100);
  OK(cuCtxSetCurrent, NULL);
  OK(cuStreamGetFlags, stream, &flags);
  OK(cuStreamGetPriority, stream, &priority);
  OK(cuStreamGetCtx, stream, &owner);
  CHECK(flags == 1 && priority == greatest && owner == context);
}

static struct { Handle stream; int status, inner, in_context; pthread_t thread; } seen;

static void callback(Handle stream, int status, void *argument) {
  seen.stream = stream, seen.status = status, seen.thread = pthread_self();
  seen.inner = CALL(cuStreamSynchronize, stream);
  seen.in_context = CALL(cuCtxSynchronize);
}

TEST(a_callback_runs_on_another_thread_and_must_not_call_the_driver) {
  Handle stream;
  start();
  OK(cuStreamCreate, &stream, 0);
  FAILS(INVALID_VALUE, cuStreamAddCallback, stream, callback, NULL, 1);
  OK(cuStreamAddCallback, stream, callback, NULL, 0);
  OK(cuStreamSynchronize, stream);
  CHECK(seen.stream == stream && seen.status == SUCCESS && seen.inner == NOT_PERMITTED);
  CHECK(seen.in_context == NOT_PERMITTED);
  CHECK(!pthread_equal(seen.thread, pthread_self()));
}

static Handle context, add_one;
static Address counter;

static void *launch_many(void *nothing) {
  Handle stream;
  OK(cuCtxSetCurrent, context);
  OK(cuStreamCreate, &stream, 0);
  for (int i = 0; i < 250; i++) CHECK(LAUNCH(add_one, i % 50 ? stream : NULL, counter) == SUCCESS);
  OK(cuStreamDestroy_v2, stream);
  return NULL;
}

TEST(threads_launch_at_once) {
  pthread_t threads[4];
  context = start();
  add_one = kernel(HEADER ADD_ONE, "add_one");
  counter = zeroed(1);
  for (int i = 0; i < 4; i++) pthread_create(threads + i, NULL, launch_many, NULL);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  CHECK(word_at(counter) == 1000);
}
