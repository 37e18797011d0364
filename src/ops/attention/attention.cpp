#include "ops/attention/attention.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "graph/runtime/context.h"
#include "kernels/attention/attention.h"
#include "kernels/nn/copy.h"
#include "ops/attention/attention_tiles.h"
#include "ops/attention/flash_attention.h"
#include "ops/attention/fused_attention.h"
#include "ops/nn/bias.h"
#include "ops/nn/chance.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Node;
using graph::Pass;
using graph::Sizes;
using kernels::AttentionTile;

// The same memory with the rows of all utterances as one matrix for each head.
Matrix by_head(const Matrix& m, const AttentionTile& tile) {
  return {m.data, m.type, m.rows * tile.utterance_count, m.columns, m.stride};
}

// For each head, the rows of the position table that a tile uses. So many keys are `earlier` than
// the first query.
Matrix window(const Matrix& table, const AttentionTile& tile, int head_width, int64_t earlier) {
  const int64_t first =
      table.rows / 2 + earlier + tile.first_query - (tile.first_key + tile.keys - 1);
  return {table.slice(first, tile.offsets()).data,
          table.type,
          tile.offsets(),
          head_width,
          table.stride,
          head_width};
}

int matrices(const AttentionTile& tile) { return tile.heads * tile.utterance_count; }

// These slice a matrix that has a row for each frame: to a tile's keys, and to its global frames.
Matrix in_view(const Matrix& m, const AttentionTile& tile) {
  return m.slice(tile.first_key, tile.keys);
}
Matrix global(const Matrix& m, const AttentionTile& tile) {
  return m.slice(0, tile.mask.global_frames);
}

// A tile with its memory, and its place in its run.
struct Step {
  AttentionTile tile;
  AttentionWorkspace w;
  bool is_first, is_last;
};

constexpr auto kAttentionFields = [](AttentionOptions& options, auto visit) {
  visit("dropout", options.dropout);
  visit("scales_scores", options.scales_scores);
  visit("uniform_chance", options.uniform_chance);
  visit("penalty_chance", options.penalty_chance);
  visit("score_limit", options.score_limit);
  visit("penalty", options.penalty);
};

// The queries, keys, values and position queries are each a group of arguments under one name.
auto heads_fields(std::string name) {
  return [name = std::move(name)](Heads& heads, auto visit) {
    visit(name, heads.tensor);
    visit(name + "_first_column", heads.first_column);
    visit(name + "_heads", heads.count);
    visit(name + "_width", heads.width);
  };
}

// Several groups may share a tensor, which must be declared only once.
Heads declare_heads(Node& node, const std::string& name) {
  const auto heads = heads_of(node, name);
  if (std::ranges::count(node.inputs, heads.tensor.id, &Node::Input::tensor) == 0)
    node.input(name, {.reads = true});
  return heads;
}

class Attention final : public graph::Op {
 public:
  explicit Attention(Node& node)
      : q_(declare_heads(node, "q")),
        k_(declare_heads(node, "k")),
        v_(declare_heads(node, "v")),
        mask_(node.get<graph::MaskChoice>("mask")),
        positions_{node.input("positions", {.reads = true}), declare_heads(node, "r"),
                   node.parameter("content_bias"), node.parameter("position_bias")},
        options_(node.arguments.read_fields<AttentionOptions>(kAttentionFields)),
        heads_{q_.count, q_.width, v_.width, positions_.table ? position_queries().width : 0},
        order_(node.input("order", {.reads = true})),
        input_bias_(node.parameter("input_bias")),
        y_(node.result({q_.axis(), v_.columns()})) {
    check_shapes(node);
    const FlashAttention::Operands operands{q_, k_, v_, positions_, input_bias_};
    if (FlashAttention::shape_of(operands) != kernels::FlashShape::kNone)
      flash_.emplace(node, operands, y_);
    for (const kernels::AttentionMask& mask : mask_.masks) check_mask(mask);
    if (suits_the_library() &&
        std::ranges::any_of(mask_.masks, &kernels::AttentionMask::sees_all)) {
      fused_ = std::make_unique<FusedAttention>(std::array{q_, k_, v_}, order_, y_);
      node.fast_path = {FastPath::kAttention, 3 * y_.width(), y_.width(), heads_.count};
    }
  }

