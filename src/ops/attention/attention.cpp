#include "ops/attention/attention.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "graph/runtime/context.h"
#include "kernels/attention/attention.h"
#include "kernels/nn/copy.h"
#include "ops/attention/attention_tiles.h"
#include "ops/attention/fused_attention.h"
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

// For each head, the rows of the position table that a tile uses.
Matrix window(const Matrix& table, const AttentionTile& tile, int head_width) {
  const int64_t first = table.rows / 2 + tile.first_query - (tile.first_key + tile.keys - 1);
  return {table.slice(first, tile.offsets()).data,
          table.type,
          tile.offsets(),
          head_width,
          table.stride,
          head_width};
}

int matrices(const AttentionTile& tile) { return tile.heads * tile.utterance_count; }

// Of a matrix with a row for each frame: the rows of a tile's keys, and those of its global frames.
Matrix in_view(const Matrix& m, const AttentionTile& tile) {
  return m.slice(tile.first_key, tile.keys);
}
Matrix global(const Matrix& m, const AttentionTile& tile) {
  return m.slice(0, tile.context.global_frames);
}

// A tile with its memory, and its place in its run.
struct Step {
  AttentionTile tile;
  AttentionWorkspace w;
  bool is_first, is_last;
};

struct Arguments {
  Tensor projections;  // The queries, and at the columns below their other parts.
  Tensor values;       // Absent if they are among those.
  Tensor positions;
  Heads heads;
  int first_key, first_value;
  int first_position_query;  // 0 if the same queries serve, each with its bias.
  Parameter content_bias, position_bias;
  double scale, dropout;
  kernels::AttentionMask context;
  SharedAttention::Noise noise;

  bool is_plain() const { return !positions; }
};

class Attention final : public graph::Op {
 public:
  Attention(Node& node, const Arguments& arguments, Tensor order)
      : a_(arguments),
        order_(declare(node, order)),
        y_(node.result({a_.projections.axis(), a_.heads.count * a_.heads.value_width})) {
    node.require(!a_.context.chunked || a_.context.right >= 0, "chunks need a size");
    if (a_.is_plain() && a_.dropout == 0 && a_.context.sees_all()) {
      fused_.emplace(a_.projections, order_, y_, a_.heads.count);
      node.fast_path = {FastPath::kAttention, a_.projections.width(), y_.width(), a_.heads.count};
    }
  }

  void measure_workspace(Carver& memory, const Sizes& sizes, Pass pass) const override {
    const bool backward = pass == Pass::kBackward;
    Carver tiled;
    if (backward) take_position_gradient(tiled, sizes);
    take_tile_memory(tiled, sizes, runs(sizes), backward);
    memory.take_bytes(std::max(tiled.used(), fused_ ? fused_->workspace_bytes(sizes, pass) : 0));
  }

  void forward(Context& c) const override {
    if (fused_ && fused_->run(c, Pass::kForward)) return;
    for_each_step(c, false, [&](const Step& step) {
      const AttentionTile& tile = step.tile;
      const AttentionWorkspace& w = step.w;
      weigh(c, step);
      c.multiply({w.weights, in_view(w.values, tile), w.result, false, matrices(tile)});
      if (tile.context.global_frames > 0) {
        c.multiply({w.global_weights, global(w.values, tile), w.result, true, matrices(tile)});
      }
      c.run(kernels::ScatterHeads{result_rows(tile, c.value(y_)), w.result.data});
    });
  }

