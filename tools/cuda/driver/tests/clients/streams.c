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
