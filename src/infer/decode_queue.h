#pragma once

#include "infer/evaluator.h"

namespace headroom::infer {

// Holds utterances until they fill a batch, whichever recordings they come from. Everything that
// it is given to call, it calls in the order given.
class DecodeQueue {
 public:
  explicit DecodeQueue(Evaluator& evaluator) : evaluator_(evaluator) {}

  void add(data::Utterance utterance, std::function<void(const Transcript&)> take);
  void then(std::function<void()> action);
  void flush();

 private:
  Evaluator& evaluator_;
  std::vector<data::Utterance> utterances_;
  std::vector<Transcript> transcripts_;
  std::vector<std::function<void()>> actions_;
  double seconds_ = 0;
};

}  // namespace headroom::infer
