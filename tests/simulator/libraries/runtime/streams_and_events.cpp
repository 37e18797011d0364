#include <cmath>
#include <memory>
#include "tests/simulator/card/clock.h"
#include "tests/simulator/card/report.h"
#include "tests/simulator/card/streams.h"
#include "tests/simulator/libraries/runtime/context.h"

using namespace headroom::sim;
using namespace headroom::sim::runtime;

// One that was never recorded holds nothing back (Runtime API, cudaEventRecord).
struct CUevent_st {  // NOLINT(readability-identifier-naming)
  Moment recorded;
  std::shared_ptr<double>
      milliseconds;  // Null without timing, and NaN until its stream gets there.
};

namespace {

cudaError_t make_stream(cudaStream_t* stream, unsigned flags) {
  *stream = create_stream((flags & cudaStreamNonBlocking) == 0);
  return cudaSuccess;
}

// A wait that fails tells of an error in the work, so that work is over by then all the same.
template <class End>
cudaError_t wait_for(const char* function, const End& end) {
  const Call call(function);
  const cudaError_t status = enter_context();
  if (status == cudaSuccess) wait_on_host(end());
  return remember(status == cudaSuccess ? injected_status(call) : status);
}

}  // namespace

cudaError_t cudaDeviceGetStreamPriorityRange(int* lowest, int* highest) {
  return with_context(__func__, [&] {
    *lowest = 0;
    *highest = -5;
    return cudaSuccess;
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return with_context(__func__, [&] { return make_stream(stream, flags); });
}

// A priority promises no order.
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int /*priority*/) {
  return with_context(__func__, [&] { return make_stream(stream, flags); });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return with_context(__func__, [&] {
    if (stream == nullptr) return cudaErrorInvalidValue;
    destroy_stream(stream);
    return cudaSuccess;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  report("wait", 0, __func__);
  return wait_for(__func__, [&] { return end_of(stream); });
}

cudaError_t cudaDeviceSynchronize() { return wait_for(__func__, end_of_all_streams); }

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return with_context(__func__,
                      [&] { return poll(end_of(stream)) ? cudaSuccess : cudaErrorNotReady; });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return with_context(__func__, [&] {
    if (settings().skip != "cudaStreamWaitEvent") wait_in_stream(stream, event->recorded);
    return cudaSuccess;
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return with_context(__func__, [&] {
    *event = new CUevent_st;
    if ((flags & cudaEventDisableTiming) == 0)
      (*event)->milliseconds = std::make_shared<double>(NAN);
    return cudaSuccess;
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return with_context(__func__, [&] {
    delete event;
    return cudaSuccess;
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return with_context(__func__, [&] {
    if (event->milliseconds) {
      enqueue(stream, {"cudaEventRecord", [time = event->milliseconds] {
                         *time = clock_milliseconds();
                         return Progress::kDone;
                       }});
    }
    event->recorded = end_of(stream);
    return cudaSuccess;
  });
}

// Runtime API, cudaEventElapsedTime.
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return with_context(__func__, [&] {
    if (!start->milliseconds || !end->milliseconds) return cudaErrorInvalidResourceHandle;
    *milliseconds = static_cast<float>(*end->milliseconds - *start->milliseconds);
    return std::isnan(*milliseconds) ? cudaErrorNotReady : cudaSuccess;
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return wait_for(__func__, [&] { return event->recorded; });
}
