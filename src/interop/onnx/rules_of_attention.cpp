// Attention, and its tables of positions.

#include <cmath>
#include <numbers>

#include "interop/onnx/lowering.h"
#include "ops/attention/attention.h"

namespace headroom::interop::onnx {
namespace {

using graph::Node;
using graph::Parameter;
using graph::Tensor;

// It is finite, so that a row of padding which sees no key stays finite too.
constexpr double kMasked = -1e30;

// The distance that each row of a table stands for.
Value distances(Lowering& l, const Node& node, Type type) {
  const Value rows = l.span(result_shape(node).axis).size;
  return unsqueeze(cast(places(rows) - rows / l.b.integer(2), type), {1});
}

Value interleaved(const Value& even, const Value& odd) {
  return reshape(concat({unsqueeze(even, {2}), unsqueeze(odd, {2})}, 2), {0, -1});
}

// The angles are reduced as doubles, because a float would lose them after a few thousand frames.
Value relative_positions(Lowering& l, const Node& node) {
  const int pairs = node.get<int>("width") / 2;
  std::vector<double> rates(pairs);
  for (int i = 0; i < pairs; ++i) rates[i] = std::pow(10000.0, -static_cast<double>(i) / pairs);
  const Value turned = distances(l, node, Type::kDouble) * l.b.doubles(rates);
  const Value angles =
      cast(op("Mod", {turned, l.b.doubles({2 * std::numbers::pi})}, {{"fmod", 1}}), Type::kFloat);
  return interleaved(op("Sin", {angles}), op("Cos", {angles}));
}

Value compact_positions(Lowering& l, const Node& node) {
  const int width = node.get<int>("width");
  const double root = std::sqrt(width);
  std::vector<float> harmonics(width / 2);
  std::iota(harmonics.begin(), harmonics.end(), 1);
  const Value behind = distances(l, node, Type::kFloat);
  const Value compressed =
      op("Log", {op("Abs", {behind}) / l.b.real(root) + l.b.real(1)}) * op("Sign", {behind});
  const Value angles =
      op("Atan", {compressed * l.b.real(-2 * std::numbers::pi / root)}) * l.b.reals(harmonics);
  const Value code = slice(interleaved(op("Cos", {angles}), op("Sin", {angles})), 1, 0, width - 1);
  return op("Pad", {code, l.b.integers({0, 0, 0, 1}), l.b.real(1)});
}

// Queries, keys and values are [batch, heads, frames, width]. The queries belong to the last keys.
class Attention {
 public:
  Attention(Lowering& lowering, const Node& node)
      : l_(lowering),
        node_(node),
        q_(ops::heads_of(node, "q")),
        k_(ops::heads_of(node, "k")),
        mask_(node.get<graph::MaskChoice>("mask").masks.front()),
        has_cache_(lowering.caches_keys && !mask_.sees_all()),
        queries_(lowering.span(q_.axis()).size),
        keys_(lowering.span(k_.axis()).size) {}

  Value result() {
    const ops::Heads v = ops::heads_of(node_, "v");
    // Several nodes may weigh their values by the same queries and keys.
    Value& weights =
        l_.shared[fmt::format("weights {} {} {}", q_.tensor.id, k_.tensor.id, q_.count)];
    if (!weights) weights = weigh();
    const Value mixed = op("MatMul", {weights, split(v, has_cache_)});
    return reshape(transpose(mixed, {0, 2, 1, 3}), {0, 0, v.columns()});
  }

 private:
  Value split(const ops::Heads& heads, bool is_cached = false) {
    Value x = l_[heads.tensor];
    if (heads.columns() < heads.tensor.width())
      x = slice(x, 2, heads.first_column, heads.next().first_column);
    if (is_cached) x = l_.new_states.emplace_back(concat({l_.take_state(), x}, 1));
    return transpose(reshape(x, {0, 0, heads.count, heads.width}), {0, 2, 1, 3});
  }

  Value biased(const Value& heads, const char* bias) {
    const Value added = l_.weight(node_.get<Parameter>(bias), {q_.count, 1, -1});
    return added ? heads + added : heads;
  }

