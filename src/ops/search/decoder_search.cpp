#include "ops/search/decoder_search.h"

#include <algorithm>
#include <set>
#include <utility>

#include "comm/heartbeat.h"
#include "kernels/search/search_decoder.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Element;
using graph::Graph;
using graph::Sizes;

constexpr auto kDecoderSearchFields = [](DecoderSearchOptions& options, auto visit) {
  visit("beam", options.beam);
  visit("prompt_length", options.prompt_length);
  visit("end", options.end);
  visit("gap", options.gap);
  visit("first_choice", options.first_choice);
  visit("choices", options.choices);
  visit("loop_tokens", options.loop_tokens);
  visit("audible", options.audible);
};

// Absent if there are no tokens.
Tensor table_of_tokens(Graph& graph, const std::vector<int>& tokens) {
  const std::set<int> distinct(tokens.begin(), tokens.end());
  if (distinct.empty()) return {};
  return graph.table(graph.batch_axis(graph::AffineLength{.offset = std::ssize(distinct)}),
                     {.constants = {distinct.begin(), distinct.end()}});
}

class DecoderSearch final : public graph::Op {
 public:
  explicit DecoderSearch(graph::Node& node)
      : decoder_(TransformerDecoder::declared_in(node)),
        options_(node.arguments.read_fields<DecoderSearchOptions>(kDecoderSearchFields)),
        prompts_(node.input("prompts")),
        suppressed_(node.input("suppressed")),
        suppressed_first_(node.input("suppressed_first")),
        scores_(node.result({.axis = Graph::utterances(), .element = Element::kWide})),
        counts_(node.saved({.axis = Graph::utterances(), .element = Element::kInt32})),
        emissions_(
            node.saved({node.graph->storage_axis(graph::AffineLength{.offset = decoder_.positions}),
                        sizeof(kernels::Emission) / sizeof(int32_t), 1, Element::kInt32})),
        filled_prompts_(node.saved(prompts_.shape)) {
    node.use(options_.audible);
    node.require(options_.prompt_length < decoder_.positions, "the prompt leaves no room");
    node.require(decoder_.heads <= 64, "there are too many heads");
    node.require(std::ranges::any_of(decoder_.layers,
                                     [](const auto& layer) { return !layer.timing_heads.empty(); }),
                 "no head gives the times");
  }

  void measure_workspace(Carver& memory, const Sizes& sizes, graph::Pass /*pass*/) const override {
    take_workspace(memory, sizes);
  }

  void forward(Context& c) const override {
    Workspace w = take_workspace(c.workspace(), c.sizes());
    kernels::DecoderSearch& search = w.extend.search;
    const Pointer prompts = c.value(filled_prompts_).data;
    c.device().copy(prompts, c.value(prompts_).data, prompts_.shape.bytes(c.sizes()));
    run_wide(c, kernels::StartDecoding{search, prompts.as<int32_t>()});

    for (int& position = search.slots.position; position + 1 < decoder_.positions; ++position) {
      comm::heartbeat::beat();
      w.decoder.step(c, search.slots);
      if (position + 1 >= options_.prompt_length) {
        extend(c, w);
        if (all_have_finished(c, search)) break;
      } else if (position + 1 == options_.gap) {
        run_wide(c, kernels::FillPromptGap{search, logits(c, w), options_.first_choice,
                                           options_.choices, prompts.as<int32_t>()});
      }
    }
    const Matrix& attention = w.decoder.attention();
    run_wide(
        c, kernels::FinishDecoding{search, c.ragged(decoder_.frames()), c.offsets(options_.audible),
                                   attention.data, w.paths, static_cast<int>(attention.stride),
                                   c.value(emissions_).data.as<kernels::Emission>(),
                                   c.value(counts_).data.as<int32_t>(), c.value(scores_).data});
  }

 private:
  struct Workspace {
    CachedDecoder decoder;
    kernels::ExtendHypotheses extend;
    Pointer paths;
  };

  template <class Kernel>
  static void run_wide(const Context& c, const Kernel& kernel) {
    c.device().run(wide(c.type()), kernel);
  }

