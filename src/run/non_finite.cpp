#include "run/non_finite.h"

#include "graph/runtime/inspection.h"
#include "plan/packing.h"

namespace headroom::run {

void require_finite(const graph::Execution& execution, int instruction, const nn::MicroBatch& batch,
                    const std::string& preface) {
  const std::optional<graph::NonFinite> found = graph::find_non_finite(execution, instruction);
  if (!found) return;
  plan::Group affected(found->utterances.size());
  for (size_t i = 0; i < affected.size(); ++i) affected[i] = batch.utterances[found->utterances[i]];
  throw Incident{.kind = "nonfinite",
                 .action = "skipped",
                 .message = preface + describe(*found, execution.state().type()),
                 .batch = plan::batch_of({&affected, 1}),
                 .op = found->op};
}

}  // namespace headroom::run