  Value scaled(const Value& heads) {
    return node_.get<bool>("scales_scores") ? heads * l_.b.real(1 / std::sqrt(q_.width)) : heads;
  }

  Value masked(const Value& scores, const Value& visible) {
    return visible ? op("Where", {visible, scores, l_.b.real(kMasked)}) : scores;
  }

  Value weigh() {
    const Value q = split(q_), k = transpose(split(k_, has_cache_), {0, 1, 3, 2});
    if (has_cache_) keys_ = size_of(k, 3);
    Value scores = op("MatMul", {scaled(biased(q, "content_bias")), k});
    if (node_.get<Tensor>("positions")) scores = scores + scores_by_position(q);
    Value own = l_.own_frames(k_.axis());
    if (own) own = unsqueeze(own, {1, 2});
    scores = masked(scores, both(own, within_mask()));
    if (mask_.global_frames == 0) return op("Softmax", {scores});
    return with_global_frames(scores, masked(op("MatMul", {scaled(q), k}), own));
  }

  // Each query is scored against all distances, the longest first, and one more. Reading those rows
  // as if they were one shorter shifts each by one place against the last, which lines them up by
  // key.
  Value scores_by_position(const Value& q) {
    Builder& b = l_.b;
    const ops::Heads own = ops::heads_of(node_, "r");
    const int width = own ? own.width : q_.width;
    const Value table = l_.input(node_, "positions"), one = b.integer(1),
                count = queries_ + keys_ - one;
    const Value rows = op("Gather", {table, size_of(table, 0) - one - places(count + one)});
    const Value by_head = transpose(
        reshape(slice(rows, 1, 0, int64_t{q_.count} * width), {0, q_.count, width}), {1, 2, 0});
    const Value all =
        op("MatMul", {scaled(biased(own ? split(own) : q, "position_bias")), by_head});
    const Value shifted =
        slice(reshape(all, {0, 0, -1}), 2, queries_ - one, queries_ - one + queries_ * count);
    return slice(op("Reshape", {shifted, concat({b.integers({0, 0}), queries_, count}, 0)}), 3,
                 b.integers({0}), keys_);
  }

  // Booleans [queries, keys], or absent.
  Value within_mask() {
    if (mask_.left < 0 && mask_.right < 0) return {};
    const int chunk = mask_.chunked ? mask_.chunk() : 1;
    const Value query = unsqueeze(places(queries_) + keys_ - queries_, {1}),
                size = l_.b.integer(chunk);
    const Value behind = query / size - places(keys_) / size;
    return both(
        mask_.left >= 0 ? op("LessOrEqual", {behind, l_.b.integer(mask_.left / chunk)}) : Value{},
        mask_.right >= 0 ? op("GreaterOrEqual", {behind, l_.b.integer(-(mask_.right / chunk))})
                         : Value{});
  }

  // A global frame is a key twice, so its two weights are added. As a query it has only `plain`
  // scores.
  Value with_global_frames(const Value& scores, const Value& plain) {
    const int count = mask_.global_frames;
    const Value all = op("Softmax", {concat({scores, slice(plain, 3, 0, count)}, 3)});
    const Value own = slice(all, 3, l_.b.integers({0}), keys_),
                extra = slice(all, 3, keys_, l_.b.integers({kEnd}));
    const Value weights = concat({slice(own, 3, 0, count) + extra, slice(own, 3, count, kEnd)}, 3);
    return concat({op("Softmax", {slice(plain, 2, 0, count)}), slice(weights, 2, count, kEnd)}, 2);
  }

  Lowering& l_;
  const Node& node_;
  ops::Heads q_, k_;
  kernels::AttentionMask mask_;
  bool has_cache_;
  Value queries_, keys_;  // Their numbers.
};

Value attention(Lowering& l, const Node& node) { return Attention(l, node).result(); }

}  // namespace

Rules rules_of_attention() {
  return {{"positions", relative_positions},
          {"compact positions", compact_positions},
          {"attention", attention},
          {"plain attention", attention}};
}

}  // namespace headroom::interop::onnx
