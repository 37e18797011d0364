#include "families/conformer/transformers_import.h"

#include "formats/json_file.h"
#include "interop/fields.h"
#include "interop/transformers/config.h"
#include "interop/transformers/weights.h"
#include "io/names.h"

namespace headroom::conformer {
namespace {

using nlohmann::json;

void map_encoder(const interop::Fields& encoder) {
  encoder.map("model.encoder.width", "hidden_size", 1024);
  encoder.map("model.encoder.blocks", "num_hidden_layers", 24);
  encoder.map("model.encoder.heads", "num_attention_heads", 8);
  encoder.map("model.encoder.feed_forward", "intermediate_size", 4096);
  encoder.map("model.encoder.conv_kernel", "conv_kernel_size", 9);
  encoder.map("model.encoder.activation", "hidden_act", "silu");
  encoder.map("model.encoder.subsampling_factor", "subsampling_factor", 8);
  encoder.map("model.encoder.subsampling_channels", "subsampling_conv_channels", 256);
  encoder.map("model.encoder.biases", "attention_bias", true);
  encoder.map("model.encoder.conv_biases", "convolution_bias", true);
  encoder.map("model.encoder.scale_input", "scale_input", true);
  encoder.map("model.dropout.subsampling", "dropout", 0.1);
  encoder.map("model.dropout.encoder", "activation_dropout", 0.1);
  encoder.map("model.dropout.attention", "attention_dropout", 0.1);
  encoder.require("subsampling_conv_kernel_size", 3);
  encoder.require("subsampling_conv_stride", 2);
  encoder.require("num_key_value_heads", encoder.get("num_attention_heads", 8));
  encoder.require("subsampler_hidden_act", "relu");
  encoder.require("model_type", "parakeet_encoder");
  encoder.map("model.dropout.layer", "layerdrop", 0.1);
  encoder.require_to_train("dropout_positions", 0);
  encoder.pass_over({"max_position_embeddings"});  // Only a limit, which headroom does not have.
}

nn::ModelConfig read_model_config(const fs::path& file, const nn::ModelConfig& defaults,
                                  int& mel_bins, interop::TrainingNotes& notes) {
  Settings settings;
  with_json_file(file, "the model's config", [&](const json& config) {
    const interop::Fields top(config, file, settings, "", &notes);
    const std::string type = top.get("model_type", "");
    top.set("model.family", "conformer", "model_type");
    const bool ctc = type == "parakeet_ctc";
    const int blank = top.get("vocab_size", ctc ? 1025 : 8193).get<int>() - 1;
    top.set("model.head", type.substr(type.find('_') + 1), "model_type");
    top.set("model.vocabulary", blank, "vocab_size");
    top.require(ctc ? "pad_token_id" : "blank_token_id", blank);
    if (!ctc) {
      top.map("model.transducer.predictor_width", "decoder_hidden_size", 640);
      top.map("model.transducer.joint_width", "decoder_hidden_size", 640);
      top.map("model.transducer.predictor_layers", "num_decoder_layers", 2);
      top.map("model.transducer.activation", "hidden_act", "relu");
      top.map("model.transducer.max_symbols", "max_symbols_per_step", 10);
      top.map("model.transducer.durations", "durations", {0, 1, 2, 3, 4});
    }
    top.hint("loss.reduction", "ctc_loss_reduction", "mean_batch");
    top.pass_over({"ctc_zero_infinity"});  // headroom leaves out what cannot be aligned.
    const interop::Fields encoder = top.section("encoder_config");
    map_encoder(encoder);
    mel_bins = encoder.get("num_mel_bins", 80);
    interop::close_model_config(encoder);
    interop::close_model_config(top);
  });
  return configured(settings, defaults);
}

// The run's own config replaces the decoding options. But the predictor's start token and the
// suppressed tokens are properties of the model, so they must match what headroom does.
void check_generation_config(const fs::path& file, int blank) {
  if (!io::exists(file)) return;
  with_json_file(file, "the search's config", [&](const json& config) {
    Settings unused;
    const interop::Fields search(config, file, unused);
    search.require("decoder_start_token_id", blank);
    for (const char* field : {"suppress_tokens", "begin_suppress_tokens"}) {
      const json tokens = search.get(field, json::array());
      if (std::any_of(tokens.begin(), tokens.end(), [&](int token) { return token <= blank; }))
        search.refuse_value(field, tokens, "the durations, which follow the vocabulary");
    }
    search.pass_over({"max_new_tokens", "min_new_tokens"});
    interop::close_model_config(search);
  });
}

data::FrontEndConfig read_front_end(const fs::path& folder, int mel_bins) {
  const auto settings = interop::read_feature_extractor(folder, [&](const interop::Fields& fields) {
    fields.require("feature_extractor_type", "ParakeetFeatureExtractor");
    fields.require("feature_size", mel_bins);
    fields.map("features.sample_rate", "sampling_rate", 16000);
    fields.map("features.window", "win_length", 400);
    fields.map("features.hop", "hop_length", 160);
    fields.map("features.fft_size", "n_fft", 512);
    fields.map("features.preemphasis", "preemphasis", fields.is_null("preemphasis") ? 0 : 0.97);
  });
  return configured(settings.value_or(Settings{}), data::FrontEndConfig{.mel_bins = mel_bins});
}

}  // namespace

interop::SavedModel read_transformers_config(const fs::path& folder,
                                             const nn::ModelConfig& defaults) {
  int mel_bins = 0;
  interop::SavedModel model;
  model.config = read_model_config(folder / "config.json", defaults, mel_bins, model.notes);
  if (model.config.has_transducer())
    check_generation_config(folder / "generation_config.json", model.config.vocabulary);
  model.front_end = read_front_end(folder, mel_bins);
  return model;
}

interop::SavedModel open_transformers(const fs::path& folder, const nn::ModelConfig& defaults) {
  interop::SavedModel model = read_transformers_config(folder, defaults);
  model.tokenizer =
      data::load_tokenizer(interop::folder_with(folder, {"tokenizer.json", "tokenizer.model"}));
  model.weights = interop::open_hugging_face_weights(folder);
  return model;
}

}  // namespace headroom::conformer
