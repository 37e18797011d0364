#pragma once

#include "base/bad_input.h"
#include "infer/decode_queue.h"
#include "infer/inference.h"
#include "infer/stitcher.h"
#include "infer/windows.h"

namespace headroom::infer {

// A CTC head's likeliest tokens in each frame of a recording.
struct Frames {
  int listed = 0;  // The tokens for a frame: the blank, and then the labels, the best first.
  std::vector<nn::RankedToken> tokens;
  std::vector<double> times;  // When each frame starts.
  double seconds_each = 0;

  int64_t size() const { return std::ssize(times); }
  std::span<const nn::RankedToken> at(int64_t frame) const {
    return std::span(tokens).subspan(frame * listed, listed);
  }
};

// What a model makes of one recording. It joins the results of its windows as they come.
class Hearing {
 public:
  explicit Hearing(const Inference& inference) : inference_(inference) {}

  // Queues the whole recording, or its next window. The queue keeps the hearing alive.
  static void queue(const std::shared_ptr<Hearing>& hearing, data::Utterance utterance,
                    double start, DecodeQueue& queue);
  // Queues all of a reader's windows, as copies of `like`. It notes a problem in reading.
  static void queue(const std::shared_ptr<Hearing>& hearing, const data::Utterance& like,
                    WindowReader& reader, DecodeQueue& queue);

  // Call it once, after the queue has come to the last window.
  std::vector<Word> words() { return stitcher_.finish(); }

  std::optional<BadInput> problem;  // If there is one, the rest is incomplete.
  bool is_finite = true;
  std::string language;  // As nn::Decoded's, of the first window.
  double seconds = 0;
  Frames frames;  // Empty unless the evaluator lists them.

 private:
  void hear(const Transcript& transcript, const std::string& name, double start, double end);
  void add_frames(const std::vector<nn::RankedToken>& tokens, double start);

  const Inference& inference_;
  Stitcher stitcher_;
};

inline constexpr const char* kUndecoded = "not decoded";  // A BadInput's reason.

}  // namespace headroom::infer
