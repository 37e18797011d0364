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
  bool operator==(const TimedLabel&) const = default;
};

struct Decoded {
  std::vector<TimedLabel> labels;
  double score = 0;      // As ops::SearchResult's.
  std::string language;  // Empty unless the model was told one, or has detected one.
};

// Keeps a search's results to the end of its graph, and brings them to the host.
class SearchOutput {
 public:
  explicit SearchOutput(const ops::SearchResult& result);

  // Returns each utterance's result, once the run is over. The labels' times count the frames of
  // the search's input.
  std::vector<Decoded> results(const graph::Execution& execution) const;

 private:
  ops::SearchResult result_;
};

// Brings an output of integers to the host.
std::vector<int32_t> download_integers(const graph::Execution& execution,
                                       const graph::Tensor& tensor);

std::vector<int32_t> ids_of(std::span<const TimedLabel> labels);

}  // namespace headroom::nn
