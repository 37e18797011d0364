#include "families/conformer/transformers_export.h"

#include <numeric>

#include "families/conformer/family.h"
#include "families/conformer/transformers_import.h"
#include "formats/json_file.h"
#include "formats/tensor_files.h"
#include "interop/comparison.h"
#include "interop/tensor_view.h"
#include "interop/vocabulary.h"

namespace headroom::conformer {
namespace {

using nlohmann::json;
using nn::ModelConfig;

const char* name_of(kernels::Activation activation) {
  constexpr std::array kNames = {"linear", "relu", "silu", "tanh"};
  return kNames.at(static_cast<int>(activation));
}

const char* head_name(const ModelConfig& model) {
  return model.has_ctc() ? "ctc" : model.has_durations() ? "tdt" : "rnnt";
}

json encoder_config(const ModelConfig& model, int mel_bins) {
  const Architecture c = architecture_of(model);
  return {{"model_type", "parakeet_encoder"},
          {"num_mel_bins", mel_bins},
          {"hidden_size", c.width},
          {"num_hidden_layers", c.blocks},
          {"num_attention_heads", c.heads},
          {"num_key_value_heads", c.heads},
          {"intermediate_size", c.feed_forward},
          {"conv_kernel_size", c.conv_kernel},
          {"hidden_act", name_of(c.activation)},
          {"subsampling_factor", c.subsampling_factor},
          {"subsampling_conv_channels", c.subsampling_channels},
          {"attention_bias", c.biases},
          {"convolution_bias", c.conv_biases},
          {"scale_input", c.scale_input},
          {"dropout", model.dropout.subsampling},
          {"activation_dropout", model.dropout.encoder},
          {"attention_dropout", model.dropout.attention},
          {"dropout_positions", 0.0},
          {"layerdrop", model.dropout.layer}};
}

void write_configs(const interop::SavedModel& saved, int pad, const fs::path& folder) {
  const ModelConfig& model = saved.config;
  const int blank = model.vocabulary;
  json config = {{"model_type", fmt::format("parakeet_{}", head_name(model))},
                 {"architectures",
                  {model.has_ctc()         ? "ParakeetForCTC"
                   : model.has_durations() ? "ParakeetForTDT"
                                           : "ParakeetForRNNT"}},
                 {"dtype", "float32"},
                 {"vocab_size", blank + 1},
                 {"pad_token_id", pad},
                 {"encoder_config", encoder_config(model, saved.front_end.mel_bins)}};
  json generation = {{"pad_token_id", pad}};
  const nn::TransducerConfig& c = model.transducer;
  if (model.has_transducer()) {
    config.update({{"blank_token_id", blank},
                   {"is_encoder_decoder", true},
                   {"decoder_hidden_size", c.predictor_width},
                   {"num_decoder_layers", c.predictor_layers},
                   {"hidden_act", name_of(c.activation)},
                   {"max_symbols_per_step", c.max_symbols}});
    generation["decoder_start_token_id"] = blank;
  }
  if (model.has_durations()) {
    // Transformers' search advances by a duration's index, so the durations must be 0, 1, 2...
    std::vector<int> counting(c.durations.size());
    std::iota(counting.begin(), counting.end(), 0);
    config["durations"] = counting;
    for (const int index : counting) generation["suppress_tokens"].push_back(blank + 1 + index);
  }
  write_json(folder / "config.json", config);
  write_json(folder / "generation_config.json", generation);
}

void write_processor(const interop::SavedModel& saved, const fs::path& folder) {
  const data::FrontEndConfig& c = saved.front_end;
  const json extractor = {{"feature_extractor_type", "ParakeetFeatureExtractor"},
                          {"feature_size", c.mel_bins},
                          {"sampling_rate", c.sample_rate},
                          {"win_length", c.window},
                          {"hop_length", c.hop},
                          {"n_fft", c.fft_size},
                          {"preemphasis", c.preemphasis},
                          {"padding_side", "right"},
                          {"padding_value", 0.0},
                          {"return_attention_mask", true}};
  write_json(folder / "preprocessor_config.json", extractor);
  write_json(folder / "processor_config.json", {{"processor_class", "ParakeetProcessor"},
                                                {"blank_token", "<blank>"},
                                                {"decoder_type", head_name(saved.config)},
                                                {"feature_extractor", extractor}});
}

// Returns the id of the padding token. For CTC that is the blank. For a transducer it is the
// vocabulary's own <pad> piece, if there is one.
int write_tokenizer(const interop::SavedModel& saved, const fs::path& folder) {
  const interop::Vocabulary vocabulary = interop::vocabulary_of(*saved.tokenizer);
  const std::vector<interop::Vocabulary::Piece>& pieces = vocabulary.pieces;
  const auto own_pad = std::find_if(pieces.begin(), pieces.end(),
                                    [](const auto& piece) { return piece.text == "<pad>"; });
  const bool ctc = saved.config.has_ctc();
  const std::string blank = ctc && own_pad == pieces.end() ? "<pad>" : "<blank>";
  const auto pad = ctc ? pieces.end() : own_pad;
  write_json(folder / "tokenizer.json", interop::to_hugging_face(vocabulary, blank));
  write_json(folder / "tokenizer_config.json",
             {{"tokenizer_class", "ParakeetTokenizer"},
              {"processor_class", "ParakeetProcessor"},
              {"clean_up_tokenization_spaces", false},
              {"pad_token", pad == pieces.end() ? blank : pad->text},
              {"unk_token", pieces.at(saved.tokenizer->unknown_id()).text}});
  return static_cast<int>(pad - pieces.begin());
}

}  // namespace

void write_transformers(interop::SavedModel model, const fs::path& folder,
                        const nn::ModelConfig& defaults) {
  write_configs(model, write_tokenizer(model, folder), folder);
  write_processor(model, folder);
  interop::require_kept(model, read_transformers_config(folder, defaults), "Transformers");

  interop::TensorView weights(std::move(model.weights));
  weights.split_projections();
  weights.add_batch_counts();
  formats::write_safetensors(weights, folder / "model.safetensors");
}

}  // namespace headroom::conformer
