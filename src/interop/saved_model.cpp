#include "interop/saved_model.h"

#include "base/io/names.h"
#include "base/log.h"
#include "checkpoint/shelf.h"
#include "interop/fairseq.h"
#include "interop/hugging_face.h"
#include "interop/icefall/checkpoint.h"
#include "interop/nemo/archive.h"
#include "interop/wav2vec2_folder.h"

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
  return {take<models::ModelConfig>(settings), take<data::FrontEndConfig>(settings),
          saved->tokenizer(), std::move(saved)};
}

// Names prove little: people call a .nemo file .tar, and PyTorch's .pt, .pth, .ckpt or .bin.
SavedModel open_file(const fs::path& path) {
  const data::ByteRange file(path, "missing model");
  const bool is_torch = checkpoint::TorchFile::may_start_with(file.read(0, 4));
  if (is_torch) {
    const checkpoint::TorchFile saved(file);
    if (icefall::is_checkpoint(saved)) return icefall::open_checkpoint(saved, path);
    if (is_fairseq(saved)) return open_fairseq(saved, path);
  }
  if (is_torch || path.extension() == ".safetensors" || path.extension() == ".json") {
    refuse(
        "{}: this is only a part of a model. Give the Hugging Face folder, the checkpoint or the "
        ".nemo file that has its config too.",
        path.string());
  }
  return nemo::open_archive(path);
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
  return model;
}

}  // namespace headroom::interop
