#include "families/whisper/transformers_import.h"

#include "base/printable.h"
#include "families/whisper/family.h"
#include "families/whisper/tokens.h"
#include "families/whisper/transformers_tokenizer.h"
#include "formats/json_file.h"
#include "interop/transformers/config.h"
#include "interop/transformers/weights.h"
#include "io/names.h"

namespace headroom::whisper {
namespace {

using nlohmann::json;

constexpr int kEnglishOnlyEnd = 50256;  // The end token of GPT-2's vocabulary.

void map_sizes(const interop::Fields& config) {
  config.set("model.family", "whisper", "model_type");
  config.set("model.head", "attention", "model_type");
  config.map("model.vocabulary", "vocab_size", 51865);
  config.map("model.encoder.width", "d_model", 384);
  config.map("model.encoder.blocks", "encoder_layers", 4);
  config.map("model.encoder.heads", "encoder_attention_heads", 6);
  config.map("model.encoder.feed_forward", "encoder_ffn_dim", 1536);
  config.map("model.whisper.decoder_blocks", "decoder_layers", 4);
  config.map("model.whisper.decoder_heads", "decoder_attention_heads", 6);
  config.map("model.whisper.decoder_feed_forward", "decoder_ffn_dim", 1536);
  config.map("model.whisper.encoder_positions", "max_source_positions", 1500);
  config.map("model.whisper.decoder_positions", "max_target_positions", 448);
  config.require("activation_function", "gelu");
  config.require("tie_word_embeddings", true);
  // Transformers' Whisper ignores the first two. The others are for its classifier and word times.
  config.pass_over({"scale_embedding", "num_hidden_layers", "classifier_proj_size",
                    "use_weighted_layer_sum", "median_filter_width"});
}

void map_noise(const interop::Fields& config) {
  config.map("model.dropout.encoder", "dropout", 0.0);
  config.map("model.dropout.attention", "attention_dropout", 0.0);
  config.map("model.dropout.activation", "activation_dropout", 0.0);
  config.map("model.dropout.layer", "encoder_layerdrop", 0.0);
  config.require_to_train("decoder_layerdrop", config.get("encoder_layerdrop", 0.0));
  if (config.flag("apply_spec_augment", false)) config.hint("augment.mask_prob=1");
  config.pass_over({"mask_time_prob", "mask_time_length", "mask_time_min_masks",
                    "mask_feature_prob", "mask_feature_length", "mask_feature_min_masks",
                    "init_std", "forced_decoder_ids"});
}

// Older models have these in config.json, and newer ones in generation_config.json.
void map_suppressed(const interop::Fields& config) {
  config.map("model.whisper.suppressed", "suppress_tokens", json::array());
  config.map("model.whisper.suppressed_first", "begin_suppress_tokens", json::array());
}

// A fine-tuned model often names its language, in one of two ways.
std::string own_language(const json& settings, const Tokens& tokens, const fs::path& file) {
  std::string language = settings.value("language", json()).is_string() ? settings["language"] : "";
  for (const json& forced : settings.value("forced_decoder_ids", json::array())) {
    const int id = forced.at(1).is_null() ? -1 : forced.at(1).get<int>();
    if (id == tokens.translate && settings.value("task", json()).is_null())
      refuse(
          "{}: forced_decoder_ids makes this model translate, which headroom does not do. To "
          "transcribe with it, remove that option.",
          file.string());
    if (language.empty() && id >= tokens.first_language && id < tokens.translate)
      language = tokens.language_of(id);
  }
  if (language.empty() || tokens.of_language(language)) return language;
  refuse(
      "{}: language is `{:.60}`, which is none of Whisper's own. Remove that option, or give a "
      "code such as en.",
      file.string(), printable(language));
}

void map_generation(const interop::Fields& generation, const json& decoder_heads) {
  map_suppressed(generation);

  generation.require("task", "transcribe");

  json heads = json::array();
  for (const json& pair : generation.get("alignment_heads", json::array())) {
    const int64_t block = pair.at(0).get<int>(), head = pair.at(1).get<int>();
    heads.push_back(block * decoder_heads.get<int>() + head);
  }
  generation.set("model.whisper.alignment_heads", heads, "alignment_heads");
}

data::FrontEndConfig read_front_end(const fs::path& folder, int mel_bins, int padded_frames) {
  const auto settings = interop::read_feature_extractor(folder, [&](const interop::Fields& fields) {
    fields.require("feature_extractor_type", "WhisperFeatureExtractor");
    fields.require("feature_size", mel_bins, 80);
    // Transformers' filters end at 8 kHz, whatever the rate is.
    fields.require("sampling_rate", 16000);
    fields.require("padding_value", 0);
    fields.require("do_normalize", false);
    fields.map("features.hop", "hop_length", 160);
    fields.map("features.window", "n_fft", 400);
    fields.map("features.fft_size", "n_fft", 400);
    fields.map("features.dither", "dither", 0.0);
    const double hop = fields.get("hop_length", 160);
    fields.require("chunk_length", padded_frames * hop / 16000, 30);
    // Transformers computes these from the others.
    fields.pass_over({"mel_filters", "n_samples", "nb_max_frames"});
  });
  // Every published Whisper has these settings, so a folder may do without its own.
  return configured(settings.value_or(Settings()),
                    data::FrontEndConfig{.kind = data::FrontEndConfig::Kind::kPadded,
                                         .mel_bins = mel_bins,
                                         .fft_size = 400,
                                         .preemphasis = 0,
                                         .dither = 0,
                                         .normalize = data::FrontEndConfig::Normalization::kNone,
                                         .padded_frames = padded_frames});
}

}  // namespace

interop::SavedModel read_transformers_config(const fs::path& folder,
                                             const nn::ModelConfig& defaults) {
  interop::SavedModel model;
  Settings settings, features;
  json decoder_heads;
  const fs::path file = folder / "config.json";
  with_json_file(file, "the model's config", [&](const json& object) {
    const interop::Fields config(object, file, settings, "", &model.notes);
    const json kinds = config.get("architectures", json::array({"WhisperModel"}));
    if (kinds != json::array({"WhisperForConditionalGeneration"}) &&
        kinds != json::array({"WhisperModel"}))
      config.refuse_value("architectures", kinds, "WhisperForConditionalGeneration");
    map_sizes(config);
    map_noise(config);
    map_suppressed(config);

    decoder_heads = config.get("decoder_attention_heads", 6);
    interop::Fields(object, file, features).map("features.mel_bins", "num_mel_bins", 80);
    config.pass_over({"num_mel_bins"});
    interop::close_model_config(config);
  });
  const fs::path generation = folder / "generation_config.json";
  if (io::exists(generation)) {
    with_json_file(generation, "the model's settings for decoding", [&](const json& object) {
      map_generation({object, generation, settings}, decoder_heads);
    });
  }
  model.config = configured(settings, defaults);

  auto& family = dynamic_cast<Family&>(model.config.families.chosen());
  Config& own = family.config;
  // A distilled or pruned model may still list the heads of its teacher.
  std::erase_if(family.usage.alignment_heads,
                [&](int head) { return head >= own.decoder_blocks * own.decoder_heads; });
  model.tokenizer = read_transformers_tokenizer(folder, model.config.vocabulary, own);
  const fs::path decoding = io::exists(generation) ? generation : file;
  with_json_file(decoding, "the model's settings for decoding", [&](const json& object) {
    const Tokens tokens(own, model.config.vocabulary);
    const json stated = object.value("is_multilingual", json());
    own.multilingual = stated.is_null() ? tokens.end != kEnglishOnlyEnd : stated.get<bool>();
    if (own.multilingual) family.usage.language = own_language(object, tokens, decoding);
  });
  model.front_end = read_front_end(folder, configured<data::FrontEndConfig>(features).mel_bins,
                                   own.padded_frames());
  return model;
}

interop::SavedModel open_transformers(const fs::path& folder, const nn::ModelConfig& defaults) {
  interop::SavedModel model = read_transformers_config(folder, defaults);
  std::unique_ptr<interop::TensorView> view = interop::open_hugging_face_weights(folder);
  // The output layer is the embeddings, which some files hold a second time.
  view->drop([](std::string_view name) { return name == "proj_out.weight"; });
  view->drop_wrappers();
  view->split_projections();
  model.weights = std::move(view);
  return model;
}

}  // namespace headroom::whisper
