#include "families/zipformer/icefall_import.h"

#include <bit>

#include "base/error.h"
#include "families/zipformer/chunks.h"
#include "families/zipformer/icefall_architecture.h"
#include "interop/icefall/checkpoint.h"
#include "interop/icefall/tokens.h"
#include "interop/tensor_view.h"
#include "io/names.h"

namespace headroom::zipformer {
namespace {

using interop::icefall::option;

// The settings that a checkpoint does not record, or need not.
struct Notes {
  data::FrontEndConfig front_end;
  ChunkConfig chunks;
  int position_width = 4;
  int max_symbols = 1;
  fs::path tokenizer;

  void declare(Schema& schema) {
    front_end.declare(schema);
    chunks.declare(schema);
    schema.add("model.zipformer.position_width", position_width, {1, 1024}, "pos_head_dim");
    schema.add("model.transducer.max_symbols", max_symbols, {1, 1000}, "max_sym_per_frame");
    schema.add("tokenizer.path", tokenizer, "Its bpe.model or tokens.txt, or their folder");
  }
};

Notes read_notes(const formats::TorchFile& file, const fs::path& path) {
  const fs::path own = fs::path(path).replace_extension(kNotesFile);
  const fs::path beside = io::exists(own) ? own : path.parent_path() / kNotesFile;
  Settings settings = {option(file, path, "feature_dim", "features.mel_bins"),
                       option(file, path, "pos_head_dim", "model.zipformer.position_width")};
  // Take the first stack's position width. If other stacks differ, their tensors' shapes are
  // refused later.
  if (settings.back().is_list) settings.back() = {settings.back().key, {settings.back().values[0]}};
  for (Setting setting :
       {option(file, path, "chunk_size", "model.zipformer.chunk_sizes"),
        option(file, path, "left_context_frames", "model.zipformer.left_contexts")}) {
    if (!setting.values.empty()) settings.push_back(std::move(setting));
  }
  if (io::exists(beside)) {
    for (Setting& setting : read_settings(beside)) {
      if (setting.key == "tokenizer.path" && setting.values.size() == 1)
        setting.values[0] = path.parent_path() / setting.values[0];
      settings.push_back(std::move(setting));
    }
  }
  return configured(settings,
                    Notes{icefall_front_end(configured<Notes>(settings).front_end.sample_rate)});
}

void adapt_tensors(interop::TensorView& weights, const nn::ModelConfig& config) {
  for (const auto& [name, shape] : weights.shapes()) {
    const std::string_view parent = std::string_view(name).substr(0, name.rfind('.'));
    const bool of_layer = !parent.empty() && std::isdigit(static_cast<uint8_t>(parent.back())) != 0;
    const auto is_this = [&own = name](std::string_view each) { return each == own; };
    if (of_layer && name.ends_with(".bypass_scale"))
      weights.drop(is_this);  // icefall never uses it.
    if (name.ends_with(".log_scale") && shape.empty()) reshape_tensor(weights, name, {1});
  }
  move_blank(weights, 0, config.vocabulary);
}

}  // namespace

// Lhotse's frames are 25 ms long and 10 ms apart at any rate.
data::FrontEndConfig icefall_front_end(int sample_rate) {
  return {.kind = data::FrontEndConfig::Kind::kFbank,
          .sample_rate = sample_rate,
          .window = sample_rate / 40,
          .hop = sample_rate / 100,
          .fft_size = static_cast<int>(std::bit_ceil<unsigned>(sample_rate / 40)),
          .dither = 0,
          .normalize = data::FrontEndConfig::Normalization::kNone};
}

void move_blank(interop::TensorView& weights, int from, int to) {
  for (const std::string part : {"decoder.embedding", "joiner.output_linear", "simple_am_proj",
                                 "simple_lm_proj", "ctc_output.1"}) {
    for (const char* kind : {".weight", ".bias"}) weights.move_row(part + kind, from, to);
  }
}

void reshape_tensor(interop::TensorView& weights, const std::string& name,
                    formats::Dimensions shape) {
  std::vector<float> values = weights.read(name, 0, formats::element_count(shape));
  weights.drop([&](std::string_view each) { return each == name; });
  weights.add(name, std::move(shape), std::move(values));
}

std::optional<interop::SavedModel> open_icefall(const formats::TorchFile& file,
                                                const fs::path& path,
                                                const nn::ModelConfig& defaults) {
  if (!interop::icefall::is_checkpoint(file)) return std::nullopt;
  auto weights = std::make_unique<interop::TensorView>(file.tensors(*file.root().find("model")));
  weights->drop_wrappers();
  const Notes notes = read_notes(file, path);
  Settings settings = read_architecture(*weights, notes.front_end.mel_bins, notes.position_width);
  Setting unmasked = option(file, path, "encoder_unmasked_dim", "model.zipformer.unmasked_widths");
  if (!unmasked.values.empty()) settings.push_back(std::move(unmasked));

  if (std::ranges::any_of(settings, [](const Setting& each) {
        return each.key == "model.zipformer.causal" && each.values.front() == "true";
      }))
    std::ranges::copy(settings_of(notes.chunks), std::back_inserter(settings));

  interop::SavedModel model{configured(settings, defaults), notes.front_end};
  model.config.dropout.head = 0.1;
  model.config.transducer.max_symbols = notes.max_symbols;
  model.tokenizer =
      interop::icefall::read_tokens(notes.tokenizer, path, model.config.vocabulary + 1);
  adapt_tensors(*weights, model.config);
  model.weights = std::move(weights);
  return model;
}

}  // namespace headroom::zipformer
