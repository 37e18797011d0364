#include "families/whisper/transformers_export.h"

#include "families/whisper/family.h"
#include "families/whisper/labels.h"
#include "families/whisper/transformers_import.h"
#include "families/whisper/transformers_tokenizer.h"
#include "formats/json_file.h"
#include "formats/tensor_files.h"
#include "interop/comparison.h"
#include "interop/tensor_view.h"

namespace headroom::whisper {
namespace {

Json shared_token_ids(const Tokens& tokens) {
  return {{"bos_token_id", tokens.end},
          {"eos_token_id", tokens.end},
          {"pad_token_id", tokens.end},
          {"decoder_start_token_id", tokens.start}};
}

Json model_config(const nn::ModelConfig& model, int mel_bins) {
  const Config& own = model.families.as<Family>().config;
  Json config = {{"model_type", "whisper"},
                 {"architectures", {"WhisperForConditionalGeneration"}},
                 {"dtype", "float32"},
                 {"is_encoder_decoder", true},
                 {"vocab_size", model.vocabulary},
                 {"num_mel_bins", mel_bins},
                 {"d_model", model.encoder.width},
                 {"encoder_layers", model.encoder.blocks},
                 {"encoder_attention_heads", model.encoder.heads},
                 {"encoder_ffn_dim", model.encoder.feed_forward},
                 {"decoder_layers", own.decoder_blocks},
                 {"decoder_attention_heads", own.decoder_heads},
                 {"decoder_ffn_dim", own.decoder_feed_forward},
                 {"max_source_positions", own.encoder_positions},
                 {"max_target_positions", own.decoder_positions},
                 {"dropout", model.dropout.encoder},
                 {"attention_dropout", model.dropout.attention},
                 {"activation_dropout", model.dropout.activation},
                 {"encoder_layerdrop", model.dropout.layer},
                 {"decoder_layerdrop", model.dropout.layer},
                 {"begin_suppress_tokens", nullptr}};
  config.update(shared_token_ids({own, model.vocabulary}));
  return config;
}

Json generation_config(const nn::ModelConfig& model) {
  const auto& family = model.families.as<Family>();
  const Config& own = family.config;
  const Usage& usage = family.usage;
  const Labels labels(own, usage, model.vocabulary);
  const Tokens& tokens = labels.tokens();
  Json config = {{"is_multilingual", own.multilingual},
                 {"max_length", own.decoder_positions},
                 {"no_timestamps_token_id", tokens.no_timestamps},
                 {"prev_sot_token_id", tokens.previous},
                 {"return_timestamps", labels.decodes_with_timestamps()},
                 {"max_initial_timestamp_index", 50}};
  config.update(shared_token_ids(tokens));
  if (!usage.suppressed.empty()) config["suppress_tokens"] = usage.suppressed;
  if (!usage.suppressed_first.empty()) config["begin_suppress_tokens"] = usage.suppressed_first;
  for (const int head : usage.alignment_heads)
    config["alignment_heads"].push_back({head / own.decoder_heads, head % own.decoder_heads});
  if (!own.multilingual) return config;

  // Without this, Transformers leaves the task out of the prompt of a language that it has
  // detected.
  config["forced_decoder_ids"] =
      Json::array({Json::array({1, nullptr}), Json::array({2, tokens.transcribe})});
  config["task_to_id"] = {{"transcribe", tokens.transcribe}, {"translate", tokens.translate}};
  for (int id = tokens.first_language; id < tokens.translate; ++id)
    config["lang_to_id"][fmt::format("<|{}|>", tokens.language_of(id))] = id;
  if (const std::optional<int> id = tokens.of_language(usage.language))
    config["language"] = tokens.language_of(*id);
  return config;
}

Json extractor_config(const interop::SavedModel& model) {
  const data::FrontEndConfig& c = model.front_end;
  if (c.sample_rate != 16000 || c.most_samples() % c.sample_rate != 0) {
    refuse(
        "{}: Transformers' Whisper takes whole seconds of audio at 16000 Hz, and this model takes "
        "{} "
        "samples at {} Hz. Decode it with `headroom transcribe`.",
        model.weights->origin(), c.most_samples(), c.sample_rate);
  }
  return {{"feature_extractor_type", "WhisperFeatureExtractor"},
          {"processor_class", "WhisperProcessor"},
          {"feature_size", c.mel_bins},
          {"sampling_rate", c.sample_rate},
          {"hop_length", c.hop},
          {"n_fft", c.fft_size},
          {"chunk_length", c.most_samples() / c.sample_rate}};
}

}  // namespace

void write_transformers(interop::SavedModel model, const fs::path& folder,
                        const nn::ModelConfig& defaults) {
  write_json(folder / "preprocessor_config.json", extractor_config(model));
  write_json(folder / "config.json", model_config(model.config, model.front_end.mel_bins));
  write_json(folder / "generation_config.json", generation_config(model.config));
  write_transformers_tokenizer(dynamic_cast<const data::ByteBpe&>(*model.tokenizer), folder);
  interop::require_kept(model, read_transformers_config(folder, defaults), "Transformers");

  interop::TensorView weights(std::move(model.weights));
  weights.add_prefix(kTransformersPrefix);
  formats::write_safetensors(weights, folder / "model.safetensors");
}

}  // namespace headroom::whisper