  void measure_workspace(Carver& memory, const Sizes& sizes, Pass pass) const override {
    const bool backward = pass == Pass::kBackward;
    int64_t most = std::max(flash_ ? flash_->workspace_bytes(sizes, pass) : 0,
                            fused_ ? fused_->workspace_bytes(sizes, pass) : 0);
    for (const kernels::AttentionMask& mask : mask_.masks) {
      Carver tiled;
      if (backward) take_position_gradient(tiled, sizes);
      take_tile_memory(tiled, sizes, runs(sizes, mask), backward);
      most = std::max(most, tiled.used());
    }
    memory.take_bytes(most);
  }

  void forward(Context& c) const override {
    if (run_flash(c, Pass::kForward)) return;
    if (may_fuse(c) && fused_->run(c, Pass::kForward)) return;
    for_each_step(c, false, [&](const Step& step) {
      const AttentionTile& tile = step.tile;
      const AttentionWorkspace& w = step.w;
      weigh(c, step);
      c.multiply({w.weights, in_view(w.values, tile), w.result, false, matrices(tile)});
      if (tile.mask.global_frames > 0) {
        c.multiply({w.global_weights, global(w.values, tile), w.result, true, matrices(tile)});
      }
      c.run(kernels::ScatterHeads{result_rows(c, tile, c.value(y_)), w.result.data});
    });
  }

  void backward(Context& c) const override {
    clear_unused_gradients(c);
    // Only the tiles compute the penalty's gradient. They need nothing from the forward pass.
    const bool penalized = happens(c, options_.penalty_chance, 1);
    if (!penalized && run_flash(c, Pass::kBackward)) return;
    if (!may_fuse(c) || !fused_->run(c, Pass::kBackward)) differentiate_tiles(c, penalized);
    ops::add_bias_gradient(c, q_.tensor, input_bias_);
  }

 private:
  bool run_flash(Context& c, Pass pass) const {
    return flash_ && flash_->run(c, pass, c.mask(mask_), scale(c), options_.dropout);
  }

  void differentiate_tiles(Context& c, bool penalized) const {
    const Matrix dpositions = take_position_gradient(c.workspace(), c.sizes());
    const int64_t position_count = dpositions.rows * dpositions.columns;
    if (positions_.table)
      c.device().zero(dpositions.data, position_count * size_of(dpositions.type));

    for_each_step(c, true, [&](const Step& step) {
      const AttentionTile& tile = step.tile;
      const AttentionWorkspace& w = step.w;
      const int batch = matrices(tile);
      const bool has_globals = tile.mask.global_frames > 0;
      const bool adds = !step.is_first || tile.keys < tile.length;
      if (step.is_first && adds) {
        for (const Matrix& m : {w.dkeys, w.dvalues}) {
          c.device().zero(m.data, batch * m.batch_stride * size_of(m.type));
        }
      }
      weigh(c, step, penalized);
      c.run(kernels::GatherHeads{result_rows(c, tile, c.gradient(y_)), w.dresult.data});
      c.multiply({w.weights.t(), w.dresult, in_view(w.dvalues, tile), adds, batch});
      c.multiply({w.dresult, in_view(w.values, tile).t(), w.dweights, false, batch});
      if (has_globals) {
        c.multiply({w.global_weights.t(), w.dresult, global(w.dvalues, tile), true, batch});
        c.multiply({w.dresult, global(w.values, tile).t(), w.dglobal_weights, false, batch});
      }
      c.run(kernels::AttentionScoreGradient{
          tile, scale(c), penalized, c.dropout(options_.dropout), w.content_scores.data,
          w.dweights.data, w.dcontent_scores.data, w.dposition_scores.data, w.global_scores.data,
          w.dglobal_weights.data, w.dglobal_scores.data});
      c.multiply({w.dcontent_scores.t(), w.content_queries, in_view(w.dkeys, tile), adds, batch});
      c.multiply({w.dcontent_scores, in_view(w.keys, tile), w.dcontent_queries, false, batch});
      if (w.position_queries.data) differentiate_positions(c, tile, w, dpositions);
      if (has_globals) {  // This follows the biases' gradients, since global scores have no bias.
        c.multiply({w.dglobal_scores.t(), w.plain_queries, global(w.dkeys, tile), true, batch});
        c.multiply({w.dglobal_scores, global(w.keys, tile), w.dcontent_queries, true, batch});
      }
      const bool apart = w.position_queries.data && positions_.queries;
      scatter(c, query_rows(c, tile, q_, c.gradient(q_.tensor)), w.dcontent_queries,
              apart ? Matrix{} : w.dposition_queries);
      if (apart) {
        const Heads& r = positions_.queries;
        scatter(c, query_rows(c, tile, r, c.gradient(r.tensor)), w.dposition_queries);
      }
      if (!step.is_last) return;
      scatter(c, key_rows(c, tile, k_, c.gradient(k_.tensor)), w.dkeys);
      scatter(c, key_rows(c, tile, v_, c.gradient(v_.tensor)), w.dvalues);
    });
    if (positions_.table)
      c.run(kernels::Narrow{dpositions.data, c.gradient(positions_.table).data, position_count});
  }

