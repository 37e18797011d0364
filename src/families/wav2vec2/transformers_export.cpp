#include "families/wav2vec2/transformers_export.h"

#include "base/log.h"
#include "base/unicode.h"
#include "data/text/letters.h"
#include "families/wav2vec2/family.h"
#include "families/wav2vec2/transformers_import.h"
#include "formats/json_file.h"
#include "formats/tensor_files.h"

namespace headroom::wav2vec2 {
namespace {

data::Letters letters_for(const interop::SavedModel& model) {
  const data::Tokenizer& tokenizer = *model.tokenizer;
  if (const data::Letters* own = data::letters_of(tokenizer)) return *own;
  data::Letters letters{.pieces = {"<pad>"}, .unknown = tokenizer.unknown_id() + 1};
  for (int32_t id = 0; id < tokenizer.size(); ++id) {
    const std::string piece = tokenizer.piece(id);
    if (code_points(piece).size() != 1) {
      refuse(
          "{}: Transformers' wav2vec 2.0 spells in characters, and this model has subwords. "
          "Fine-tune it with tokenizer.change=replace.",
          model.weights->origin());
    }
    if (piece == letters.word_delimiter) letters.word_delimiter = "<space>";
    letters.pieces.push_back(id == tokenizer.unknown_id() ? "<unk>" : piece);
  }
  std::replace(letters.pieces.begin(), letters.pieces.end(), std::string(" "),
               letters.word_delimiter);
  return letters;
}

void write_tokenizer(const data::Letters& letters, const fs::path& folder) {
  Json ids;
  for (size_t id = 0; id < letters.pieces.size(); ++id) {
    if (!letters.pieces[id].empty()) ids[letters.pieces[id]] = id;
  }
  if (letters.word_delimiter != "|") {
    log::warn(
        "the model's words are parted by {0}, and not by the usual |. Transformers 5 forgets that "
        "and prints {0}; load its tokenizer with word_delimiter_token=\"{0}\", or replace those in "
        "its output",
        letters.word_delimiter);
  }
  const auto if_there = [&](const char* piece) {
    return ids.contains(piece) ? Json(piece) : Json();
  };
  write_json(folder / "vocab.json", ids);
  write_json(folder / "tokenizer_config.json", {{"tokenizer_class", "Wav2Vec2CTCTokenizer"},
                                                {"processor_class", "Wav2Vec2Processor"},
                                                {"pad_token", letters.pieces[letters.blank]},
                                                {"unk_token", letters.pieces[letters.unknown]},
                                                {"bos_token", if_there("<s>")},
                                                {"eos_token", if_there("</s>")},
                                                {"word_delimiter_token", letters.word_delimiter},
                                                {"do_lower_case", letters.lower_case},
                                                {"clean_up_tokenization_spaces", false}});
}

Json config_of(const nn::ModelConfig& model) {
  const auto& own = model.families.as<Family>();
  const Config& c = own.config;
  return {{"model_type", "wav2vec2"},
          {"architectures", {model.transcribes() ? "Wav2Vec2ForCTC" : "Wav2Vec2ForPreTraining"}},
          {"dtype", "float32"},
          {"hidden_size", model.encoder.width},
          {"num_hidden_layers", model.encoder.blocks},
          {"num_attention_heads", model.encoder.heads},
          {"intermediate_size", model.encoder.feed_forward},
          {"conv_dim", c.conv_channels},
          {"conv_kernel", c.conv_taps},
          {"conv_stride", c.conv_strides},
          {"conv_bias", c.conv_biases},
          {"feat_extract_norm", c.conv_norm == Config::ConvNorm::kGroup ? "group" : "layer"},
          {"num_conv_pos_embeddings", c.position_taps},
          {"num_conv_pos_embedding_groups", c.position_groups},
          {"do_stable_layer_norm", c.norm_first},
          {"num_codevector_groups", c.codebooks},
          {"num_codevectors_per_group", c.codebook_entries},
          {"codevector_dim", c.code_width},
          {"proj_codevector_dim", c.contrast_width},
          {"feat_proj_dropout", model.dropout.subsampling},
          {"hidden_dropout", model.dropout.encoder},
          {"attention_dropout", model.dropout.attention},
          {"activation_dropout", model.dropout.activation},
          {"layerdrop", model.dropout.layer},
          {"final_dropout", model.dropout.head},
          {"feat_quantizer_dropout", own.contrastive.quantizer_dropout},
          {"mask_time_prob", own.masking.time.probability},
          {"mask_time_length", own.masking.time.length},
          {"mask_time_min_masks", own.masking.time.minimum},
          {"mask_feature_prob", own.masking.channels.probability},
          {"mask_feature_length", own.masking.channels.length},
          {"mask_feature_min_masks", own.masking.channels.minimum}};
}

void write_front_end(const interop::SavedModel& model, const fs::path& folder) {
  const data::FrontEndConfig& c = model.front_end;
  const bool normalizes = c.normalize != data::FrontEndConfig::Normalization::kNone;
  if (const double theirs = data::FrontEndConfig{}.waveform_epsilon;
      normalizes && c.waveform_epsilon != theirs) {
    log::warn(
        "Transformers normalises audio with an epsilon of {}, not {}, so very quiet audio will "
        "differ",
        theirs, c.waveform_epsilon);
  }
  const bool masks_padding =
      model.config.families.as<Family>().config.conv_norm == Config::ConvNorm::kLayer;
  write_json(folder / "preprocessor_config.json",
             {{"feature_extractor_type", "Wav2Vec2FeatureExtractor"},
              {"feature_size", 1},
              {"sampling_rate", c.sample_rate},
              {"do_normalize", normalizes},
              {"padding_side", "right"},
              {"padding_value", 0.0},
              {"return_attention_mask", masks_padding}});
}

}  // namespace

void write_transformers(interop::SavedModel model, const fs::path& folder,
                        const nn::ModelConfig& /*defaults*/) {
  if (model.config.has_transducer()) {
    refuse(
        "{}: Transformers has no wav2vec 2.0 with a transducer. Only a CTC head can be exported.",
        model.weights->origin());
  }
  const data::Letters letters = model.config.transcribes() ? letters_for(model) : data::Letters{};
  Json config = config_of(model.config);
  interop::TensorView weights(std::move(model.weights));
  if (model.config.transcribes()) {
    config["vocab_size"] = letters.pieces.size();
    config["pad_token_id"] = letters.blank;
    write_tokenizer(letters, folder);
    move_output(weights, model.config.vocabulary, letters.blank);
  }
  write_json(folder / "config.json", config);
  write_front_end(model, folder);

  const auto& [time, channels] = model.config.families.as<Family>().masking;
  if (time.probability == 0 && channels.probability == 0)
    weights.drop([](std::string_view name) { return name == kMaskVector; });
  weights.rename_to_theirs(weight_norm_aliases());
  weights.split_projections();
  formats::write_safetensors(weights, folder / "model.safetensors");
}

}  // namespace headroom::wav2vec2