  void backward(Context& c) const override {
    if (fused_ && fused_->run(c, Pass::kBackward)) return;
    const Matrix dpositions = take_position_gradient(c.workspace(), c.sizes());
    const int64_t position_count = dpositions.rows * dpositions.columns;
    if (a_.positions) c.device().zero(dpositions.data, position_count * size_of(dpositions.type));
    const Matrix dprojections = c.gradient(a_.projections);
    // Not all heads need take part.
    if (a_.values) c.device().zero(dprojections.data, a_.projections.shape.bytes(c.sizes()));
    const bool penalized = happens(c, a_.noise.penalty_chance, 1);

    for_each_step(c, true, [&](const Step& step) {
      const AttentionTile& tile = step.tile;
      const AttentionWorkspace& w = step.w;
      const int batch = matrices(tile);
      const bool has_globals = tile.context.global_frames > 0;
      const bool adds = !step.is_first || tile.keys < tile.length;
      if (step.is_first && adds) {
        for (const Matrix& m : {w.dkeys, w.dvalues}) {
          c.device().zero(m.data, batch * m.batch_stride * size_of(m.type));
        }
      }
      weigh(c, step, penalized);
      c.run(kernels::GatherHeads{result_rows(tile, c.gradient(y_)), w.dresult.data});
      c.multiply({w.weights.t(), w.dresult, in_view(w.dvalues, tile), adds, batch});
      c.multiply({w.dresult, in_view(w.values, tile).t(), w.dweights, false, batch});
      if (has_globals) {
        c.multiply({w.global_weights.t(), w.dresult, global(w.dvalues, tile), true, batch});
        c.multiply({w.dresult, global(w.values, tile).t(), w.dglobal_weights, false, batch});
      }
      c.run(kernels::AttentionScoreGradient{
          tile, scale(c), penalized, c.dropout(a_.dropout), w.content_scores.data, w.dweights.data,
          w.dcontent_scores.data, w.dposition_scores.data, w.global_scores.data,
          w.dglobal_weights.data, w.dglobal_scores.data});
      c.multiply({w.dcontent_scores.t(), w.content_queries, in_view(w.dkeys, tile), adds, batch});
      c.multiply({w.dcontent_scores, in_view(w.keys, tile), w.dcontent_queries, false, batch});
      if (w.position_queries.data) differentiate_positions(c, tile, w, dpositions);
      if (has_globals) {  // After the biases' gradients, in which these scores have no part.
        c.multiply({w.dglobal_scores.t(), w.plain_queries, global(w.dkeys, tile), true, batch});
        c.multiply({w.dglobal_scores, global(w.keys, tile), w.dcontent_queries, true, batch});
      }
      const bool apart = w.position_queries.data && a_.first_position_query > 0;
      c.run(kernels::ScatterHeads{query_rows(tile, dprojections), w.dcontent_queries.data,
                                  apart ? Pointer{} : w.dposition_queries.data});
      if (apart)
        c.run(kernels::ScatterHeads{position_rows(tile, dprojections), w.dposition_queries.data});
      if (!step.is_last) return;
      c.run(kernels::ScatterHeads{key_rows(tile, dprojections), w.dkeys.data});
      c.run(kernels::ScatterHeads{value_rows(tile, c.gradient(values())), w.dvalues.data});
    });
    if (a_.positions)
      c.run(kernels::Narrow{dpositions.data, c.gradient(a_.positions).data, position_count});
  }

 private:
  Tensor declare(Node& node, Tensor order) const {
    for (const Tensor& input : {a_.projections, a_.values, a_.positions, order})
      node.input(input, {.reads = true});
    node.use(a_.content_bias);
    node.use(a_.position_bias);
    return order;
  }

  const Tensor& values() const { return a_.values ? a_.values : a_.projections; }
  double scale(const Context& c) const {
    return happens(c, a_.noise.uniform_chance) ? 0 : a_.scale;
  }
  std::vector<AttentionRun> runs(const Sizes& sizes) const {
    return attention_runs(sizes, y_.axis(), a_.heads, a_.context);
  }

  Matrix take_position_gradient(Carver& memory, const Sizes& sizes) const {
    return memory.take_matrix(a_.positions ? a_.positions.shape.rows(sizes) : 0,
                              a_.positions.width(), wide(sizes.type()));
  }

  // Enough for any of the runs.
  Carver take_tile_memory(Carver& memory, const Sizes& sizes, const std::vector<AttentionRun>& all,
                          bool backward) const {
    int64_t largest = 0;
    const auto make_room = [&](const AttentionRun& run) {
      Carver measure;
      AttentionWorkspace{measure, run, a_.heads, sizes.type(), backward};
      largest = std::max(largest, measure.used());
    };
    for (const AttentionRun& run : all) {
      make_room(run);
      if (run.global_frames > 0) make_room(run.global_step());
    }
    return {memory.take_bytes(largest), largest};
  }

