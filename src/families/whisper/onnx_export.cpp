#include "families/whisper/onnx_export.h"

#include "base/text.h"
#include "families/whisper/family.h"
#include "families/whisper/model.h"
#include "families/whisper/tokens.h"
#include "formats/base64.h"
#include "interop/onnx/lowering.h"

namespace headroom::whisper {
namespace {

namespace onnx = interop::onnx;
using onnx::Builder;
using onnx::Lowering;
using onnx::op;
using onnx::Type;
using onnx::Value;
using Ports = std::vector<onnx::OnnxModel::Dimension>;

constexpr std::array kCaches = {"k", "v"};

// The model knows only audio that silence has padded to its full length. sherpa-onnx pads less, and
// with frames of zeros, so both those and the missing frames become what silence gives: the
// features' floor.
Value padded_with_silence(const Value& mel, int frames) {
  constexpr double kBelowPeak = 2, kLowest = -1.5;
  Builder& b = *mel.builder;
  const Value kept = slice(mel, 2, 0, frames);
  const Value whole = op(
      "Pad",
      {kept,
       onnx::concat({b.integers({0, 0, 0, 0, 0}), b.integer(frames) - onnx::size_of(kept, 2)}, 0)});
  const Value is_padding = op("Equal", {sum(op("Abs", {whole}), {1}), b.real(0)});
  const Value peak = op("ReduceMax", {op("Where", {is_padding, b.real(kLowest), whole})},
                        {{"axes", onnx::Dimensions{1, 2}}});
  return op("Where", {is_padding, op("Max", {peak - b.real(kBelowPeak), b.real(kLowest)}), whole});
}

// Its outputs are the keys and the values that the decoder's blocks attend to.
void add_encoder(Lowering& lowering, const Model& model, const Config& config) {
  Builder& b = lowering.b;
  graph::Graph graph;
  const Tensor features =
      graph.input({graph.derived_axis({.offset = config.padded_frames()}), model.mel_bins});
  const ops::TransformerDecoder decoder =
      model.decoder().for_search(model.encoder()(features, {}), {}, false);
  const Value mel = b.input("mel", Type::kFloat, {"N", model.mel_bins, "T"});
  lowering.bind(features, transpose(padded_with_silence(mel, config.padded_frames()), {0, 2, 1}));
  lowering.run(graph);
  for (const std::string kind : kCaches) {
    std::vector<Value> layers;
    layers.reserve(decoder.layers.size());
    for (const auto& layer : decoder.layers)
      layers.push_back(
          unsqueeze(lowering[kind == "k" ? layer.cross_keys : layer.cross_values], {0}));
    b.output("n_layer_cross_" + kind, concat(layers, 0), Type::kFloat,
             {config.decoder_blocks, "N", config.encoder_positions, model.width()});
  }
}

// sherpa-onnx suppresses no tokens, so the logits do.
Value logits_of(Lowering& lowering, const Model& model, const Usage& usage, const Value& states) {
  constexpr float kSuppressed = -1e4F;
  const Parameter table = model.decoder().embeddings();
  const Value bias = lowering.b.weight("suppressed", {table.rows}, [&usage, tokens = table.rows] {
    std::vector<float> values(tokens);
    for (const int token : usage.suppressed) values.at(token) = kSuppressed;
    return values;
  });
  const Value rows =
      op("Gemm",
         {reshape(states, {-1, table.columns()}), lowering.weight(table, {table.rows, -1}), bias},
         {{"transB", 1}});
  return op(
      "Reshape",
      {rows, onnx::concat(
                 {size_of(states, 0), size_of(states, 1), lowering.b.integers({table.rows})}, 0)});
}

// It reads any number of tokens, which follow the `offset` that its caches hold.
void add_decoder(Lowering& lowering, const Model& model, const Family& family) {
  Builder& b = lowering.b;
  const Config& config = family.config;
  const Ports cache_shape = {config.decoder_blocks, "N", config.decoder_positions, model.width()};
  const Value tokens = b.input("tokens", Type::kInt64, {"N", "U"});
  std::vector<Value> caches, sources;
  for (const std::string kind : kCaches)
    caches.push_back(b.input("in_n_layer_self_" + kind + "_cache", Type::kFloat, cache_shape));
  for (const std::string kind : kCaches)
    sources.push_back(
        b.input("n_layer_cross_" + kind, Type::kFloat,
                {config.decoder_blocks, "N", config.encoder_positions, model.width()}));
  const Value offset = b.input("offset", Type::kInt64, {1}), count = size_of(tokens, 1);

  graph::Graph graph;
  const graph::Shape steps{.axis = graph.input_axis(), .element = graph::Element::kInt32};
  const graph::Shape frames{graph.derived_axis({.offset = config.encoder_positions}),
                            model.width()};
  const auto input = [&](const graph::Shape& shape, const Value& value) {
    const Tensor tensor = graph.input(shape);
    lowering.bind(tensor, value);
    return tensor;
  };
  ops::TransformerDecoder given;
  for (int layer = 0; layer < config.decoder_blocks; ++layer) {
    const auto of_layer = [&](const Value& all) { return op("Gather", {all, b.integer(layer)}); };
    given.layers.push_back({.cross_keys = input(frames, of_layer(sources[0])),
                            .cross_values = input(frames, of_layer(sources[1]))});
    for (const Value& cache : caches)
      lowering.states.push_back(of_layer(slice(cache, 2, b.integers({0}), offset)));
  }
  const Tensor ids = input(steps, tokens),
               at = input(steps, unsqueeze(places(count) + offset, {0}));
  const Tensor states = model.decoder()(ids, at, {}, {}, &given);
  lowering.bind(steps.axis, {count});
  lowering.caches_keys = true;
  lowering.run(graph);

  b.output("logits", logits_of(lowering, model, family.usage, lowering[states]), Type::kFloat,
           {"N", "U", model.config.vocabulary});
  for (size_t kind = 0; kind < kCaches.size(); ++kind) {
    std::vector<Value> layers;
    for (size_t i = kind; i < lowering.new_states.size(); i += kCaches.size())
      layers.push_back(unsqueeze(lowering.new_states[i], {0}));
    const Value filled = onnx::concat(
        {concat(layers, 0), slice(caches[kind], 2, offset + count, b.integers({onnx::kEnd}))}, 2);
    b.output(fmt::format("out_n_layer_self_{}_cache", kCaches[kind]), filled, Type::kFloat,
             cache_shape);
  }
}

std::string why_unserved(const interop::SavedModel& saved, const Usage& usage) {
  if (usage.timestamps == 1)
    return "it prompts without timestamps, and this model has learned only with them";
  data::FrontEndConfig served = saved.front_end;
  const data::FrontEndConfig usual;
  served.sample_rate = usual.sample_rate;
  served.hop = usual.hop;
  served.window = served.fft_size = usual.window;
  return onnx::other_features(saved.front_end, served);
}

onnx::Metadata sherpa_metadata(const interop::SavedModel& saved, const Config& config) {
  const Tokens tokens(config, saved.config.vocabulary);
  std::vector<int> languages(config.languages), prompt = {tokens.start};
  std::iota(languages.begin(), languages.end(), tokens.first_language);
  std::vector<std::string> codes;
  codes.reserve(languages.size());
  for (const int token : languages) codes.push_back(tokens.language_of(token));
  if (config.multilingual) prompt.insert(prompt.end(), {tokens.first_language, tokens.transcribe});
  onnx::Metadata metadata = {{"model_type", "whisper"},
                             {"sot_sequence", fmt::format("{}", fmt::join(prompt, ","))},
                             {"all_language_tokens", fmt::format("{}", fmt::join(languages, ","))},
                             {"all_language_codes", join(codes, ",")}};
  for (const auto& [key, value] :
       std::map<std::string, int>{{"n_mels", saved.front_end.mel_bins},
                                  {"n_text_layer", config.decoder_blocks},
                                  {"n_text_ctx", config.decoder_positions},
                                  {"n_text_state", saved.config.encoder.width},
                                  {"n_vocab", saved.config.vocabulary},
                                  {"sot", tokens.start},
                                  {"eot", tokens.end},
                                  {"blank_id", saved.tokenizer->encode(" ").back()},
                                  {"translate", tokens.translate},
                                  {"transcribe", tokens.transcribe},
                                  {"is_multilingual", config.multilingual ? 1 : 0},
                                  {"no_timestamps", tokens.no_timestamps},
                                  {"no_speech", tokens.no_timestamps - 1}})
    metadata[key] = std::to_string(value);
  return metadata;
}

// Each piece's bytes in Base64. Control tokens have no text, and are left out.
std::string token_list(const data::Tokenizer& tokenizer) {
  std::string list;
  for (int id = 0; id < tokenizer.size(); ++id) {
    if (const std::string bytes = tokenizer.piece(id); !bytes.empty())
      list += fmt::format("{} {}\n", formats::to_base64(bytes), id);
  }
  return list;
}

}  // namespace

void write_onnx(const interop::SavedModel& saved, const onnx::Options& options,
                const fs::path& folder) {
  const auto& family = saved.config.families.as<Family>();
  const std::unique_ptr<const nn::Model> built =
      nn::build_model(saved.config, saved.front_end.mel_bins);
  const auto& model = dynamic_cast<const Model&>(*built);
  const std::string unserved = why_unserved(saved, family.usage);

  Builder encoder, decoder;
  Lowering of_encoder(encoder, model.parameters, *saved.weights),
      of_decoder(decoder, model.parameters, *saved.weights);
  add_encoder(of_encoder, model, family.config);
  add_decoder(of_decoder, model, family);
  encoder.model.metadata = onnx::front_end_metadata(saved.front_end);
  if (unserved.empty()) encoder.model.metadata.merge(sherpa_metadata(saved, family.config));
  formats::write_onnx(encoder.model, folder / "encoder.onnx", options.most_bytes);
  formats::write_onnx(decoder.model, folder / "decoder.onnx", options.most_bytes);
  write_file(folder / "tokens.txt", token_list(*saved.tokenizer));
  const Tokens tokens(family.config, saved.config.vocabulary);
  const std::optional<int> language = tokens.of_language(family.usage.language);
  onnx::announce(saved, unserved,
                 "--whisper-encoder=encoder.onnx --whisper-decoder=decoder.onnx" +
                     (language && family.config.multilingual
                          ? " --whisper-language=" + tokens.language_of(*language)
                          : ""));
}

}  // namespace headroom::whisper
