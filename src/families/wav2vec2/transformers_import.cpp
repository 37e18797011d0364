#include "families/wav2vec2/transformers_import.h"

#include <algorithm>

#include "data/text/characters.h"
#include "data/text/letters.h"
#include "families/wav2vec2/config.h"
#include "formats/json_file.h"
#include "interop/fields.h"
#include "interop/transformers/config.h"
#include "interop/transformers/weights.h"
#include "io/names.h"
#include "nn/model.h"

namespace headroom::wav2vec2 {
namespace {

using nlohmann::json;
using nn::ModelConfig;

void map_architecture(const interop::Fields& config) {
  config.set("model.family", "wav2vec2", "model_type");
  config.map("model.encoder.width", "hidden_size", 768);
  config.map("model.encoder.blocks", "num_hidden_layers", 12);
  config.map("model.encoder.heads", "num_attention_heads", 12);
  config.map("model.encoder.feed_forward", "intermediate_size", 3072);
  const Config base;
  config.map("model.wav2vec2.conv_channels", "conv_dim", base.conv_channels);
  config.map("model.wav2vec2.conv_taps", "conv_kernel", base.conv_taps);
  config.map("model.wav2vec2.conv_strides", "conv_stride", base.conv_strides);
  config.map("model.wav2vec2.conv_biases", "conv_bias", false);
  config.map("model.wav2vec2.conv_norm", "feat_extract_norm", "group");
  config.map("model.wav2vec2.position_taps", "num_conv_pos_embeddings", 128);
  config.map("model.wav2vec2.position_groups", "num_conv_pos_embedding_groups", 16);
  config.map("model.wav2vec2.norm_first", "do_stable_layer_norm", false);
  config.map("model.wav2vec2.codebooks", "num_codevector_groups", 2);
  config.map("model.wav2vec2.codebook_entries", "num_codevectors_per_group", 320);
  config.map("model.wav2vec2.code_width", "codevector_dim", 256);
  config.map("model.wav2vec2.contrast_width", "proj_codevector_dim", 256);
  config.require("hidden_act", "gelu");
  config.require("feat_extract_activation", "gelu");
  config.require("layer_norm_eps", 1e-5);
  config.require("add_adapter", false);
  config.require("adapter_attn_dim", nullptr);
  // These describe the adapters, and the heads for other tasks.
  config.pass_over({"adapter_kernel_size", "adapter_stride", "num_adapter_layers",
                    "output_hidden_size", "use_weighted_layer_sum", "classifier_proj_size",
                    "tdnn_dim", "tdnn_kernel", "tdnn_dilation", "xvector_output_dim"});
  // Published configs have these, and Transformers does not read them.
  config.pass_over({"num_feat_extract_layers", "feat_extract_dropout", "hidden_dropout_prob",
                    "attention_probs_dropout_prob", "freeze_feat_extract_train",
                    "mask_channel_length", "mask_channel_min_space", "mask_channel_other",
                    "mask_channel_prob", "mask_channel_selection", "mask_time_min_space",
                    "mask_time_other", "mask_time_selection", "no_mask_channel_overlap",
                    "no_mask_time_overlap"});
}

void note_losses(const interop::Fields& config) {
  constexpr auto kStage = interop::Fields::Stage::kPretraining;
  const ContrastiveConfig usual;
  config.hint("loss.contrastive.negatives", "num_negatives", usual.negatives, kStage);
  config.hint("loss.contrastive.temperature", "contrastive_logits_temperature", usual.temperature,
              kStage);
  config.hint("loss.contrastive.diversity_weight", "diversity_loss_weight", usual.diversity_weight,
              kStage);
  config.hint("loss.reduction", "ctc_loss_reduction", "mean_batch");
  config.pass_over({"ctc_zero_infinity"});  // headroom leaves out what cannot be aligned.
}

void map_training_noise(const interop::Fields& config) {
  config.map("model.dropout.subsampling", "feat_proj_dropout", 0.0);
  config.map("model.dropout.encoder", "hidden_dropout", 0.1);
  config.map("model.dropout.attention", "attention_dropout", 0.1);
  config.map("model.dropout.activation", "activation_dropout", 0.1);
  config.map("model.dropout.layer", "layerdrop", 0.1);
  config.map("model.dropout.head", "final_dropout", 0.1);
  config.map("model.dropout.quantizer", "feat_quantizer_dropout", 0.0);
  config.map("model.masking.time.probability", "mask_time_prob", 0.05);
  config.map("model.masking.time.length", "mask_time_length", 10);
  config.map("model.masking.time.minimum", "mask_time_min_masks", 2);
  config.map("model.masking.channels.probability", "mask_feature_prob", 0.0);
  config.map("model.masking.channels.length", "mask_feature_length", 10);
  config.map("model.masking.channels.minimum", "mask_feature_min_masks", 0);
  if (config.flag("apply_spec_augment", true)) return;
  for (const char* key : {"model.masking.time.probability", "model.masking.channels.probability"})
    config.set(key, 0, "apply_spec_augment");
}

// Sets `blank` to the blank's index among Transformers' outputs.
ModelConfig read_wav2vec2_config(const fs::path& file, const nn::ModelConfig& defaults, int& blank,
                                 interop::TrainingNotes& notes) {
  Settings settings;
  with_json_file(file, "the model's config", [&](const json& object) {
    const interop::Fields config(object, file, settings, "", &notes);
    const json kinds = config.get("architectures", json::array({"Wav2Vec2ForCTC"}));
    const bool pretrained =
        kinds == json::array({"Wav2Vec2ForPreTraining"}) || kinds == json::array({"Wav2Vec2Model"});
    if (!pretrained && kinds != json::array({"Wav2Vec2ForCTC"}))
      config.refuse_value("architectures", kinds,
                          "Wav2Vec2ForCTC, Wav2Vec2ForPreTraining and Wav2Vec2Model");
    config.set("model.head", pretrained ? "contrastive" : "ctc", "architectures");
    const int outputs = config.get("vocab_size", 32);
    config.set("model.vocabulary", pretrained ? 1 : outputs - 1, "vocab_size");
    blank = config.get("pad_token_id", 0);
    map_architecture(config);
    map_training_noise(config);
    note_losses(config);
    interop::close_model_config(config);
  });
  auto config = configured(settings, defaults);
  config.validate();
  return config;
}

data::FrontEndConfig read_front_end(const fs::path& folder) {
  using data::FrontEndConfig;
  const auto settings = interop::read_feature_extractor(folder, [](const interop::Fields& fields) {
    fields.require("feature_extractor_type", "Wav2Vec2FeatureExtractor");
    fields.require("feature_size", 1);
    fields.map("features.sample_rate", "sampling_rate", 16000);
    const bool normalizes = fields.flag("do_normalize", true);
    fields.set("features.normalize", normalizes ? "all_features" : "none", "do_normalize");
  });
  if (!settings) {
    refuse(
        "{}: this folder has no preprocessor_config.json, which says whether the model takes "
        "normalised audio. Download that too.",
        folder.string());
  }
  return configured(
      *settings,
      FrontEndConfig{
          .kind = FrontEndConfig::Kind::kWaveform, .mel_bins = 1, .hop = 1, .dither = 0});
}

// Old versions write a token as its text, and new ones may write an object.
std::string token_text(const interop::Fields& config, const char* field,
                       const std::string& fallback) {
  const json token = config.get(field, nullptr);
  if (token.is_null()) return fallback;
  return token.is_object() ? token.at("content") : token;
}

void close_tokenizer_config(const interop::Fields& config) {
  // These special tokens are in the vocabulary like any other piece.
  config.pass_over({"bos_token", "eos_token", "additional_special_tokens", "extra_special_tokens",
                    "model_specific_special_tokens", "split_special_tokens"});
  // These control the padding and truncation of text, and the clean-up of spaces before
  // punctuation.
  config.pass_over({"model_max_length", "max_length", "padding_side", "truncation_side", "stride",
                    "truncation_strategy", "pad_to_multiple_of", "pad_token_type_id",
                    "model_input_names", "clean_up_tokenization_spaces"});
  // These record how the tokenizer was loaded, or repeat the feature extractor's options.
  config.pass_over({"name_or_path", "special_tokens_map_file", "tokenizer_file", "tokenizer_type",
                    "config", "backend", "is_local", "local_files_only", "trust_remote_code",
                    "processor_class", "do_normalize", "return_attention_mask"});
  config.refuse_others();
}

std::unique_ptr<data::Tokenizer> read_tokenizer(const fs::path& folder, int outputs, int blank) {
  data::Letters letters{.pieces = std::vector<std::string>(outputs), .blank = blank};
  std::string pad = "<pad>", unknown = "<unk>";
  // Transformers adds <s> and </s> to a vocabulary that lacks them, even if the model has no
  // outputs for them. So ids beyond the outputs are ignored.
  const auto add = [&](const std::string& text, int64_t id) {
    if (id >= 0 && id < outputs) letters.pieces[id] = text;
  };
  Settings none;
  const auto take_special_tokens = [&](const interop::Fields& fields) {
    pad = token_text(fields, "pad_token", pad);
    unknown = token_text(fields, "unk_token", unknown);
  };
  if (const fs::path file = folder / "special_tokens_map.json"; io::exists(file)) {
    with_json_file(file, "the special tokens", [&](const json& object) {
      take_special_tokens({object, file, none});
    });
  }
  if (const fs::path file = folder / "tokenizer_config.json"; io::exists(file)) {
    with_json_file(file, "the tokenizer's config", [&](const json& object) {
      const interop::Fields config(object, file, none);
      if (config.get("tokenizer_class", "") != "Wav2Vec2Tokenizer")  // Its forerunner.
        config.require("tokenizer_class", "Wav2Vec2CTCTokenizer");
      config.require("target_lang", nullptr);
      config.require("replace_word_delimiter_char", " ");
      letters.lower_case = config.flag("do_lower_case", false);
      letters.word_delimiter = token_text(config, "word_delimiter_token", "|");
      take_special_tokens(config);
      const json added = config.get("added_tokens_decoder", json::object());
      for (const auto& token : added.items())
        add(token.value().at("content"), json::parse(token.key()));
      close_tokenizer_config(config);
    });
  }
  const fs::path file = folder / "vocab.json";
  for (const fs::path& each : {folder / "added_tokens.json", file}) {
    if (each != file && !io::exists(each)) continue;
    with_json_file(each, "the vocabulary", [&](const json& ids) {
      for (const auto& entry : ids.items()) {
        if (!entry.value().is_number_integer()) {
          refuse(
              "{}: the id of `{:.200}` is no whole number. Give one language's pieces, each with "
              "its id.",
              each.string(), entry.key());
        }
        add(entry.key(), entry.value());
      }
      if (each != file || std::ssize(ids) <= outputs) return;
      refuse("{}: it has {} pieces, and the model {} outputs. Check that the two belong together.",
             file.string(), ids.size(), outputs);
    });
  }
  const auto place_of = [&](const std::string& text) {
    const auto& pieces = letters.pieces;
    return static_cast<int>(std::find(pieces.begin(), pieces.end(), text) - pieces.begin());
  };
  // A gap in the ids is common where a character was removed. But a vocabulary that ends before the
  // model's last output belongs to another model.
  if (outputs > 0 && letters.pieces.back().empty()) {
    refuse(
        "{}: no piece has the id {}, and the model has {} outputs. Check that the two belong "
        "together.",
        file.string(), outputs - 1, outputs);
  }
  if (place_of(pad) != blank) {
    refuse(
        "{}: the tokenizer's blank, {}, does not have the model's pad_token_id, {}. Make the two "
        "agree.",
        file.string(), pad, blank);
  }
  letters.unknown = place_of(unknown);
  return data::letter_tokenizer(std::move(letters), file);
}

// Transformers saves no mask embedding for a model without masking, and no head for a bare encoder.
// It initialises them at random on loading, and so does this function.
void supply_missing(interop::TensorView& weights, const ModelConfig& config, bool is_bare) {
  const auto model = nn::build_model(config, 1);
  for (const graph::NamedTensor& tensor : model->parameters.parameters()) {
    const bool may_lack =
        tensor.name == kMaskVector || (is_bare && !tensor.name.starts_with("wav2vec2."));
    if (may_lack && !weights.has(tensor.name))
      weights.add(tensor.name, tensor.shape, tensor.initial_values(0, 0, tensor.size));
  }
}

}  // namespace

interop::Aliases weight_norm_aliases() {
  const std::string position = "wav2vec2.encoder.pos_conv_embed.conv.";
  return {{position + "parametrizations.weight.original0", position + "weight_g"},
          {position + "parametrizations.weight.original1", position + "weight_v"}};
}

void move_output(interop::TensorView& weights, int from, int to) {
  for (const char* name : {"lm_head.weight", "lm_head.bias"}) weights.move_row(name, from, to);
}

interop::SavedModel open_transformers(const fs::path& folder, const nn::ModelConfig& defaults) {
  int blank = 0;
  interop::SavedModel model;
  model.config = read_wav2vec2_config(folder / "config.json", defaults, blank, model.notes);
  model.front_end = read_front_end(folder);
  std::unique_ptr<interop::TensorView> view = interop::open_hugging_face_weights(folder);
  const bool is_bare =
      !model.config.transcribes() && view->has("feature_projection.projection.weight");
  if (is_bare) {
    interop::Aliases under_encoder;
    for (const std::string part :
         {"feature_extractor", "feature_projection", "encoder", "masked_spec_embed"})
      under_encoder.push_back({part, "wav2vec2." + part});
    view->rename_to_ours(under_encoder);
  }
  view->rename_to_ours(weight_norm_aliases());
  supply_missing(*view, model.config, is_bare);
  if (model.config.transcribes()) {
    model.tokenizer = read_tokenizer(interop::folder_with(folder, {"vocab.json"}),
                                     model.config.vocabulary + 1, blank);
    move_output(*view, blank, model.config.vocabulary);
  } else {
    model.tokenizer = data::character_tokenizer({});
  }
  model.weights = std::move(view);
  return model;
}

}  // namespace headroom::wav2vec2