  std::array<const Heads*, 4> inputs() const { return {&q_, &k_, &v_, &positions_.queries}; }
  const Heads& position_queries() const { return positions_.queries ? positions_.queries : q_; }

  void check_shapes(const Node& node) const {
    node.require(k_.axis() == v_.axis() && k_.count == q_.count && v_.count == q_.count &&
                     k_.width == q_.width,
                 "the queries, keys and values do not fit together");
    node.require(!positions_.table || positions_.table.width() >= position_queries().columns(),
                 "the positions do not fit the queries");
    for (const Parameter& bias : {positions_.content_bias, positions_.position_bias})
      node.require(!bias || bias.size == q_.columns(), "a bias is not as wide as the queries");
    for (const Heads* one : inputs()) {
      for (const Heads* other : inputs()) {
        const bool overlap = *one && one != other && one->tensor.id == other->tensor.id &&
                             one->first_column <= other->first_column &&
                             other->first_column < one->next().first_column;
        node.require(!overlap, "two of its inputs share columns");
      }
    }
  }

  void check_mask(const kernels::AttentionMask& mask) const {
    if (mask.chunked && mask.right < 0) throw std::logic_error("attention: chunks need a size");
    if (q_.axis() != k_.axis() && !mask.sees_all())
      throw std::logic_error("attention: a mask needs queries and keys on one axis");
  }

  bool suits_the_library() const {
    return !positions_.table && q_.axis() == k_.axis() && v_.width == q_.width &&
           options_.scales_scores && options_.dropout == 0 && options_.uniform_chance.is_zero() &&
           options_.penalty_chance.is_zero();
  }

  // cuDNN's kernel takes no mask, so it may serve only the steps that have none.
  bool may_fuse(const Context& c) const { return fused_ && c.mask(mask_).sees_all(); }

  // The backward pass writes only the columns that the heads read. So a gradient that has other
  // columns too must be zeroed first.
  void clear_unused_gradients(Context& c) const {
    std::set<int> cleared;
    for (const Heads* heads : inputs()) {
      int used = 0;
      for (const Heads* each : inputs())
        used += each->tensor.id == heads->tensor.id ? each->columns() : 0;
      const Pointer gradient = c.gradient(heads->tensor).data;
      if (gradient && used < heads->tensor.width() && cleared.insert(heads->tensor.id).second)
        c.device().zero(gradient, heads->tensor.shape.bytes(c.sizes()));
    }
  }

  double scale(const Context& c) const {
    if (happens(c, options_.uniform_chance)) return 0;
    return options_.scales_scores ? 1 / std::sqrt(q_.width) : 1;
  }

  std::vector<AttentionRun> runs(const Sizes& sizes, const kernels::AttentionMask& mask) const {
    return attention_runs(sizes, q_.axis(), k_.axis(), heads_, mask);
  }

  Matrix take_position_gradient(Carver& memory, const Sizes& sizes) const {
    return memory.take_matrix(positions_.table ? positions_.table.shape.rows(sizes) : 0,
                              positions_.table.width(), wide(sizes.type()));
  }

  // Takes enough memory for the largest of the runs.
  Carver take_tile_memory(Carver& memory, const Sizes& sizes, const std::vector<AttentionRun>& all,
                          bool backward) const {
    int64_t largest = 0;
    const auto make_room = [&](const AttentionRun& run) {
      Carver measure;
      AttentionWorkspace{measure, run, heads_, sizes.type(), backward};
      largest = std::max(largest, measure.used());
    };
    for (const AttentionRun& run : all) {
      make_room(run);
      if (run.global_frames > 0) make_room(run.global_step());
    }
    return {memory.take_bytes(largest), largest};
  }

