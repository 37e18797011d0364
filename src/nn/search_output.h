#pragma once

#include <cstdint>
#include <vector>

#include "graph/runtime/execution.h"
#include "ops/search/search.h"

namespace headroom::nn {

// A label, and the frames from `first` to before `end` on which it was heard.
struct TimedLabel {
  int32_t label;
  int first, end;
  float probability = 1;

  bool operator==(const TimedLabel& other) const {
    return label == other.label && first == other.first && end == other.end;
  }
};

struct RankedToken {
  int32_t token;  // -1 if the vocabulary has no more.
  float log_probability;
};

struct Decoded {
  std::vector<TimedLabel> labels;
  double score = 0;      // As ops::SearchResult's.
  std::string language;  // Empty unless the model was told one, or has detected one.
  std::vector<RankedToken> best_tokens;  // As ops::best_tokens gives them, if it was asked.
};

// Keeps a search's results to the end of its graph, and brings them to the host.
class SearchOutput {
 public:
  explicit SearchOutput(const ops::SearchResult& result, graph::Tensor best_tokens = {});

  // Returns each utterance's result, once the run is over. The labels' times count the frames of
  // the search's input.
  std::vector<Decoded> results(const graph::Execution& execution) const;

 private:
  ops::SearchResult result_;
  graph::Tensor best_tokens_;
};

// Brings an output of integers to the host.
std::vector<int32_t> download_integers(const graph::Execution& execution,
                                       const graph::Tensor& tensor);

std::vector<int32_t> ids_of(std::span<const TimedLabel> labels);

}  // namespace headroom::nn
