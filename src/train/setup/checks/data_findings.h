#pragma once

#include "comm/world.h"
#include "train/setup/listing.h"

namespace headroom::train {

// What a scan of all the training transcripts shows, for the checks before step 1.
struct DataFindings {
  // Collective. Each rank scans a portion, and rank 0 gets the results. `validation` is null if
  // there is none, and `tokenizer` if it is yet to be learned.
  DataFindings(const comm::World& world, const Config& config, const Listing& training,
               const Listing* validation, const data::Tokenizer* tokenizer);

  bool has_text = false;
  std::vector<int64_t> unalignable;  // Training utterances with too few frames, ascending.
  // Those with more audio or more tokens than the model takes, ascending.
  std::vector<int64_t> too_long;
  std::string label_problem;          // With a language or a transcript; empty if none.
  std::vector<int64_t> shared_clips;  // See SharedClips.
  bool sought_all_clips = true;
};

}  // namespace headroom::train
