#include "infer/decode_queue.h"

namespace headroom::infer {

void DecodeQueue::add(data::Utterance utterance, std::function<void(const Transcript&)> take) {
  actions_.emplace_back(
      [this, index = utterances_.size(), take = std::move(take)] { take(transcripts_[index]); });
  seconds_ += utterance.seconds;
  utterances_.push_back(std::move(utterance));
  if (seconds_ >= evaluator_.chunk_seconds()) flush();
}

void DecodeQueue::then(std::function<void()> action) {
  if (actions_.empty()) return action();
  actions_.push_back(std::move(action));
}

void DecodeQueue::flush() {
  if (actions_.empty()) return;
  transcripts_ = evaluator_.transcribe(utterances_);
  utterances_.clear();
  seconds_ = 0;
  for (const std::function<void()>& action : std::exchange(actions_, {})) action();
}

}  // namespace headroom::infer
