#include "families/wav2vec2/fairseq_import.h"

#include <sstream>

#include "base/error.h"
#include "data/text/characters.h"
#include "families/wav2vec2/config.h"
#include "families/wav2vec2/transformers_import.h"
#include "interop/fairseq/checkpoint.h"
#include "interop/fields.h"
#include "io/names.h"

namespace headroom::wav2vec2 {
namespace {

using nlohmann::json;
using namespace interop::fairseq;

constexpr auto kPretraining = interop::Fields::Stage::kPretraining;

// Returns the options of the pre-trained model behind a fine-tuned one. fairseq 0.10 saves only
// that model's path, so its file may have to be opened.
json pretraining_options(const Value* model, const fs::path& path) {
  if (const Value* config = child(model, "w2v_args"))
    return options_of(section_of(config, "model"));
  const fs::path named = child(model, "w2v_path")->text.substr(0, kLongest);
  const fs::path beside = path.parent_path() / named.filename();
  const auto found = io::look_up(beside), own = io::look_up(path);
  if (!found || !S_ISREG(found->st_mode) ||
      (own && own->st_dev == found->st_dev && own->st_ino == found->st_ino)) {
    refuse(
        "{}: this file leaves its architecture to the pre-trained model, {}. Put that beside it "
        "as {}, and rename this file if that is its name too.",
        path.string(), named.string(), named.filename().string());
  }
  const formats::TorchFile file(io::ByteRange(beside, "missing model"));
  return options_of(section_of(config_of(file), "model"));
}

// A Python expression, such as [(512, 10, 5)] + [(512, 3, 2)] * 4.
void map_convolutions(const interop::Fields& model) {
  constexpr const char* kField = "conv_feature_layers";
  constexpr int kMostCopies = 64;
  const std::string given = model.get(kField, "[(512,10,5)] + [(512,3,2)] * 4 + [(512,2,2)] * 2");
  std::istringstream text(given);
  const auto takes = [&](char expected) {
    return (text >> std::ws).peek() == expected && text.get() != 0;
  };
  std::array<std::vector<int>, 3> columns;
  bool sound = true;
  do {
    std::vector<std::array<int, 3>> layers;
    sound = takes('[');
    while (sound && takes('(')) {
      auto& layer = layers.emplace_back();
      sound = text >> layer[0] && takes(',') && text >> layer[1] && takes(',') &&
              text >> layer[2] && takes(')');
      takes(',');
    }
    int copies = 1;
    sound = sound && takes(']') && (!takes('*') || text >> copies) && copies <= kMostCopies;
    for (int copy = 0; sound && copy < copies; ++copy) {
      for (const auto& layer : layers) {
        for (size_t i = 0; i < columns.size(); ++i) columns[i].push_back(layer[i]);
      }
    }
  } while (sound && takes('+'));
  if (!sound || !text.eof())
    model.refuse_value(kField, given, "sums and multiples of lists of (channels, taps, stride)");
  model.set("model.wav2vec2.conv_channels", columns[0], kField);
  model.set("model.wav2vec2.conv_taps", columns[1], kField);
  model.set("model.wav2vec2.conv_strides", columns[2], kField);
}

void require_class(const interop::Fields& model, const char* supported) {
  model.require(model.has("_name") ? "_name" : "arch", supported, nullptr);
}

void map_pretrained_encoder(const interop::Fields& model) {
  require_class(model, "wav2vec2");
  model.set("model.family", "wav2vec2", "arch");
  model.map("model.encoder.width", "encoder_embed_dim", 768);
  model.map("model.encoder.blocks", "encoder_layers", 12);
  model.map("model.encoder.heads", "encoder_attention_heads", 12);
  model.map("model.encoder.feed_forward", "encoder_ffn_embed_dim", 3072);
  map_convolutions(model);
  if (model.get("extractor_mode", "default") == "layer_norm") {
    model.set("model.wav2vec2.conv_norm", "layer", "extractor_mode");
  } else {
    model.require("extractor_mode", "default");
  }
  model.map("model.wav2vec2.conv_biases", "conv_bias", false);
  model.map("model.wav2vec2.position_taps", "conv_pos", 128);
  model.map("model.wav2vec2.position_groups", "conv_pos_groups", 16);
  model.map("model.wav2vec2.norm_first", "layer_norm_first", false);
  model.require("activation_fn", "gelu");
  model.require("layer_type", "transformer");
  model.require("pos_enc_type", "abs");
  model.require("pos_conv_depth", 1);
  model.require("crop_seq_to_multiple", 1);
  model.require("quantize_input", false);
  model.require("conv_pos_batch_norm", false);
}

void map_contrastive_head(const interop::Fields& model) {
  model.set("model.head", "contrastive", "arch");
  const auto or_else = [&](const char* field, const json& other) {
    return model.get(field, 0) > 0 ? model.get(field, 0) : other;
  };
  const json width = or_else("final_dim", model.get("encoder_embed_dim", 768));
  model.set("model.wav2vec2.contrast_width", width, "final_dim");
  model.set("model.wav2vec2.code_width", or_else("latent_dim", width), "latent_dim");
  model.map("model.wav2vec2.codebooks", "latent_groups", 2);
  model.map("model.wav2vec2.codebook_entries", "latent_vars", 320);
  model.map("model.dropout.quantizer", "dropout_features", 0);
  model.require("quantize_targets", true, false);
  model.require("quantizer_depth", 1);
  model.require("target_glu", false);
  model.require_to_train("negatives_from_everywhere", false, kPretraining);
  for (const char* field : {"cross_sample_negatives", "codebook_negatives"})
    model.require_to_train(field, 0, kPretraining);
}

void note_contrastive_loss(const interop::Fields& model) {
  const ContrastiveConfig usual;
  model.hint("loss.contrastive.negatives", "num_negatives", usual.negatives, kPretraining);
  model.hint("loss.contrastive.temperature", "logit_temp", usual.temperature, kPretraining);
  model.hint("loss.contrastive.extractor_gradient", "feature_grad_mult", usual.extractor_gradient,
             kPretraining);
  json gumbel = model.get("latent_temp", nullptr);
  if (gumbel.is_string()) {  // A Python tuple.
    std::string text = gumbel;
    std::erase_if(
        text, [](char each) { return std::string_view("()[]").find(each) != std::string::npos; });
    gumbel = json::parse("[" + text + "]", nullptr, false);
  }
  if (gumbel.size() != 3 ||
      gumbel == json{usual.gumbel_start, usual.gumbel_end, usual.gumbel_decay})
    return;
  model.hint(fmt::format("loss.contrastive.gumbel_start={} loss.contrastive.gumbel_end={} "
                         "loss.contrastive.gumbel_decay={}",
                         gumbel[0].dump(), gumbel[1].dump(), gumbel[2].dump()),
             kPretraining);
}

void map_ctc_head(const interop::Fields& model) {
  require_class(model, "wav2vec_ctc");
  model.set("model.head", "ctc", "arch");
  model.map("model.dropout.head", "final_dropout", 0);
  model.require("blank_weight", 0);
  model.require("layer_type", "transformer");
  if (model.get("feature_grad_mult", 0) == 0) {
    model.hint("train.freeze=wav2vec2.feature_extractor");
  } else {
    model.require_to_train("feature_grad_mult", 1);
  }
  if (const int64_t updates = model.get("freeze_finetune_updates", 0); updates > 0)
    model.hint(fmt::format("train.freeze_until=wav2vec2@{}", updates));
  model.require_to_train("freeze_regex", nullptr);
  // These give the source of the initial weights, repeat other sections' keys, or are data2vec's.
  model.pass_over({"w2v_path", "w2v_args", "no_pretrained_weights", "load_ema", "blank_mode",
                   "normalize", "data", "ddp_backend", "conv_feature_layers", "encoder_embed_dim",
                   "drop_path", "update_alibi", "zero_mask", "layer_decay"});
}

bool is_about_masks(std::string_view field) { return field.find("mask") != std::string_view::npos; }

void map_training_noise(const interop::Fields& model, bool tuned) {
  model.map("model.dropout.subsampling", "dropout_input", 0);
  model.map("model.dropout.encoder", "dropout", tuned ? 0 : 0.1);
  model.map("model.dropout.attention", "attention_dropout", tuned ? 0 : 0.1);
  model.map("model.dropout.activation", "activation_dropout", 0);
  model.map("model.dropout.layer", tuned ? "layerdrop" : "encoder_layerdrop", 0);
  if (!model.flag("apply_mask", !tuned)) return model.pass_over(is_about_masks);
  model.map("model.masking.time.probability", "mask_prob", tuned ? 0.5 : 0.65);
  model.map("model.masking.time.length", "mask_length", 10);
  model.map("model.masking.channels.probability", "mask_channel_prob", 0);
  model.map("model.masking.channels.length", "mask_channel_length", 10);
  for (const char* field : {"mask_selection", "mask_channel_selection"})
    model.require_to_train(field, "static");
  for (const char* field : {"no_mask_overlap", "no_mask_channel_overlap", "mask_channel_before"})
    model.require_to_train(field, false);
  model.require_to_train("mask_dropout", 0);
  // These matter only with other values of the options above, or for padded batches.
  model.pass_over({"mask_other", "mask_channel_other", "mask_min_space", "mask_channel_min_space",
                   "require_same_masks"});
}

// Refuses unknown options. That is not possible for a config from before Hydra, which mixes the
// model's options with the trainer's. Such a model has only a few options, and all are known.
void close_section(const interop::Fields& model) {
  if (model.has("arch")) return;
  // These affect only memory and speed, or describe parts that are refused if they are enabled.
  model.pass_over({"checkpoint_activations", "offload_activations", "min_params_to_wrap", "fp16",
                   "required_seq_len_multiple", "max_positions", "same_quantizer",
                   "quantizer_factor", "depthwise_conv_kernel_size", "attn_type", "adp_num",
                   "adp_dim", "adp_act_fn", "adp_trf_idx"});
  model.refuse_others();
}

// Ignores the pre-training options of a fine-tuned model. Fine-tuning has replaced them, or has
// dropped the contrastive head that they describe.
void pass_over_pretraining(const interop::Fields& encoder) {
  encoder.pass_over({"dropout",
                     "dropout_input",
                     "dropout_features",
                     "attention_dropout",
                     "activation_dropout",
                     "encoder_layerdrop",
                     "feature_grad_mult",
                     "final_dim",
                     "latent_dim",
                     "latent_groups",
                     "latent_vars",
                     "latent_temp",
                     "quantize_targets",
                     "quantizer_depth",
                     "target_glu",
                     "logit_temp",
                     "num_negatives",
                     "negatives_from_everywhere",
                     "cross_sample_negatives",
                     "codebook_negatives"});
  encoder.pass_over(is_about_masks);
}

data::FrontEndConfig read_front_end(const json& options, const fs::path& path) {
  using data::FrontEndConfig;
  Settings settings;
  const interop::Fields task(options, path, settings);
  task.map("features.sample_rate", "sample_rate", 16000);
  task.set("features.normalize", task.flag("normalize", false) ? "all_features" : "none",
           "normalize");
  return configured(settings, FrontEndConfig{.kind = FrontEndConfig::Kind::kWaveform,
                                             .mel_bins = 1,
                                             .hop = 1,
                                             .dither = 0,
                                             .waveform_epsilon = 1e-5});
}

interop::Aliases tensor_names(bool tuned) {
  const std::string convolution = "feature_extractor.conv_layers.*.", layer = "encoder.layers.*.";
  interop::Aliases names = {{convolution + "0", convolution + "conv"},
                            {convolution + "2.1", convolution + "layer_norm"},
                            {convolution + "2", convolution + "layer_norm"},
                            {"layer_norm", "feature_projection.layer_norm"},
                            {"post_extract_proj", "feature_projection.projection"},
                            {"mask_emb", "masked_spec_embed"},
                            {"encoder.pos_conv.0", "encoder.pos_conv_embed.conv"},
                            {layer + "self_attn", layer + "attention"},
                            {layer + "self_attn_layer_norm", layer + "layer_norm"},
                            {layer + "fc1", layer + "feed_forward.intermediate_dense"},
                            {layer + "fc2", layer + "feed_forward.output_dense"},
                            {"encoder", "encoder"}};
  for (interop::Alias& alias : names) {
    if (tuned) alias.theirs.insert(0, "w2v_encoder.w2v_model.");
    alias.ours.insert(0, "wav2vec2.");
  }
  names.insert(names.end(), {{"quantizer.vars", "quantizer.codevectors"},
                             {"final_proj", "project_hid"},
                             {"w2v_encoder.proj", "lm_head"}});
  return names;
}

}  // namespace

std::optional<interop::SavedModel> open_fairseq(const formats::TorchFile& file,
                                                const fs::path& path,
                                                const nn::ModelConfig& defaults) {
  if (!is_checkpoint(file)) return std::nullopt;
  const Value* outer = section_of(config_of(file), "model");
  const json options = options_of(outer);
  const bool tuned = child(outer, "w2v_args") != nullptr || child(outer, "w2v_path") != nullptr;
  Settings settings;
  interop::SavedModel model;
  const interop::Fields fields(options, path, settings, "", &model.notes);
  map_training_noise(fields, tuned);
  if (tuned) {
    map_ctc_head(fields);
    const json inherited = pretraining_options(outer, path);
    const interop::Fields encoder(inherited, path, settings, "the pre-trained model's ");
    map_pretrained_encoder(encoder);
    pass_over_pretraining(encoder);
    close_section(encoder);
  } else {
    map_pretrained_encoder(fields);
    map_contrastive_head(fields);
    note_contrastive_loss(fields);
  }
  close_section(fields);

  model.config = configured(settings, defaults);
  model.front_end = read_front_end(options_of(section_of(config_of(file), "task")), path);
  model.tokenizer = tuned ? read_dictionary(file, path) : data::character_tokenizer({});
  model.config.vocabulary = model.tokenizer->size();
  auto weights = std::make_unique<interop::TensorView>(file.tensors(*file.root().find("model")));
  weights->drop_wrappers();
  weights->rename_to_ours(tensor_names(tuned));
  weights->stack_projections();
  move_output(*weights, kBlank, model.config.vocabulary);
  model.weights = std::move(weights);
  return model;
}

}  // namespace headroom::wav2vec2
