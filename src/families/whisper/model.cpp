#include "families/whisper/model.h"

#include <algorithm>

#include "families/whisper/labels.h"
#include "ops/loss/cross_entropy.h"
#include "ops/nn/frame_rate.h"
#include "ops/search/decoder_search.h"

namespace headroom::whisper {
namespace {

// People repeat themselves too, but hardly for this many tokens.
constexpr int kLoopTokens = 64;

Tensor integers_on(graph::Graph& graph, graph::AffineLength length) {
  return graph.input({.axis = graph.derived_axis(length), .element = graph::Element::kInt32});
}

}  // namespace

// With both a search and losses, the search comes first, because it detects the languages that the
// losses need.
class Model::Network final : public nn::Network {
 public:
  Network(const Model& model, const nn::NetworkOptions& options)
      : nn::Network(model, options),
        model_(model),
        labels_(model.own_, model.usage_, model.config.vocabulary, options.language),
        is_training_(options.mode.training) {
    const Tensor padded =
        ops::pad_frames(features(), input().features(), model.own_.padded_frames());
    const Tensor encoded = model.encoder_(padded, options.mode);
    std::optional<ops::TransformerDecoder> searched;
    if (options.search) searched = add_search(encoded, *options.search);
    if (!options.losses) return;

    const graph::AffineLength steps{.base = history().axis(), .offset = labels_.most_added() - 1};
    ids_ = integers_on(graph(), steps);
    places_ = integers_on(graph(), steps);
    const Tensor ids =
        searched ? ops::fill_from_prompts(ids_, filled_prompts_, labels_.prompt_length()) : ids_;
    const Tensor states =
        model.decoder_(ids, places_, encoded, options.mode, searched ? &*searched : nullptr);
    add_loss(ops::next_token_loss(states, model.decoder_.embeddings(), ids, labels_.tokens().end,
                                  options.loss.label_smoothing),
             1);
  }

  void feed(graph::Execution& execution, const nn::MicroBatch& batch, int64_t step) const override {
    nn::Network::feed(execution, batch, step);
    for (int i = 0; i < std::ssize(batch.utterances); ++i) {
      const data::Utterance& utterance = *batch.utterances[i];
      const auto part_of = [&](const Tensor& tensor) {
        const graph::Sizes& sizes = execution.layout().sizes();
        return execution.input<int32_t>(tensor).subspan(sizes.offsets(tensor.axis())[i],
                                                        sizes.length(tensor.axis(), i));
      };
      if (prompts_) {
        std::ranges::copy(labels_.prompt(utterance, labels_.decodes_with_timestamps()),
                          part_of(prompts_).begin());
      }
      if (!ids_) continue;
      std::ranges::fill(part_of(ids_), labels_.tokens().end);
      std::ranges::copy(sequence_of(utterance), part_of(ids_).begin());
      // A transcript that is too long counts for nothing, but must not read beyond the table.
      int place = 0;
      for (int32_t& each : part_of(places_))
        each = std::min(place++, model_.own_.decoder_positions - 1);
    }
  }

  std::vector<nn::Decoded> decoded(const graph::Execution& execution) const override {
    std::vector<nn::Decoded> results = nn::Network::decoded(execution);
    if (!model_.own_.multilingual) return results;
    const std::vector<int32_t> prompts = nn::download_integers(execution, filled_prompts_);
    for (size_t i = 0; i < results.size(); ++i) {
      results[i].language = labels_.tokens().language_of(
          prompts[i * labels_.prompt_length() + Labels::kLanguagePlace]);
    }
    return results;
  }

 private:
  ops::TransformerDecoder add_search(Tensor encoded, const nn::NetworkOptions::Search& search) {
    const Usage& usage = model_.usage_;
    const Tokens& tokens = labels_.tokens();
    const graph::Graph::Scope scope(graph(), "search");
    ops::TransformerDecoder decoder =
        model_.decoder_.for_search(encoded, usage.alignment_heads, search.weights_are_lent);
    prompts_ = integers_on(graph(), {.offset = labels_.prompt_length()});
    const ops::DecoderSearchResult result =
        ops::decoder_search(decoder, prompts_,
                            {.beam = search.beam,
                             .prompt_length = labels_.prompt_length(),
                             .end = tokens.end,
                             .gap = model_.own_.multilingual ? Labels::kLanguagePlace : 0,
                             .first_choice = tokens.first_language,
                             .choices = model_.own_.languages,
                             .suppressed = usage.suppressed,
                             .suppressed_first = usage.suppressed_first,
                             .loop_tokens = search.stops_loops ? kLoopTokens : 0,
                             .audible = graph().derived_axis(
                                 {.base = features().axis(),
                                  .offset = Config::kStride - 1 - data::FrontEndConfig::kTailFrames,
                                  .divisor = Config::kStride})});
    set_search(result.scores, result);
    filled_prompts_ = graph().output(result.prompts);
    return decoder;
  }

  std::vector<int32_t> sequence_of(const data::Utterance& utterance) const {
    std::vector<int32_t> ids =
        labels_.sequence(utterance, is_training_ ? labels_.draws_timestamps(utterance)
                                                 : labels_.decodes_with_timestamps());
    // Only a search can detect a language. Data without one is refused for training, so this serves
    // the synthetic utterances of warm-ups and benchmarks.
    if (!prompts_)
      std::ranges::replace(ids, Labels::kUnknownLanguage, labels_.tokens().first_language);
    return ids;
  }

  int64_t label_count(const data::Utterance& utterance) const override {
    return std::ssize(sequence_of(utterance));
  }

  const Model& model_;
  Labels labels_;
  bool is_training_;
  Tensor prompts_, filled_prompts_, ids_, places_;
};

Model::Model(const nn::ModelSpec& spec, const Config& own, Usage usage)
    : nn::Model(spec),
      own_(own),
      usage_(std::move(usage)),
      encoder_(adaptable_root() / "encoder", config.encoder, own, mel_bins),
      decoder_(adaptable_root() / "decoder", config.encoder.width, own, config.vocabulary) {}

std::unique_ptr<nn::Network> Model::build_network(const nn::NetworkOptions& options) const {
  return std::make_unique<Network>(*this, options);
}

}  // namespace headroom::whisper
