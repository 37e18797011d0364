#include "device/cuda/dnn_attention.h"

#include <cmath>
#include <limits>

#include "device/cuda/library_types.h"

namespace headroom::cuda {
namespace {

using Layout = DnnGraph::Layout;
using Tensor = DnnGraph::Tensor;

enum Place : uint8_t {
  kLengths,
  kQueries,
  kKeys,
  kValues,
  kResult,
  kNormalizers,
  kSums,
  kDResult,
  kDQueries,
  kDKeys,
  kDValues
};

std::array<const void*, kDValues + 1> arguments_of(const AttentionCall& c) {
  return {c.lengths,          c.queries.address,     c.keys.address,   c.values.address,
          c.result.address,   c.normalizers.address, c.sums.address,   c.dresult.address,
          c.dqueries.address, c.dkeys.address,       c.dvalues.address};
}

// cuDNN matches a pattern, so the operations, their order and their types are exactly those that
// NVIDIA's cudnn-frontend makes of sdpa() and of a deterministic sdpa_backward(), with a padding
// mask. Dimensions are sequences, heads, rows and columns.
class Pattern {
 public:
  Pattern(DnnGraph& graph, const AttentionShape& s)
      : graph_(graph),
        frames_{{s.sequences, s.heads, s.frames, s.head_width},
                {int64_t{s.frames} * s.head_width, int64_t{s.sequences} * s.frames * s.head_width,
                 s.head_width, 1},
                cudnn_type(s.type)},
        square_(Layout::packed({s.sequences, s.heads, s.frames, s.frames})),
        column_(Layout::packed({s.sequences, s.heads, s.frames, 1})),
        query_lengths_(
            graph.argument(kLengths, Layout::packed({s.sequences, 1, 1, 1}, CUDNN_DATA_INT32))),
        key_lengths_(graph.argument(kLengths, query_lengths_.layout)),
        queries_(graph.argument(kQueries, frames_)),
        keys_(graph.argument(kKeys, frames_.transposed())),
        result_(graph.argument(kResult, frames_)),
        normalizers_(graph.argument(kNormalizers, column_)),
        scale_(graph.constant(1 / std::sqrt(static_cast<float>(s.head_width)))) {}

  void forward() {
    const Tensor x = scores();
    const Tensor most = graph_.reduce(CUDNN_REDUCE_TENSOR_MAX, x, graph_.passing(column_));
    const Tensor powers = map(CUDNN_POINTWISE_EXP, map(CUDNN_POINTWISE_SUB, x, most));
    const Tensor sums = graph_.reduce(CUDNN_REDUCE_TENSOR_ADD, powers, graph_.passing(column_));
    graph_.pointwise(CUDNN_POINTWISE_ADD, {most, map(CUDNN_POINTWISE_LOG, sums)}, normalizers_);
    const Tensor weights = graph_.pointwise(CUDNN_POINTWISE_DIV, {powers, sums},
                                            graph_.passing(square_.as(frames_.type)));
    sum_over_keys(weights, graph_.argument(kValues, frames_), result_);
  }

  void backward() {
    const Tensor dresult = graph_.argument(kDResult, frames_);
    const Tensor products = graph_.pointwise(CUDNN_POINTWISE_MUL, {dresult, result_},
                                             graph_.passing(Layout::packed(frames_.dimensions)));
    const Tensor summed = graph_.reduce(CUDNN_REDUCE_TENSOR_ADD, products, graph_.passing(column_));
    // cuDNN's pattern expects a multiplication by the dropout scale here, which is 1.
    const Tensor sums = graph_.pointwise(CUDNN_POINTWISE_MUL, {summed, graph_.constant(1)},
                                         graph_.argument(kSums, column_));

    const Tensor logarithms = map(CUDNN_POINTWISE_SUB, scores(), normalizers_);
    const Tensor weights = map(CUDNN_POINTWISE_EXP, is_old() ? masked(logarithms) : logarithms);
    sum_over_queries(weights, dresult, kDValues);

    const Tensor dweights = pairs(dresult, graph_.argument(kValues, frames_.transposed()));
    const Tensor centred = map(CUDNN_POINTWISE_SUB, dweights, sums);
    const Tensor dscores =
        map(CUDNN_POINTWISE_MUL, map(CUDNN_POINTWISE_MUL, centred, weights), scale_);
    sum_over_queries(dscores, queries_, kDKeys);
    // dQ is written directly, with no intermediate float tensor, which cuDNN would add to with
    // atomics.
    const Tensor keys = graph_.reshape(keys_, graph_.passing(frames_.as(CUDNN_DATA_FLOAT)));
    sum_over_keys(dscores, keys, graph_.argument(kDQueries, frames_));
  }