  // A run's keys, values and their gradients lead its workspace, so they stay where they are when
  // its steps differ in size.
  template <class Visit>
  void for_each_step(Context& c, bool backward, const Visit& visit) const {
    const std::vector<AttentionRun> all = runs(c.sizes());
    const Carver tile_memory = take_tile_memory(c.workspace(), c.sizes(), all, backward);
    const auto take_step = [&](AttentionRun block, kernels::AttentionMask context, int first_query,
                               bool is_first, bool is_last) {
      context.global_frames = block.global_frames;
      block.queries = std::min(block.queries, block.length - first_query);
      const int first_key = context.first_key(first_query);
      block.keys = context.end_key(first_query + block.queries - 1, block.length) - first_key;
      Carver memory = tile_memory;
      visit(Step{{c.ragged(y_.axis()), c.integers(order_) + block.first, block.utterances,
                  a_.heads.count, a_.heads.key_width, block.length, first_query, block.queries,
                  first_key, block.keys, context},
                 {memory, block, a_.heads, c.type(), backward},
                 is_first,
                 is_last});
    };
    for (const AttentionRun& run : all) {
      const bool has_globals = run.global_frames > 0;
      for (int first = 0; first < run.length; first += run.queries) {
        take_step(run, a_.context, first, first == 0,
                  !has_globals && first + run.queries >= run.length);
      }
      if (has_globals) take_step(run.global_step(), {}, 0, false, true);
    }
  }

  static kernels::HeadRows rows(const AttentionTile& tile, bool of_queries, const Matrix& packed,
                                int first_column, int head_width) {
    return {tile.with_head_width(head_width), of_queries ? tile.first_query : 0,
            of_queries ? tile.queries : tile.length, packed.data.plus(first_column, packed.type),
            static_cast<int>(packed.stride)};
  }
  kernels::HeadRows query_rows(const AttentionTile& tile, const Matrix& m) const {
    return rows(tile, true, m, 0, a_.heads.key_width);
  }
  kernels::HeadRows position_rows(const AttentionTile& tile, const Matrix& m) const {
    return rows(tile, true, m, a_.first_position_query, a_.heads.position_width);
  }
  kernels::HeadRows result_rows(const AttentionTile& tile, const Matrix& m) const {
    return rows(tile, true, m, 0, a_.heads.value_width);
  }
  kernels::HeadRows key_rows(const AttentionTile& tile, const Matrix& m) const {
    return rows(tile, false, m, a_.first_key, a_.heads.key_width);
  }
  kernels::HeadRows value_rows(const AttentionTile& tile, const Matrix& m) const {
    return rows(tile, false, m, a_.first_value, a_.heads.value_width);
  }
  Matrix positions_in_view(const Matrix& table, const AttentionTile& tile) const {
    return window(table, tile, a_.heads.position_width);
  }

  // Leaves the softmax in content_scores, and the same after dropout in weights.
  void weigh(Context& c, const Step& step, bool penalized = false) const {
    const auto& [tile, w, is_first, is_last] = step;
    const bool has_positions = static_cast<bool>(w.position_queries.data);
    const Matrix projections = c.value(a_.projections);
    if (is_first) {
      c.run(kernels::GatherHeads{key_rows(tile, projections), w.keys.data});
      c.run(kernels::GatherHeads{value_rows(tile, c.value(values())), w.values.data});
    }
    const kernels::HeadRows queries = query_rows(tile, projections);
    c.run(kernels::GatherHeads{queries, w.content_queries.data,
                               has_positions ? c.value(a_.content_bias).data : Pointer{}});
    c.multiply(
        {w.content_queries, in_view(w.keys, tile).t(), w.content_scores, false, matrices(tile)});
    if (tile.context.global_frames > 0) {
      c.run(kernels::GatherHeads{queries, w.plain_queries.data});
      c.multiply(
          {w.plain_queries, global(w.keys, tile).t(), w.global_scores, false, matrices(tile)});
    }
    if (has_positions) {
      c.run(kernels::GatherHeads{position_rows(tile, projections), w.position_queries.data,
                                 c.value(a_.position_bias).data});
      c.multiply({by_head(w.position_queries, tile),
                  positions_in_view(c.value(a_.positions), tile).t(),
                  by_head(w.position_scores, tile), false, tile.heads});
    }
    if (penalized) {
      c.run(kernels::PenalizeLargeScores{
          tile, c.dropout(0), static_cast<float>(a_.noise.score_limit),
          static_cast<float>(a_.noise.penalty * c.step().loss_scale), w.content_scores.data,
          w.position_scores.data, w.dcontent_scores.data});
    }
    c.run(kernels::AttentionWeights{tile, scale(c), c.dropout(a_.dropout), w.content_scores.data,
                                    w.position_scores.data, w.weights.data, w.global_scores.data,
                                    w.global_weights.data});
  }

