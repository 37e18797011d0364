#include "interop/training_notes.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"

namespace headroom::interop {

void TrainingNotes::review(bool pretrains, const std::vector<std::string>& waived) const {
  const auto applies = [&](Stage stage) { return stage == Stage::kAny || pretrains; };
  std::vector<std::string> options, complaints, settings;
  for (const Lack& lack : lacks) {
    if (!applies(lack.stage)) continue;
    if (std::find(options.begin(), options.end(), lack.option) == options.end())
      options.push_back(lack.option);
    if (std::find(waived.begin(), waived.end(), lack.option) == waived.end())
      complaints.push_back(lack.complaint);
  }
  if (!complaints.empty()) {
    refuse("{}. That matters only in training; to train without it, add 'model.init_without=[{}]'.",
           join(complaints, "; "), join(options, ", "));
  }
  if (!options.empty()) log::info("training without the model's {}", join(options, ", "));
  for (const Hint& hint : hints) {
    if (applies(hint.stage)) settings.push_back(hint.setting);
  }
  if (!settings.empty()) {
    log::info("the model's own config amounts to {}; in headroom the run's config sets these",
              join(settings, " "));
  }
}

void TrainingNotes::warn_of_loss() const {
  for (const Lack& lack : lacks) log::warn("{}. The result leaves it out", lack.complaint);
}

}  // namespace headroom::interop