  // A run's keys, values and their gradients come first in its workspace, so they keep their
  // addresses when its steps differ in size.
  template <class Visit>
  void for_each_step(Context& c, bool backward, const Visit& visit) const {
    const std::vector<AttentionRun> all = runs(c.sizes(), c.mask(mask_));
    const Carver tile_memory = take_tile_memory(c.workspace(), c.sizes(), all, backward);
    const auto take_step = [&](AttentionRun block, kernels::AttentionMask mask, int first_query,
                               bool is_first, bool is_last) {
      mask.global_frames = block.global_frames;
      block.queries = std::min(block.queries, block.query_length - first_query);
      const int first_key = mask.first_key(first_query);
      block.keys = mask.end_key(first_query + block.queries - 1, block.length) - first_key;
      Carver memory = tile_memory;
      visit(Step{{c.ragged(q_.axis()), c.ragged(k_.axis()), c.integers(order_) + block.first,
                  block.utterances, heads_.count, heads_.key_width, block.length, first_query,
                  block.queries, first_key, block.keys, mask},
                 {memory, block, heads_, c.type(), backward},
                 is_first,
                 is_last});
    };
    for (const AttentionRun& run : all) {
      const bool has_globals = run.global_frames > 0;
      for (int first = 0; first < run.query_length; first += run.queries) {
        take_step(run, c.mask(mask_), first, first == 0,
                  !has_globals && first + run.queries >= run.query_length);
      }
      if (has_globals) take_step(run.global_step(), {}, 0, false, true);
    }
  }

  // `packed` is the value or the gradient of the heads' tensor. It is null for an absent gradient.
  static kernels::HeadRows head_rows(const Context& c, const AttentionTile& tile,
                                     const Heads& heads, const Matrix& packed, int first,
                                     int count) {
    return {tile.with_head_width(heads.width),
            c.ragged(heads.axis()),
            first,
            count,
            packed.data ? packed.data.plus(heads.first_column, packed.type) : Pointer{},
            static_cast<int>(packed.stride)};
  }
  static kernels::HeadRows query_rows(const Context& c, const AttentionTile& tile,
                                      const Heads& heads, const Matrix& packed) {
    return head_rows(c, tile, heads, packed, tile.first_query, tile.queries);
  }
  static kernels::HeadRows key_rows(const Context& c, const AttentionTile& tile, const Heads& heads,
                                    const Matrix& packed) {
    return head_rows(c, tile, heads, packed, 0, tile.length);
  }
  kernels::HeadRows result_rows(const Context& c, const AttentionTile& tile,
                                const Matrix& packed) const {
    return query_rows(c, tile, {y_, v_.count, v_.width}, packed);
  }
  static void scatter(const Context& c, const kernels::HeadRows& to, const Matrix& tiled,
                      const Matrix& addend = {}) {
    if (to.packed) c.run(kernels::ScatterHeads{to, tiled.data, addend.data});
  }
  Matrix positions_in_view(const Context& c, const Matrix& table, const AttentionTile& tile) const {
    return window(table, tile, heads_.position_width,
                  c.sizes().length(k_.axis(), 0) - c.sizes().length(q_.axis(), 0));
  }

