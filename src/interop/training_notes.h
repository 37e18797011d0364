#pragma once

#include <string>
#include <vector>

namespace headroom::interop {

// The options in another toolkit's config that affect only training. None changes a transcript.
struct TrainingNotes {
  enum class Stage { kAny, kPretraining };

  // An option that headroom does not implement.
  struct Lack {
    std::string option;     // Its name in the config.
    std::string complaint;  // Its place, its value, and the one that headroom implements.
    Stage stage;
  };
  // A setting, such as a loss weight, that headroom takes from the run's config and not from the
  // model.
  struct Hint {
    std::string setting;  // As key=value.
    Stage stage;
  };

  std::vector<Lack> lacks;
  std::vector<Hint> hints;

  // Refuses the unimplemented options that affect this kind of training, unless `waived` names
  // them, and logs the hints.
  void review(bool pretrains, const std::vector<std::string>& waived) const;
  // Warns that a copy of the model in another format will lose the unimplemented options.
  void warn_of_loss() const;
};

}  // namespace headroom::interop
