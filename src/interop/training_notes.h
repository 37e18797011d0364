#pragma once

#include <string>
#include <vector>

namespace headroom::interop {

// What another toolkit's config says of training alone. None of it changes a transcript.
struct TrainingNotes {
  enum class Stage { kAny, kPretraining };

  // An option that headroom does not implement.
  struct Lack {
    std::string option;     // Its name in the config.
    std::string complaint;  // Its place, its value, and the one that headroom implements.
    Stage stage;
  };
  // A weight of the loss or the like, which in headroom is the run's to set.
  struct Hint {
    std::string setting;  // As key=value.
    Stage stage;
  };

  std::vector<Lack> lacks;
  std::vector<Hint> hints;

  // Refuses the lacks that concern this training, unless `waived` names them, and logs the hints.
  void review(bool pretrains, const std::vector<std::string>& waived) const;
  // For a copy of the model in another format, which has no place for the lacks.
  void warn_of_loss() const;
};

}  // namespace headroom::interop
