#pragma once

#include <functional>
#include <string>

#include "nn/micro_batch.h"

namespace headroom::run {

// Something that went wrong on this rank, and what was done about it.
struct Incident {
  std::string kind, action;  // docs/formats.md lists them.
  std::string message;
  nn::MicroBatch batch;  // The utterances concerned.
  int64_t bytes = 0;
  std::string op;
};

using IncidentSink = std::function<void(const Incident&)>;

}  // namespace headroom::run