 private:
  // Before cuDNN 9.10, padding needs a finite score, and the backward pass must mask twice.
  static bool is_old() { return cudnnGetVersion() < 91000; }

  Tensor map(cudnnPointwiseMode_t mode, const Tensor& x, const Tensor& b = {}) {
    return graph_.pointwise(mode, {x, b}, graph_.passing(x.layout));
  }

  Tensor pairs(const Tensor& by_query, const Tensor& by_key) {
    return graph_.multiply(by_query, by_key, {.rows = query_lengths_, .columns = key_lengths_},
                           graph_.passing(square_));
  }

  Tensor masked(const Tensor& x) {
    const Layout integers = square_.as(CUDNN_DATA_INT32), truths = square_.as(CUDNN_DATA_BOOLEAN);
    const Tensor rows = graph_.indices(x, 2, graph_.passing(integers));
    const Tensor columns = graph_.indices(x, 3, graph_.passing(integers));
    const auto below = [&](const Tensor& indices, const Tensor& lengths) {
      return graph_.pointwise(CUDNN_POINTWISE_CMP_LT, {indices, lengths}, graph_.passing(truths));
    };
    const Tensor is_query = below(rows, query_lengths_), is_key = below(columns, key_lengths_);
    const Tensor inside = map(CUDNN_POINTWISE_LOGICAL_AND, is_query, is_key);
    const float never = is_old() ? std::numeric_limits<float>::lowest() : -INFINITY;
    return graph_.pointwise(CUDNN_POINTWISE_BINARY_SELECT, {x, graph_.constant(never), inside},
                            graph_.passing(square_));
  }

  Tensor scores() { return masked(map(CUDNN_POINTWISE_MUL, pairs(queries_, keys_), scale_)); }

  void sum_over_keys(const Tensor& weights, const Tensor& vectors, const Tensor& into) {
    graph_.multiply(weights, vectors, {.rows = query_lengths_, .inner = key_lengths_}, into);
  }

  void sum_over_queries(const Tensor& weights, const Tensor& vectors, Place into) {
    const Tensor turned =
        graph_.reshape(weights, graph_.passing(square_.transposed().as(frames_.type)));
    graph_.multiply(turned, vectors, {.rows = key_lengths_, .inner = query_lengths_},
                    graph_.argument(into, frames_));
  }

  DnnGraph& graph_;
  Layout frames_, square_, column_;
  Tensor query_lengths_, key_lengths_, queries_, keys_, result_, normalizers_, scale_;
};

}  // namespace

DnnGraph attention_graph(const AttentionShape& shape, bool backward) {
  DnnGraph graph;
  Pattern pattern(graph, shape);
  backward ? pattern.backward() : pattern.forward();
  return graph;
}

DnnAttention::DnnAttention(Device& device)
    : handle_(create<decltype(handle_)>("to start", cudnnCreate)) {
  check(cudnnSetStream(handle_.get(), static_cast<cudaStream_t>(device.queue().stream)),
        "to start");
}

const DnnGraph* DnnAttention::plan_for(const AttentionShape& shape, bool backward) {
  const std::pair key(shape, backward);
  if (!plans_.contains(key)) {
    DnnGraph made = attention_graph(shape, backward);
    const bool has_plan = made.plan(handle_.get(), shape.workspace_bytes(backward));
    plans_.emplace(key, has_plan ? std::optional(std::move(made)) : std::nullopt);
  }
  const std::optional<DnnGraph>& graph = plans_[key];
  return graph ? &*graph : nullptr;
}

// The backward call recomputes the forward pass, so either call can fall back to headroom's own
// kernels independently of the other.
bool DnnAttention::run(const AttentionCall& call) {
  const DnnGraph* forward = plan_for(call.shape, false);
  const DnnGraph* backward = call.dresult ? plan_for(call.shape, true) : nullptr;
  if (forward == nullptr || (call.dresult && backward == nullptr)) return false;
  const auto arguments = arguments_of(call);
  forward->execute(handle_.get(), arguments, call.workspace.address);
  if (backward != nullptr) backward->execute(handle_.get(), arguments, call.workspace.address);
  return true;
}

}  // namespace headroom::cuda
