#include "checkpoint/tensor_match.h"

#include "base/text.h"

namespace headroom::checkpoint {

void require_same_tensors(const formats::TensorSource& source,
                          const graph::ParameterSet& parameters, bool lacks_base) {
  std::map<std::string, formats::Dimensions> found = source.shapes();
  std::vector<std::string> problems;
  for (const auto* tensors : {&parameters.parameters(), &parameters.statistics()}) {
    for (const graph::NamedTensor& tensor : *tensors) {
      if (lacks_base && parameters.is_in_base(tensor)) continue;
      const auto entry = found.extract(tensor.name);
      if (!entry) {
        problems.push_back(tensor.name + " is missing");
      } else if (entry.mapped() != tensor.shape) {
        problems.push_back(fmt::format("{} is {}, not {}", tensor.name,
                                       formats::to_string(entry.mapped()),
                                       formats::to_string(tensor.shape)));
      }
    }
  }
  for (const auto& entry : found) problems.push_back(entry.first + " is left over");
  if (problems.empty()) return;
  const size_t count = problems.size();
  problems.resize(std::min<size_t>(count, 10));
  refuse(
      "{}: {} tensors do not match the model's config. Check that the two belong together.\n  {}",
      source.origin(), count, join(problems, "\n  "));
}

}  // namespace headroom::checkpoint
