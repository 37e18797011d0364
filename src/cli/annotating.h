#pragma once

#include "cli/commands.h"
#include "infer/jobs/annotation.h"

// What the commands that decode on all ranks share.
namespace headroom::cli {

// The keys of a command that reads recordings of any length.
struct WindowedConfig {
  infer::InferenceConfig inference;
  double window_seconds = 0;

  void declare(Schema& schema);
  void validate() const;
  double window_for(const nn::ModelConfig& model) const;
};

// The flags --out, --ctm and --srt.
class ManifestFlags {
 public:
  explicit ManifestFlags(Arguments& arguments);
  // Collective. Refuses any that exists.
  infer::Annotation::Files files(const comm::World& world) const;

 private:
  std::string manifest_, ctm_, srt_;
};

// Of all a command's settings, those that its results depend on.
Settings deciding(Settings settings);

}  // namespace headroom::cli
