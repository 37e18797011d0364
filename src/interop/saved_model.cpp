#include "interop/saved_model.h"

#include "base/log.h"
#include "base/units.h"
#include "checkpoint/retention.h"
#include "interop/fairseq.h"
#include "interop/hugging_face.h"
#include "interop/icefall/checkpoint.h"
#include "interop/nemo/archive.h"
#include "interop/wav2vec2_folder.h"
#include "io/names.h"

namespace headroom::interop {
namespace {

// A Config with the saved values of the keys that it has.
template <class Config>
Config take(const Settings& saved) {
  const Settings known = settings_of(Config{});
  Settings own = saved;
  std::erase_if(own, [&](const Setting& setting) {
    return std::none_of(known.begin(), known.end(),
                        [&](const Setting& each) { return each.key == setting.key; });
  });
  return configured<Config>(own);
}

SavedModel open_checkpoint(const fs::path& folder, checkpoint::Weights weights) {
  auto saved = std::make_unique<checkpoint::Checkpoint>(folder, weights);
  if (saved->averaged_steps() > 0)
    log::info("{}: taking the average of {} steps' weights", folder.string(),
              saved->averaged_steps());
  const Settings settings = saved->config();
  return {take<nn::ModelConfig>(settings), take<data::FrontEndConfig>(settings), saved->tokenizer(),
          std::move(saved)};
}

// Names prove little: people call a .nemo file .tar, and PyTorch's .pt, .pth, .ckpt or .bin.
SavedModel open_file(const fs::path& path) {
  const io::ByteRange file(path, "missing model");
  const bool is_torch = formats::TorchFile::may_start_with(file.read(0, 4));
  if (is_torch) {
    const formats::TorchFile saved(file);
    if (icefall::is_checkpoint(saved)) return icefall::open_checkpoint(saved, path);
    if (is_fairseq(saved)) return open_fairseq(saved, path);
    if (nemo::is_lightning_checkpoint(saved)) return nemo::open_lightning_checkpoint(saved, path);
  }
  if (is_torch || path.extension() == ".safetensors" || path.extension() == ".json") {
    refuse(
        "{}: this is only a part of a model. Give the Hugging Face folder, the checkpoint or the "
        ".nemo file that has its config too.",
        path.string());
  }
  return nemo::open_archive(path);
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

// Its other refusal would give only two shapes.
void refuse_unstated_durations(const SavedModel& model) {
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

SavedModel open_any(const fs::path& path, checkpoint::Weights weights) {
  if (!io::exists(path)) refuse("{}: there is no such model. Check the path.", path.string());
  if (!io::is_folder(path)) return open_file(path);
  if (checkpoint::Checkpoint::is_at(path)) return open_checkpoint(path, weights);
  if (io::exists(path / "config.json"))
    return holds_wav2vec2(path) ? open_wav2vec2(path) : open_hugging_face(path);
  if (io::exists(path / nemo::kConfigFile)) return nemo::open_archive(path);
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

SavedModel open_model(const fs::path& path, checkpoint::Weights weights) {
  SavedModel model = open_any(path, weights);
  model.config.validate();
  model.front_end.validate();
  if (model.tokenizer->size() != model.config.vocabulary) {
    refuse("{}: the tokenizer has {} pieces, and the model {}. Check that the two belong together.",
           path.string(), model.tokenizer->size(), model.config.vocabulary);
  }
  refuse_unstated_durations(model);
  return model;
}

}  // namespace headroom::interop