  void differentiate_positions(Context& c, const AttentionTile& tile, const AttentionWorkspace& w,
                               const Matrix& dpositions) const {
    const Matrix dposition_scores = by_head(w.dposition_scores, tile);
    c.multiply({dposition_scores.t(), by_head(w.position_queries, tile),
                positions_in_view(dpositions, tile), true, tile.heads});
    c.multiply({dposition_scores, positions_in_view(c.value(a_.positions), tile),
                by_head(w.dposition_queries, tile), false, tile.heads});

    add_bias_gradient(c, tile, w.dcontent_queries, a_.content_bias);
    add_bias_gradient(c, tile, w.dposition_queries, a_.position_bias);
  }

  static void add_bias_gradient(Context& c, const AttentionTile& tile, const Matrix& dqueries,
                                const Parameter& bias) {
    if (!bias) return;
    c.device().run(dqueries.type,
                   kernels::AddColumnSums{dqueries.data, c.gradient(bias).data, tile.heads,
                                          tile.utterance_count * tile.queries, tile.head_width,
                                          tile.head_width});
  }

  Arguments a_;
  Tensor order_, y_;
  std::optional<FusedAttention> fused_;
};

Tensor longest_first(const Tensor& x) {
  return x.graph->table(graph::Graph::utterances(), [frames = x.axis()](const Sizes& sizes,
                                                                        std::span<int32_t> table) {
    std::copy_n(sizes.longest_first(frames).begin(), table.size(), table.begin());
  });
}

Tensor add_attention(const Arguments& arguments) {
  const Tensor& x = arguments.projections;
  return x.graph->add<Attention>(arguments.is_plain() ? "plain attention" : "attention", arguments,
                                 longest_first(x));
}

// Where one tensor has the queries, keys and values, all of one width.
Arguments side_by_side(Tensor qkv, int heads, double dropout) {
  const int width = qkv.width() / 3;
  if (qkv.width() % (3 * heads) != 0) throw std::logic_error("the heads do not divide the width");
  const int head_width = width / heads;
  return {.projections = qkv,
          .heads = {heads, head_width, head_width, 0},
          .first_key = width,
          .first_value = 2 * width,
          .scale = 1 / std::sqrt(head_width),
          .dropout = dropout};
}

}  // namespace

Tensor relative_attention(Tensor qkv, Tensor positions, Parameter content_bias,
                          Parameter position_bias, double dropout,
                          const kernels::AttentionMask& context) {
  Arguments arguments = side_by_side(qkv, content_bias.rows, dropout);
  if (positions.width() != arguments.first_key || content_bias.size != positions.width())
    throw std::logic_error("the positions or their biases are not as wide as the keys");
  arguments.positions = positions;
  arguments.heads.position_width = arguments.heads.key_width;
  arguments.content_bias = content_bias;
  arguments.position_bias = position_bias;
  arguments.context = context;
  return add_attention(arguments);
}

Tensor attention(Tensor qkv, int heads, double dropout, const kernels::AttentionMask& context) {
  Arguments arguments = side_by_side(qkv, heads, dropout);
  arguments.context = context;
  return add_attention(arguments);
}

Tensor SharedAttention::operator()(Tensor values, int used_heads, const Noise& noise) const {
  const int key_columns = (projections.width() - positions.width()) / 2;
  return add_attention({.projections = projections,
                        .values = values,
                        .positions = positions,
                        .heads = {used_heads, key_columns / heads, values.width() / used_heads,
                                  positions.width() / heads},
                        .first_key = key_columns,
                        .first_position_query = 2 * key_columns,
                        .scale = 1,
                        .noise = noise});
}

}  // namespace headroom::ops
