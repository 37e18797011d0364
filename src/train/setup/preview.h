#pragma once

#include "train/setup/listing.h"

namespace headroom::train {

// What can be known of a run's data in seconds, without preparing it: stores are opened, but of a
// manifest only the lines are read, and a tokenizer that is yet to be learned is estimated.
// Silence is taken to stay, since only the audio tells how much trimming removes.
class Preview {
 public:
  explicit Preview(const Config& config);
  Preview(const Preview&) = delete;
  Preview& operator=(const Preview&) = delete;

  int vocabulary() const { return vocabulary_; }
  const plan::Workload& workload() const { return workload_; }
  // Each is null where the config names none, or it is yet to be learned.
  const Listing* training() const { return training_.get(); }
  const Listing* validation() const { return validation_.get(); }
  const data::Tokenizer* tokenizer() const { return tokenizer_.get(); }

 private:
  void describe(const Listing& listing, const Config& config);

  std::unique_ptr<data::Tokenizer> tokenizer_;
  std::unique_ptr<Listing> training_, validation_;
  int vocabulary_;
  plan::Workload workload_;
};

}  // namespace headroom::train
