#include "families/base_model.h"

#include "base/log.h"
#include "checkpoint/fingerprint.h"
#include "families/open_model.h"
#include "hub/name.h"
#include "io/names.h"

namespace headroom::families {

namespace {

fs::path base_folder_of(const checkpoint::Checkpoint& saved) {
  return fs::weakly_canonical(saved.folder() / ".." / ".." / kBaseFolder);
}

// Null unless the folder holds the right weights.
std::unique_ptr<checkpoint::Checkpoint> open_own_base(const checkpoint::Checkpoint& saved) {
  const fs::path folder = base_folder_of(saved);
  if (!checkpoint::Checkpoint::is_at(folder)) return nullptr;
  auto base = std::make_unique<checkpoint::Checkpoint>(folder);
  if (base->progress().init_fingerprint != saved.progress().base_fingerprint) return nullptr;
  return base;
}

}  // namespace

uint64_t store_base(const fs::path& run, nn::ModelConfig config,
                    const data::FrontEndConfig& front_end, const data::Tokenizer& tokenizer,
                    const formats::TensorSource& weights) {
  const fs::path folder = run / kBaseFolder, draft = folder.string() + ".partial";
  // Older run folders were not checked for this name, so it may be the user's own.
  if (io::exists(folder) && !io::list(folder).empty() && !checkpoint::Checkpoint::is_at(folder))
    refuse(
        "{}: a run with adapters keeps its base model here. Move this away, or give --out a new "
        "folder.",
        folder.string());
  io::remove(draft);
  make_folder(draft);
  config.lora = {};
  const uint64_t fingerprint = interop::write_model(config, front_end, tokenizer, weights, draft);
  io::remove(folder);
  rename_durably(draft, folder);
  return fingerprint;
}

fs::path recorded_init(const checkpoint::Checkpoint& saved) {
  const Settings& config = saved.config();
  const auto init = std::ranges::find(config, "model.init", &Setting::key);
  return init != config.end() && !init->values.empty() ? init->values.front() : "";
}

bool has_own_base(const checkpoint::Checkpoint& saved) { return open_own_base(saved) != nullptr; }

std::unique_ptr<formats::TensorSource> open_base(const checkpoint::Checkpoint& saved) {
  if (auto base = open_own_base(saved)) return base;
  const fs::path folder = base_folder_of(saved);
  const char* const problem =
      checkpoint::Checkpoint::is_at(folder) ? "holds other weights" : "is missing";
  if (const fs::path init = recorded_init(saved); hub::Name::is_one(init) || io::exists(init)) {
    std::unique_ptr<formats::TensorSource> weights = open_model(init).weights;
    if (checkpoint::fingerprint_of(*weights) == saved.progress().base_fingerprint) {
      log::info("{} {}, so the base model is taken from {}", folder.string(), problem,
                init.string());
      return weights;
    }
  }
  refuse(
      "{}: this checkpoint holds only adapters, and their base model, {}, {}. Put the run's `{}` "
      "folder back, or the original model at {}. To copy a model out of its run, use `export` or "
      "`average`.",
      saved.origin(), folder.string(), problem, kBaseFolder, recorded_init(saved).string());
}

}  // namespace headroom::families
