#include "families/open_model.h"

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "checkpoint/retention.h"
#include "families/all.h"
#include "families/base_model.h"
#include "families/hub_models.h"
#include "formats/json_file.h"
#include "interop/adapters.h"
#include "interop/nemo/archive.h"
#include "interop/tensor_view.h"
#include "io/names.h"

namespace headroom::families {
namespace {

// `config`, with the saved values of the keys in one section.
template <class Config>
Config with_section(std::string_view section, Settings saved, const Config& config) {
  const Settings known = settings_of(config);
  std::erase_if(saved, [&](const Setting& setting) {
    return !setting.key.starts_with(section) ||
           std::ranges::count(known, setting.key, &Setting::key) == 0;
  });
  return configured(saved, config);
}

interop::SavedModel open_transformers_folder(const fs::path& folder) {
  const fs::path file = folder / "config.json";
  const std::string type =
      with_json_file(file, "the model's config",
                     [](const nlohmann::json& config) { return config.value("model_type", ""); });
  std::vector<std::string> known;
  for (const Entry& entry : all()) {
    for (const std::string& each : entry.interchange.transformers_types) {
      if (each == type) return entry.interchange.open_transformers(folder, import_defaults());
      known.push_back(each);
    }
  }
  refuse("{}: model_type is `{}`. Give a model of one of these types: {}.", file.string(), type,
         join(known, ", "));
}

interop::SavedModel open_checkpoint(const fs::path& folder, checkpoint::Weights weights) {
  auto saved = std::make_unique<checkpoint::Checkpoint>(folder, weights);
  if (saved->averaged_steps() > 0)
    log::info("{}: taking the average of {} steps' weights", folder.string(),
              saved->averaged_steps());
  interop::SavedModel model = model_of(*saved);
  if (!saved->progress().base_fingerprint) {
    model.weights = std::move(saved);
    return model;
  }
  model.base = recorded_init(*saved);
  auto base = std::make_unique<interop::TensorView>(open_base(*saved));
  auto whole = std::make_unique<interop::TensorView>(std::move(saved));
  base->drop([&](std::string_view name) { return whole->has(std::string(name)); });
  whole->include(std::move(base));
  model.weights = std::move(whole);
  return model;
}

// The format is detected from the contents, because extensions are unreliable: a .nemo file may be
// called .tar, and a PyTorch file .pt, .pth, .ckpt or .bin.
interop::SavedModel open_file(const fs::path& path) {
  const io::ByteRange file(path, "missing model");
  const bool is_torch = formats::TorchFile::may_start_with(file.read(0, 4));
  if (is_torch) {
    const formats::TorchFile saved(file);
    for (const Entry& entry : all()) {
      if (entry.interchange.open_torch_file == nullptr) continue;
      if (auto model = entry.interchange.open_torch_file(saved, path, import_defaults()))
        return std::move(*model);
    }
    if (interop::nemo::is_lightning_checkpoint(saved))
      return interop::nemo::open_lightning_checkpoint(saved, path, nemo_encoders());
  }
  if (is_torch || path.extension() == ".safetensors" || path.extension() == ".json") {
    refuse(
        "{}: this is only a part of a model. Give the Hugging Face folder, the checkpoint or the "
        ".nemo file that has its config too.",
        path.string());
  }
  return interop::nemo::open_archive(path, nemo_encoders());
}

// The folder's one .nemo file, or else the newest checkpoint-N of Transformers' Trainer.
std::optional<fs::path> model_within(const fs::path& folder) {
  constexpr std::string_view kPrefix = "checkpoint-";
  std::vector<fs::path> archives;
  std::map<int64_t, fs::path> checkpoints;
  for (const fs::path& path : io::list(folder)) {
    const std::string name = path.filename();
    if (path.extension() == ".nemo" && !name.starts_with('.')) archives.push_back(path);
    if (name.starts_with(kPrefix) && io::exists(path / "config.json"))
      checkpoints[leading_integer(name.substr(kPrefix.size()))] = path;
  }
  if (archives.size() > 1)
    refuse("{}: this folder has {} .nemo files. Give the one that you want.", folder.string(),
           archives.size());
  if (!archives.empty()) return archives.front();
  return checkpoints.empty() ? std::nullopt : std::optional(checkpoints.rbegin()->second);
}

// Explains the case of a TDT model whose config says RNN-T. Loading it would otherwise fail with
// only a mismatch of two shapes.
void refuse_unstated_durations(const interop::SavedModel& model) {
  if (!model.config.has_transducer() || model.config.has_durations()) return;
  const auto shapes = model.weights->shapes();
  const auto bias = shapes.find("joint.head.bias");
  if (bias == shapes.end() || bias->second.size() != 1) return;
  constexpr int64_t kMostDurations = 16;
  const int64_t extra = bias->second.front() - (model.config.vocabulary + 1);
  if (extra <= 0 || extra > kMostDurations) return;
  refuse(
      "{}: the config is RNN-T's, but joint.head has {} rows beyond its vocabulary, as TDT has for "
      "its durations. Make the config TDT's, with those durations.",
      model.weights->origin(), extra);
}

interop::SavedModel open_any(const fs::path& path, checkpoint::Weights weights) {
  if (hub::Name::is_one(path)) return open_any(download_model(path), weights);
  if (!io::exists(path)) {
    refuse("{}: there is no such model. Check the path.{}", path.string(),
           hub::is_repository(path.native()) && !io::exists(path.parent_path())
               ? fmt::format(" To download it from Hugging Face, write hf://{}.", path.string())
               : "");
  }
  if (!io::is_folder(path)) return open_file(path);
  if (checkpoint::Checkpoint::is_at(path)) return open_checkpoint(path, weights);
  if (io::exists(path / "config.json")) return open_transformers_folder(path);
  if (io::exists(path / interop::nemo::kConfigFile))
    return interop::nemo::open_archive(path, nemo_encoders());
  if (io::exists(path / "adapter_config.json")) {
    refuse(
        "{}: this is only an adapter of PEFT. Merge it into its model with merge_and_unload(), and "
        "give the folder that you save that in.",
        path.string());
  }
  const std::vector<int64_t> steps = checkpoint::saved_steps(path);
  if (steps.empty()) {
    if (const std::optional<fs::path> within = model_within(path)) {
      log::info("taking {}", within->string());
      return open_any(*within, weights);
    }
    refuse(
        "{}: found no model here. Give a run folder that has a checkpoint, a checkpoint, a "
        "Hugging Face folder with config.json, a .nemo file, or fairseq's or icefall's .pt file.",
        path.string());
  }
  return open_checkpoint(checkpoint::newest_usable(path, steps, weights), weights);
}

}  // namespace

interop::SavedModel model_of(const checkpoint::Checkpoint& saved) {
  return {with_section("model.", saved.config(), default_config()),
          with_section("features.", saved.config(), data::FrontEndConfig{}), saved.tokenizer()};
}

interop::SavedModel open_model(const fs::path& path, checkpoint::Weights weights) {
  interop::SavedModel model = open_unmerged(path, weights);
  interop::merge_adapters(model);
  return model;
}

interop::SavedModel open_unmerged(const fs::path& path, checkpoint::Weights weights) {
  interop::SavedModel model = open_any(path, weights);
  model.config.validate();
  model.front_end.validate();
  if (model.tokenizer->size() != model.config.vocabulary) {
    refuse("{}: the tokenizer has {} pieces, and the model {}. Check that the two belong together.",
           path.string(), model.tokenizer->size(), model.config.vocabulary);
  }
  refuse_unstated_durations(model);
  return model;
}

}  // namespace headroom::families
