#include "interop/nemo/config.h"

#include <bit>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "nn/loss_config.h"

namespace headroom::interop::nemo {
namespace {

using data::FrontEndConfig;
using nn::ModelConfig;

constexpr const char* kModules = "nemo.collections.asr.modules.";
constexpr const char* kPreprocessor = "AudioToMelSpectrogramPreprocessor";
constexpr std::string_view kInArchive = "nemo:";

struct ModelClass {
  const char *module, *name;
  bool transducer, ctc, pieces;
};
constexpr std::array<ModelClass, 6> kClasses = {
    {{"ctc_models", "EncDecCTCModel", false, true, false},
     {"ctc_bpe_models", "EncDecCTCModelBPE", false, true, true},
     {"rnnt_models", "EncDecRNNTModel", true, false, false},
     {"rnnt_bpe_models", "EncDecRNNTBPEModel", true, false, true},
     {"hybrid_rnnt_ctc_models", "EncDecHybridRNNTCTCModel", true, true, false},
     {"hybrid_rnnt_ctc_bpe_models", "EncDecHybridRNNTCTCBPEModel", true, true, true}}};

// The entry whose `name` is that of the class in a field. NeMo offers a class under several paths.
template <class Entries, class Entry>
const Entry& class_in(const Fields& fields, const char* field, const Entries& entries,
                      const char* Entry::*name) {
  const std::string path = fields.get(field, "");
  std::vector<std::string> names;
  for (const Entry& entry : entries) {
    if (path.substr(path.rfind('.') + 1) == entry.*name) return entry;
    names.emplace_back(entry.*name);
  }
  fields.refuse_value(field, path, join(names, ", "));
}

Fields module_in(const Fields& parent, const char* field, const char* module) {
  struct Named {
    const char* name;
  };
  Fields section = parent.section(field);
  class_in(section, "_target_", std::array{Named{module}}, &Named::name);
  return section;
}

json as_module(const char* module, json section) {
  section["_target_"] = std::string(kModules) + module;
  return section;
}

// Returns the number of mel bins.
json read_front_end(const Fields& fields) {
  const double rate = fields.get("sample_rate", 16000);
  fields.map("features.sample_rate", "sample_rate", 16000);
  const auto length = [&](const char* key, const char* in_seconds, const char* in_samples,
                          double fallback) {
    const double seconds = fields.get(in_seconds, fallback);
    const double samples = fields.get(in_samples, std::trunc(seconds * rate));
    const auto bounded = static_cast<unsigned>(std::clamp(samples, 0.0, 1e9));
    fields.set(key, bounded, fields.has(in_samples) ? in_samples : in_seconds);
    return bounded;
  };
  const unsigned window = length("features.window", "window_size", "n_window_size", 0.02);
  length("features.hop", "window_stride", "n_window_stride", 0.01);
  fields.map("features.fft_size", "n_fft", std::bit_ceil(window));
  fields.map("features.mel_bins", "features", 64);
  fields.map("features.preemphasis", "preemph", fields.is_null("preemph") ? 0 : 0.97);
  fields.map("features.dither", "dither", 1e-5);
  json normalize = fields.is_null("normalize") ? "NA" : fields.get("normalize", nullptr);
  if (normalize == "NA" || normalize == "None" || normalize == false) normalize = "none";
  if (normalize.is_structured()) fields.refuse_value("normalize", normalize, "an utterance's own");
  fields.set("features.normalize", normalize.is_null() ? "per_feature" : normalize, "normalize");

  fields.require("window", "hann", fields.is_null("window") ? json() : "hann");
  fields.require("mel_norm", "slaney", fields.is_null("mel_norm") ? json() : "slaney");
  fields.require("lowfreq", 0);
  fields.require("highfreq", rate / 2);
  fields.require("mag_power", 2);
  fields.require("log", true);
  fields.require("log_zero_guard_type", "add");
  fields.require("log_zero_guard_value", 0x1p-24);
  fields.require("frame_splicing", 1);
  fields.require("exact_pad", false);
  fields.require("use_torchaudio", false);
  fields.require_to_train("nb_augmentation_prob", 0);
  // headroom pads nothing, and NeMo itself no longer reads the last two.
  fields.pass_over({"pad_to", "pad_value", "rng", "nb_max_freq", "stft_conv", "stft_exact_pad"});
  fields.refuse_others();
  return fields.get("features", 64);
}

json write_front_end(const FrontEndConfig& c) {
  // NeMo's tools expect seconds, which it multiplies by the rate and rounds down.
  const auto seconds = [&](int samples) {
    const double exact = static_cast<double>(samples) / c.sample_rate;
    return exact * c.sample_rate < samples ? std::nextafter(exact, INFINITY) : exact;
  };
  constexpr std::array kNormalizations = {"per_feature", "all_features", "NA"};
  return as_module(kPreprocessor, {{"sample_rate", c.sample_rate},
                                   {"window_size", seconds(c.window)},
                                   {"window_stride", seconds(c.hop)},
                                   {"window", "hann"},
                                   {"n_fft", c.fft_size},
                                   {"features", c.mel_bins},
                                   {"preemph", c.preemphasis},
                                   {"dither", c.dither},
                                   {"normalize", kNormalizations.at(static_cast<int>(c.normalize))},
                                   {"pad_to", 0}});
}

// Returns the labels. The sizes that follow from other settings are ignored here, because the
// tensors' shapes are checked later.
json read_ctc_head(const Fields& parent) {
  const Fields head = module_in(parent, "decoder", "ConvASRDecoder");
  head.require("add_blank", true);
  head.pass_over({"feat_in", "num_classes", "init_mode", "vocabulary"});
  head.refuse_others();
  return head.get("vocabulary", json::array());
}

void read_predictor(const Fields& top) {
  const Fields decoder = module_in(top, "decoder", "RNNTDecoder");
  const Fields network = decoder.section("prednet");
  decoder.require("normalization_mode", nullptr);
  decoder.require("blank_as_pad", true);
  decoder.require_to_train("random_state_sampling", false);
  decoder.pass_over({"vocab_size"});
  decoder.refuse_others();
  network.map("model.transducer.predictor_width", "pred_hidden", 0);
  network.map("model.transducer.predictor_layers", "pred_rnn_layers", 0);
  network.map("model.dropout.predictor", "dropout", 0);
  if (network.get("rnn_hidden_size", -1) != network.get("pred_hidden", 0))
    network.require("rnn_hidden_size", -1);
  network.pass_over(
      {"t_max", "forget_gate_bias", "weights_init_scale", "hidden_hidden_bias_scale"});
  network.refuse_others();
}

// Returns whether it is TDT's.
bool read_loss(const Fields& top) {
  const Fields loss = top.section("loss");
  const std::string name = loss.get("loss_name", "default");
  const bool tdt = name == "tdt" || name == "tdt_pytorch";
  if (!tdt && name != "default" && name != "warprnnt_numba" && name != "warprnnt" &&
      name != "pytorch" && name != "graph_rnnt")
    loss.refuse_value("loss_name", name, "the RNN-T and TDT losses");
  const Fields options =
      loss.section(((name == "default" ? "warprnnt_numba" : name) + "_kwargs").c_str());
  if (tdt) options.map("model.transducer.durations", "durations", json::array());
  options.hint("loss.sigma", "sigma", 0);
  options.hint("loss.omega", "omega", 0);
  options.hint("loss.fastemit", "fastemit_lambda", 0);
  if (options.get("clamp", 0) > 0) options.hint("loss.clamp", "clamp", 0);
  // These options change only how graph_rnnt computes the loss, and not its value.
  options.pass_over(
      {"use_grid_implementation", "connect_composed", "double_scores", "cast_to_float32"});
  options.refuse_others();
  loss.pass_over([](std::string_view field) { return field.ends_with("_kwargs"); });
  loss.refuse_others();
  top.hint("loss.reduction", "rnnt_reduction", "mean_batch");
  return tdt;
}

void read_joint(const Fields& top) {
  const Fields joint = module_in(top, "joint", "RNNTJoint");
  const Fields network = joint.section("jointnet");
  joint.require_to_train("masking_prob", -1);
  joint.pass_over({"num_classes", "num_extra_outputs", "vocabulary", "log_softmax",
                   "preserve_memory", "fuse_loss_wer", "experimental_fuse_loss_wer",
                   "fused_batch_size"});
  joint.refuse_others();
  network.map("model.transducer.joint_width", "joint_hidden", 0);
  network.map("model.transducer.activation", "activation", "relu");
  network.map("model.dropout.joint", "dropout", 0);
  network.pass_over({"encoder_hidden", "pred_hidden"});
  network.refuse_others();
  const Fields greedy = top.section("decoding").section("greedy");
  greedy.map("model.transducer.max_symbols", "max_symbols", greedy.get("max_symbols_per_step", 10));
}

// Returns the labels.
json read_heads(const Fields& top) {
  if (!top.has("joint")) {
    top.set("model.head", "ctc", "decoder");
    top.hint("loss.reduction", "ctc_reduction", "mean_batch");
    return read_ctc_head(top);
  }
  read_predictor(top);
  read_joint(top);
  const bool hybrid = top.has("aux_ctc");
  if (hybrid) {
    const Fields second = top.section("aux_ctc");
    read_ctc_head(second);
    second.hint("loss.ctc_weight", "ctc_loss_weight", nn::LossConfig{}.ctc_weight);
    second.pass_over({"ctc_reduction", "use_cer", "decoding"});
    second.refuse_others();
  }
  top.set("model.head", std::string(hybrid ? "hybrid_" : "") + (read_loss(top) ? "tdt" : "rnnt"),
          "loss");
  return top.get("labels", json::array());
}

void write_transducer(const ModelConfig& model, int width, const json& labels, json& config) {
  constexpr std::array kActivations = {"identity", "relu", "silu", "tanh"};
  const nn::TransducerConfig& c = model.transducer;
  if (c.activation != kernels::Activation::kRelu && c.activation != kernels::Activation::kTanh)
    refuse("NeMo's joint network has relu or tanh, and this model's has another. Use --format hf.");

  config["model_defaults"] = {
      {"enc_hidden", width}, {"pred_hidden", c.predictor_width}, {"joint_hidden", c.joint_width}};
  config["decoder"] = as_module("RNNTDecoder", {{"vocab_size", labels.size()},
                                                {"blank_as_pad", true},
                                                {"prednet",
                                                 {{"pred_hidden", c.predictor_width},
                                                  {"pred_rnn_layers", c.predictor_layers},
                                                  {"dropout", model.dropout.predictor}}}});
  config["joint"] =
      as_module("RNNTJoint", {{"num_classes", labels.size()},
                              {"num_extra_outputs", model.has_durations() ? c.durations.size() : 0},
                              {"vocabulary", labels},
                              {"jointnet",
                               {{"encoder_hidden", width},
                                {"pred_hidden", c.predictor_width},
                                {"joint_hidden", c.joint_width},
                                {"activation", kActivations.at(static_cast<int>(c.activation))},
                                {"dropout", model.dropout.joint}}}});
  config["decoding"] = {{"strategy", "greedy_batch"},
                        {"greedy", {{"max_symbols", c.max_symbols}}},
                        {"beam", {{"beam_size", 4}}}};
  config["loss"] = {{"loss_name", "default"}};
  if (!model.has_durations()) return;
  config["model_defaults"]["tdt_durations"] = c.durations;
  config["decoding"].update({{"model_type", "tdt"}, {"durations", c.durations}});
  config["loss"] = {{"loss_name", "tdt"}, {"tdt_kwargs", {{"durations", c.durations}}}};
}

// The name that a SentencePiece model has in the archive.
std::string read_tokenizer(const Fields& tokenizer) {
  tokenizer.require("type", "bpe");
  tokenizer.require("special_tokens", nullptr);
  tokenizer.pass_over(
      {"dir", "model_path", "vocab_path", "spe_tokenizer_vocab", "update_tokenizer"});
  tokenizer.refuse_others();
  std::string path = tokenizer.get("model_path", "tokenizer.model");
  if (path.starts_with(kInArchive)) path.erase(0, kInArchive.size());
  return fs::path(path).filename().string();
}

}  // namespace

Description read_config(const json& config, const fs::path& file, const Encoders& encoders) {
  Settings settings;
  TrainingNotes notes;
  const Fields top(config, file, settings, "", &notes);
  if (top.has("target")) class_in(top, "target", kClasses, &ModelClass::name);
  const Fields encoder = top.section("encoder");
  class_in(encoder, "_target_", encoders.formats, &EncoderFormat::module).read(encoder);

  Settings features;
  encoder.require("feat_in", read_front_end(module_in({config, file, features, "", &notes},
                                                      "preprocessor", kPreprocessor)));
  encoder.refuse_others();
  const json labels = read_heads(top);
  top.section("interctc").require_to_train("loss_weights", json::array());
  top.section("variational_noise").require_to_train("std", 0);
  for (const char* field : {"normalize_encoder_norm", "normalize_decoder_norm",
                            "normalize_joint_norm", "normalize_joint_txu"})
    top.require_to_train(field, false);

  Description description{configured(settings, encoders.defaults),
                          configured<FrontEndConfig>(features)};
  description.notes = std::move(notes);
  if (top.has("tokenizer"))
    description.sentence_piece_file = read_tokenizer(top.section("tokenizer"));
  for (const json& label : labels)
    description.labels.push_back(label.is_string() ? label.get<std::string>() : label.dump());
  // The run's own config replaces these sections. Values outside any section are only variables for
  // interpolation, so they are ignored too.
  top.pass_over({"preprocessor", "model_defaults", "train_ds", "validation_ds", "test_ds", "optim",
                 "spec_augment", "decoding"});
  top.refuse_other_sections();
  return description;
}

json write_config(const Description& description, const Encoders& encoders) {
  const ModelConfig& model = description.model;
  const bool pieces = !description.sentence_piece_file.empty();
  const EncoderFormat& encoder = encoders.of(model);
  json config = {{"sample_rate", description.front_end.sample_rate},
                 {"labels", description.labels},
                 {"preprocessor", write_front_end(description.front_end)},
                 {"encoder", as_module(encoder.module, encoder.write(model))}};
  config["encoder"]["feat_in"] = description.front_end.mel_bins;
  for (const ModelClass& each : kClasses) {
    if (each.transducer == model.has_transducer() && each.ctc == model.has_ctc() &&
        each.pieces == pieces)
      config["target"] = fmt::format("nemo.collections.asr.models.{}.{}", each.module, each.name);
  }
  if (pieces) {
    const std::string in_archive(kInArchive);
    config["tokenizer"] = {{"type", "bpe"},
                           {"dir", "."},
                           {"model_path", in_archive + description.sentence_piece_file},
                           {"vocab_path", in_archive + kWordPiecesFile},
                           {"spe_tokenizer_vocab", in_archive + kScoresFile}};
  }
  if (model.has_transducer())
    write_transducer(model, encoder.width(model), description.labels, config);
  if (!model.has_ctc()) return config;
  json& parent = model.has_transducer() ? config["aux_ctc"] : config;
  parent["decoder"] = as_module("ConvASRDecoder", {{"feat_in", encoder.width(model)},
                                                   {"num_classes", description.labels.size()},
                                                   {"vocabulary", description.labels}});
  if (model.has_transducer()) parent["ctc_loss_weight"] = nn::LossConfig{}.ctc_weight;
  return config;
}

Aliases tensor_names(const ModelConfig& model, const Encoders& encoders) {
  Aliases names = encoders.of(model).tensor_names;
  names.insert(
      names.end(),
      {{model.has_transducer() ? "ctc_decoder.decoder_layers.0" : "decoder.decoder_layers.0",
        "ctc_head"},
       {"decoder.prediction.embed", "decoder.embedding"},
       {"decoder.prediction.dec_rnn.lstm", "decoder.lstm"},
       {"joint.enc", "encoder_projector"},
       {"joint.pred", "decoder.decoder_projector"},
       // NeMo's layer indices count the activation, and also the dropout if there is any.
       {model.dropout.joint > 0 ? "joint.joint_net.2" : "joint.joint_net.1", "joint.head"}});
  return names;
}

}  // namespace headroom::interop::nemo
