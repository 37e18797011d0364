#pragma once

#include "nn/chunk_windows.h"
#include "nn/model.h"
#include "plan/planner.h"

namespace headroom::infer {

// A network that was built for streams, and what it runs on.
struct StreamModel {
  const nn::Network& network;
  const plan::Planner& planner;
  const graph::ModelState& state;
  graph::Arena& arena;
  nn::ChunkWindows windows;
  int subsampling;
  bool is_ctc;

  // The device memory that so many streams take, however long they are.
  int64_t bytes_for(int streams) const;
};

// Decodes some streams greedily, chunk by chunk. They begin together, and may end at any time, the
// last in the list first.
class StreamBatch {
 public:
  // What has arrived of a stream. It must include the next chunk's window.
  struct Arrived {
    std::string_view id;
    std::span<const float> features;
    int64_t first_frame, end_frame;       // Of those features, in the stream.
    std::vector<nn::TimedLabel>* labels;  // Those so far, or at least the latest.
    bool goes_on = false;                 // If not, no label lasts past `end_frame`.
  };

  // The model must outlive it.
  StreamBatch(const StreamModel& model, int streams);

  int64_t next_chunk() const { return chunk_; }

  // Runs the next chunk of the streams that still have one. Appends to each one's labels, whose
  // times count features from the stream's start; with CTC, the last one may also grow longer.
  // Throws as run_checked does.
  void advance(std::span<const Arrived> streams);

  // The graph's outputs can be read here after each chunk.
  std::function<void(const graph::Execution&)> after_chunk;

 private:
  void append(std::span<const nn::TimedLabel> found, const Arrived& stream,
              int32_t& sounding) const;

  const StreamModel& model_;
  graph::Carried carried_;
  int64_t chunk_ = 0;
  std::vector<data::Utterance> windows_;
  std::vector<int32_t> sounding_;  // For CTC: the label on each stream's latest frame, or -1.
};

}  // namespace headroom::infer