  // Leaves the softmax in content_scores, and the same after dropout in weights.
  void weigh(Context& c, const Step& step, bool penalized = false) const {
    const auto& [tile, w, is_first, is_last] = step;
    const bool has_positions = static_cast<bool>(w.position_queries.data);

    if (is_first) {
      c.run(kernels::GatherHeads{key_rows(c, tile, k_, c.value(k_.tensor)), w.keys.data});
      c.run(kernels::GatherHeads{key_rows(c, tile, v_, c.value(v_.tensor)), w.values.data});
    }
    const kernels::HeadRows queries = query_rows(c, tile, q_, c.value(q_.tensor));
    c.run(kernels::GatherHeads{queries, w.content_queries.data,
                               has_positions ? c.value(positions_.content_bias).data : Pointer{}});
    c.multiply(
        {w.content_queries, in_view(w.keys, tile).t(), w.content_scores, false, matrices(tile)});
    if (tile.mask.global_frames > 0) {
      c.run(kernels::GatherHeads{queries, w.plain_queries.data});
      c.multiply(
          {w.plain_queries, global(w.keys, tile).t(), w.global_scores, false, matrices(tile)});
    }
    if (has_positions) {
      const Heads& r = position_queries();
      c.run(kernels::GatherHeads{query_rows(c, tile, r, c.value(r.tensor)), w.position_queries.data,
                                 c.value(positions_.position_bias).data});
      c.multiply({by_head(w.position_queries, tile),
                  positions_in_view(c, c.value(positions_.table), tile).t(),
                  by_head(w.position_scores, tile), false, tile.heads});
    }
    if (penalized) {
      c.run(kernels::PenalizeLargeScores{
          tile, c.dropout(0), static_cast<float>(options_.score_limit),
          static_cast<float>(options_.penalty * c.step().loss_scale), w.content_scores.data,
          w.position_scores.data, w.dcontent_scores.data});
    }
    c.run(kernels::AttentionWeights{tile, scale(c), c.dropout(options_.dropout),
                                    w.content_scores.data, w.position_scores.data, w.weights.data,
                                    w.global_scores.data, w.global_weights.data});
  }

  void differentiate_positions(Context& c, const AttentionTile& tile, const AttentionWorkspace& w,
                               const Matrix& dpositions) const {
    const Matrix dposition_scores = by_head(w.dposition_scores, tile);
    c.multiply({dposition_scores.t(), by_head(w.position_queries, tile),
                positions_in_view(c, dpositions, tile), true, tile.heads});
    c.multiply({dposition_scores, positions_in_view(c, c.value(positions_.table), tile),
                by_head(w.dposition_queries, tile), false, tile.heads});

    add_bias_gradient(c, tile, w.dcontent_queries, positions_.content_bias);
    add_bias_gradient(c, tile, w.dposition_queries, positions_.position_bias);
  }

  static void add_bias_gradient(Context& c, const AttentionTile& tile, const Matrix& dqueries,
                                const Parameter& bias) {
    if (!bias) return;
    c.device().run(dqueries.type,
                   kernels::AddSegmentSums{dqueries.data, c.gradient(bias).data, tile.heads,
                                           tile.utterance_count * tile.queries, tile.head_width});
  }

  Heads q_, k_, v_;
  graph::MaskChoice mask_;
  Positions positions_;
  AttentionOptions options_;
  HeadSizes heads_;
  Tensor order_;
  Parameter input_bias_;  // The column sums of the one input's gradient are added to its gradient.
  Tensor y_;
  std::optional<FlashAttention> flash_;
  std::unique_ptr<FusedAttention> fused_;
};

void fill_longest_first(const Sizes& sizes, graph::Axis frames, std::span<int32_t> table) {
  std::ranges::copy(sizes.longest_first(frames), table.begin());
}

}  // namespace

Heads heads_of(const Node& attention, const std::string& name) {
  return attention.arguments.read_fields<Heads>(heads_fields(name));
}

bool reads_one_projection(const Node& attention) {
  const auto heads = [&](const char* name) { return heads_of(attention, name); };
  const Heads q = heads("q"), k = heads("k"), v = heads("v");
  const int width = q.columns();
  return k.tensor.id == q.tensor.id && v.tensor.id == q.tensor.id && !heads("r") &&
         v.width == q.width && q.tensor.width() == 3 * width && k.first_column == width &&
         v.first_column == 2 * width;
}

Tensor attention(const Heads& q, const Heads& k, const Heads& v, const graph::MaskChoice& mask,
                 const Positions& positions, const AttentionOptions& options) {
  graph::Graph& graph = *q.tensor.graph;
  const graph::Arguments others = {
      {"mask", mask},
      {"positions", positions.table},
      {"content_bias", positions.content_bias},
      {"position_bias", positions.position_bias},
      {"input_bias", Parameter{}},
      {"order",
       graph.table(graph::Graph::utterances(), {"longest first", fill_longest_first, k.axis()})}};
  return graph.add<Attention>(positions.table ? "attention" : "plain attention",
                              others.with_fields(q, heads_fields("q"))
                                  .with_fields(k, heads_fields("k"))
                                  .with_fields(v, heads_fields("v"))
                                  .with_fields(positions.queries, heads_fields("r"))
                                  .with_fields(options, kAttentionFields));
}

}  // namespace headroom::ops
