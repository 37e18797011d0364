#pragma once

#include "comm/world.h"
#include "infer/evaluator.h"
#include "infer/scoring/error_rate.h"
#include "run/run_folder.h"

namespace headroom::infer {

// How a model did on some utterances.
struct Score {
  struct Sums {
    double loss = 0, loss_divisor = 0;
    int64_t utterances = 0, undecoded = 0;
    nn::Metrics metrics;
  };

  scoring::Tally errors;  // Empty in pre-training.
  Sums sums;

  Score() = default;
  // With no `normalize`, the transcript's words are not looked at.
  Score(const data::Utterance& utterance, const Transcript& transcript,
        std::optional<scoring::Normalize> normalize);
  Score& operator+=(const Score& other);

  // The mean for an utterance, unless the model divides its loss by something else. NaN if nothing
  // has a loss.
  double loss() const;
  // The raw `wer` and `cer`, the loss, and `normalized`, which lists at most `confusions` word
  // pairs.
  Json to_json(size_t confusions) const;
};

// The scores of the sets that make up a corpus, one to a store.
class SetScores {
 public:
  SetScores(const data::Corpus& corpus, const std::vector<fs::path>& sources);

  // `index` is the utterance's in the corpus.
  void add(int64_t index, const Score& score);
  // Collective. Rank 0 ends up with the sums of all ranks.
  void gather(const comm::World& world);

  const std::vector<std::string>& names() const { return names_; }
  const std::vector<Score>& sets() const { return sets_; }
  Score total() const;
  // For each set, its `name` and Score::to_json().
  Json to_json(size_t confusions) const;

 private:
  std::vector<std::string> names_;
  std::vector<int64_t> ends_;
  std::vector<Score> sets_;
};

}  // namespace headroom::infer