  Workspace take_workspace(Carver& memory, const Sizes& sizes) const {
    const int beam = options_.beam, slots = sizes.utterances() * beam;
    const int64_t cached = int64_t{slots} * decoder_.positions;
    const int64_t results = int64_t{sizes.utterances()} * decoder_.positions;
    const int best = std::min(beam > 1 ? beam + 1 : 1, decoder_.vocabulary);
    const DType sums = wide(sizes.type());
    Workspace w{{memory, decoder_, sizes, slots},
                {.search = {.slots = {.count = slots,
                                      .beam = beam,
                                      .positions = decoder_.positions,
                                      .scores = memory.take_array<double>(slots),
                                      .tokens = memory.take_array<int32_t>(cached),
                                      .lineage = memory.take_array<int32_t>(cached)},
                            .prompt_length = options_.prompt_length,
                            .end = options_.end,
                            .finished = memory.take_array<kernels::Finished>(sizes.utterances()),
                            .finished_tokens = memory.take_array<int32_t>(results),
                            .finished_rows = memory.take_array<int32_t>(results),
                            .next_lineage = memory.take_array<int32_t>(cached),
                            .probabilities = memory.take_array<float>(cached),
                            .finished_probabilities = memory.take_array<float>(results)},
                 .ranked = {.tokens = decoder_.vocabulary,
                            .blank = -1,
                            .best_count = best,
                            .best = memory.take_array<int32_t>(int64_t{slots} * best),
                            .normalizers = memory.take(int64_t{2} * slots, sums)},
                 .loop_tokens = options_.loop_tokens,
                 .parents = memory.take_array<int32_t>(slots),
                 .cursors = memory.take_array<int32_t>(slots),
                 .next_scores = memory.take_array<double>(slots)}};
    w.paths = memory.take(results * w.decoder.attention().stride, sums);
    return w;
  }

  static const kernels::RankedLogits& logits(Context& c, Workspace& w) {
    const Matrix computed = w.decoder.logits(c);
    w.extend.ranked.logits = computed.data;
    w.extend.ranked.stride = static_cast<int>(computed.stride);
    return w.extend.ranked;
  }

  void extend(Context& c, Workspace& w) const {
    kernels::DecoderSearch& search = w.extend.search;
    const kernels::RankedLogits& ranked = logits(c, w);
    const auto suppress = [&](const Tensor& tokens) {
      if (!tokens) return;
      run_wide(c, kernels::SuppressTokens{ranked, search.slots.count, c.integers(tokens),
                                          c.rows(tokens)});
    };
    suppress(suppressed_);
    if (search.slots.position + 1 == options_.prompt_length) suppress(suppressed_first_);
    run_wide(c, kernels::RankLogits{ranked, search.slots.count});
    run_wide(c, w.extend);
    std::swap(search.slots.lineage, search.next_lineage);
  }

  bool all_have_finished(const Context& c, const kernels::DecoderSearch& search) const {
    std::vector<kernels::Finished> finished(search.utterances());
    c.device().download(finished.data(), {search.finished},
                        std::ssize(finished) * int64_t{sizeof(kernels::Finished)});
    return std::ranges::count(finished, options_.beam, &kernels::Finished::count) ==
           std::ssize(finished);
  }

  TransformerDecoder decoder_;
  DecoderSearchOptions options_;
  Tensor prompts_, suppressed_, suppressed_first_;
  Tensor scores_, counts_, emissions_, filled_prompts_;
};

class FillFromPrompts final : public graph::Op {
 public:
  explicit FillFromPrompts(graph::Node& node)
      : ids_(node.input("ids")),
        prompts_(node.input("prompts")),
        y_(node.result(ids_.shape)),
        prompt_length_(node.get<int>("prompt_length")) {}

  void forward(Context& c) const override {
    c.device().run(wide(c.type()), kernels::FillFromPrompts{c.ragged(y_.axis()), c.integers(ids_),
                                                            c.integers(prompts_), prompt_length_,
                                                            c.value(y_).data.as<int32_t>()});
  }

 private:
  Tensor ids_, prompts_, y_;
  int prompt_length_;
};

}  // namespace

DecoderSearchResult decoder_search(const TransformerDecoder& decoder, Tensor prompts,
                                   const DecoderSearchOptions& options) {
  Graph& graph = *prompts.graph;
  const Tensor scores = graph.add<DecoderSearch>(
      "decoder search",
      decoder.arguments()
          .with_fields(options, kDecoderSearchFields)
          .with("prompts", prompts)
          .with("suppressed", table_of_tokens(graph, options.suppressed))
          .with("suppressed_first", table_of_tokens(graph, options.suppressed_first)));
  return {{scores, graph.sibling(scores, 1), graph.sibling(scores, 2)}, graph.sibling(scores, 3)};
}

Tensor fill_from_prompts(Tensor ids, Tensor prompts, int prompt_length) {
  return ids.graph->add<FillFromPrompts>(
      "prompts", {{"ids", ids}, {"prompts", prompts}, {"prompt_length", prompt_length}});
}

}  // namespace headroom::ops
