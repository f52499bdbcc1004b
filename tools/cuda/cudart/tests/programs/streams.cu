// Streams, events, callbacks, and the per-thread default stream.
#include "test.h"

TEST(an_event_orders_two_streams) {
  Handle first = new_stream(NON_BLOCKING), second = new_stream(NON_BLOCKING), start, end;
  int *word = zeroed(), *copy = zeroed();
  OK(cudaEventCreate, &start);
  OK(cudaEventCreateWithFlags, &end, 0);
  OK(cudaEventRecord, start, first);
  Gate gate(first);
  add<<<1, 1, 0, first>>>(word, 3);
  OK(cudaEventRecordWithFlags, end, first, 0);
  OK(cudaStreamWaitEvent, second, end, 0);
  OK(cudaMemcpyAsync, copy, word, 4, WITHIN_DEVICE, second);
  CHECK(CALL(cudaEventQuery, end) == NOT_READY && CALL(cudaStreamQuery, second) == NOT_READY);

  gate.open();
  OK(cudaStreamSynchronize, second);
  float milliseconds = -1;
  OK(cudaEventSynchronize, end);
  OK(cudaEventElapsedTime, &milliseconds, start, end);
  CHECK(fetch(copy) == 3 && milliseconds >= 0);
  OK(cudaEventDestroy, end);
  OK(cudaStreamDestroy, first);
  FAILS(INVALID_HANDLE, cudaStreamQuery, first);
}

TEST(a_stream_describes_itself) {
  Handle plain, urgent;
  int least, greatest, priority, device = -1;
  unsigned flags;
  uint64_t ids[2];
  OK(cudaDeviceGetStreamPriorityRange, &least, &greatest);
  OK(cudaStreamCreate, &plain);
  OK(cudaStreamCreateWithPriority, &urgent, NON_BLOCKING, greatest);
  OK(cudaStreamGetFlags, urgent, &flags);
  OK(cudaStreamGetPriority, urgent, &priority);
  OK(cudaStreamGetDevice, urgent, &device);
  OK(cudaStreamGetId, plain, &ids[0]);
  OK(cudaStreamGetId, urgent, &ids[1]);
  CHECK(flags == NON_BLOCKING && priority == greatest && device == 0 && ids[0] != ids[1]);

  const int SYNCHRONISATION_POLICY = 3, YIELD = 3;
  alignas(8) int given[16] = {YIELD}, found[16];
  OK(cudaStreamSetAttribute, plain, SYNCHRONISATION_POLICY, given);
  OK(cudaStreamCopyAttributes, urgent, plain);
  OK(cudaStreamGetAttribute, urgent, SYNCHRONISATION_POLICY, found);
  CHECK(found[0] == YIELD);
}

TEST(a_callback_sees_what_came_before_it) {
  static Handle stream = new_stream();
  static int *pinned, seen;
  int *word = zeroed();
  OK(cudaMallocHost, &pinned, 4);
  add<<<1, 1, 0, stream>>>(word, 8);
  OK(cudaMemcpyAsync, pinned, word, 4, TO_HOST, stream);
  void (*callback)(Handle, int, void *) = [](Handle own, int status, void *argument) {
    CHECK(own == stream && status == SUCCESS);
    *(int *)argument = *pinned;
  };
  OK(cudaStreamAddCallback, stream, callback, &seen, 0);
  OK(cudaStreamSynchronize, stream);
  CHECK(seen == 8);
}

TEST(each_thread_has_a_default_stream_of_its_own) {
  static int *word = zeroed(), *other = zeroed(), amount = 1;
  static uint64_t own_id, id;
  OK(cudaStreamGetId, PER_THREAD_STREAM, &own_id);
  OK(cudaStreamGetId_ptsz, nullptr, &id);
  CHECK(id == own_id);

  Gate gate(PER_THREAD_STREAM);
  void *arguments[] = {&word, &amount};
  OK(cudaLaunchKernel_ptsz, add, dim3(), dim3(), arguments, 0, nullptr);
  CHECK(CALL(cudaStreamQuery_ptsz, nullptr) == NOT_READY);
  // On the legacy stream, each of these would wait for the gate.
  in_another_thread([] {
    int found[2];
    OK(cudaMemset_ptds, other, 1, 4);
    OK(cudaMemsetAsync_ptsz, other, 2, 1, nullptr);
    OK(cudaMemcpy_ptds, &found[0], other, 4, TO_HOST);
    OK(cudaMemcpyAsync_ptsz, &found[1], word, 4, TO_HOST, nullptr);
    OK(cudaStreamSynchronize_ptsz, nullptr);
    CHECK(found[0] == 0x01010102 && found[1] == 0);
  });
  gate.open();
  CHECK(fetch(word) == 1);
}
