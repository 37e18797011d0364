#include "ops/attention/flash_attention.h"

#include "kernels/cpu/blocked_attention.h"
#include "ops/nn/bias.h"
#include "ops/nn/frame_tiles.h"
#include "ops/nn/grouping.h"

namespace headroom::ops {
namespace {

// `packed` is the value or the gradient of the heads' tensor, and is null if that is absent.
kernels::Columns columns_of_heads(const Heads& heads, const Matrix& packed) {
  return packed.data ? columns_of(packed, heads.first_column, heads.width) : kernels::Columns{};
}

kernels::Columns gradient_columns(graph::Context& c, const Heads& heads) {
  return columns_of_heads(heads, c.gradient(heads.tensor));
}

bool may_run_on(const graph::Sizes& sizes) {
  return sizes.platform().device == DeviceKind::kCuda && is_narrow(sizes.type());
}

// An axis with all the tensor's rows where the kernels may run, and with none elsewhere.
graph::Axis gpu_rows(const Tensor& x) {
  const auto compute = [](const graph::ComputedLength& self, const graph::Sizes& sizes,
                          int /*part*/) { return may_run_on(sizes) ? sizes.total(self.first) : 0; };
  return x.graph->batch_axis(graph::ComputedLength{"rows_in_16_bits_on_gpu", compute, x.axis()});
}

}  // namespace

kernels::FlashShape FlashAttention::shape_of(const Operands& operands) {
  const auto& [q, k, v, positions, input_bias] = operands;
  if (positions.table && q.axis() != k.axis()) return kernels::FlashShape::kNone;
  const kernels::FlashShape shape = kernels::flash_shape(q.width, v.width, positions.queries.width);
  const bool is_narrow = shape == kernels::FlashShape::kNarrow;
  if (is_narrow && (positions.content_bias || positions.position_bias))
    return kernels::FlashShape::kNone;
  int offsets = positions.table ? positions.table.width() : 0;
  for (const Heads& heads : {q, k, v, positions.queries})
    offsets |= heads ? heads.first_column | heads.tensor.width() : 0;
  return offsets % (is_narrow ? 4 : 8) == 0 ? shape : kernels::FlashShape::kNone;
}

FlashAttention::FlashAttention(graph::Node& node, const Operands& operands, Tensor result)
    : in_(operands),
      query_tiles_(frame_tiles(node, operands.q.axis())),
      key_tiles_(frame_tiles(node, operands.k.axis())),
      result_(result),
      low_bits_(node.saved({gpu_rows(result), result.width(), 1, graph::Element::kByte})),
      normalizers_(node.saved({result.axis(), operands.q.count, 1, graph::Element::kFloat})) {
  node.backward_reads_result = true;
  node.override_case = flash_case_name(shape_of(operands));
}

Heads FlashAttention::table() const {
  const Positions& positions = in_.positions;
  if (!positions.table) return {};
  return {positions.table, in_.q.count, positions.queries ? positions.queries.width : in_.q.width};
}

kernels::FlashAttentionBackward FlashAttention::take_workspace(Carver& memory,
                                                               const graph::Sizes& sizes) const {
  const kernels::FlashWorkspace need(sizes.total(in_.q.axis()), sizes.total(query_tiles_),
                                     static_cast<int>(sizes.longest(in_.q.axis())),
                                     sizes.utterances(), in_.q.count, in_.q.width, table().width);
  const auto floats = [&](int64_t count) { return memory.take(count, DType::kF32).as<float>(); };
  return {.sizes = need,
          .expected = floats(need.expected),
          .table_sums = floats(need.table_sums),
          .bias_sums = floats(need.bias_sums)};
}

int64_t FlashAttention::workspace_bytes(const graph::Sizes& sizes, graph::Pass pass) const {
  Carver measure;
  if (pass == graph::Pass::kBackward && may_run_on(sizes)) take_workspace(measure, sizes);
  return measure.used();
}

kernels::FlashAttention FlashAttention::describe(graph::Context& c,
                                                 const kernels::AttentionMask& mask) const {
  const auto values = [&](const Heads& heads) {
    return columns_of_heads(heads, c.value(heads.tensor));
  };
  const graph::Sizes& sizes = c.sizes();
  int64_t scores = 0;
  for (int i = 0; i < sizes.utterances(); ++i)
    scores += sizes.length(in_.q.axis(), i) *
              mask.most_keys(1, static_cast<int>(sizes.length(in_.k.axis(), i)));
  const Positions& positions = in_.positions;
  return {.shape = shape_of(in_),
          .query_frames = c.ragged(in_.q.axis()),
          .key_frames = c.ragged(in_.k.axis()),
          .query_tiles = c.ragged(query_tiles_),
          .key_tiles = c.ragged(key_tiles_),
          .heads = in_.q.count,
          .q = values(in_.q),
          .k = values(in_.k),
          .v = values(in_.v),
          .r = values(positions.queries),
          .table = values(table()),
          .table_rows = positions.table ? c.rows(positions.table) : 0,
          .content_bias = c.value(positions.content_bias).data,
          .position_bias = c.value(positions.position_bias).data,
          .mask = mask,
          .y = values({result_, in_.v.count, in_.v.width}),
          .low_bits = c.value(low_bits_).data.as<int8_t>(),
          .normalizers = c.value(normalizers_).data.as<float>(),
          .scores = scores};
}

bool FlashAttention::run(graph::Context& c, graph::Pass pass, const kernels::AttentionMask& mask,
                         double scale, double dropout) const {
  const bool is_blocked =
      c.device().kind() == DeviceKind::kCpu &&
      kernels::suits_blocked_attention(c.type(), shape_of(in_),
                                       static_cast<bool>(in_.positions.table), mask, dropout);
  if (!is_blocked && !c.device().has_override(c.type(), kernels::FlashAttentionForward{}))
    return false;
  kernels::FlashAttention attention = describe(c, mask);
  attention.scale = static_cast<float>(scale);
  if (is_blocked) {
    run_blocked(c, pass, attention);
    return true;
  }
  attention.dropout = c.dropout(dropout);
  attention.dropout_threshold = attention.dropout.mask_of({}).threshold;
  attention.dropout_scale = attention.dropout.mask_of({}).scale;
  if (pass == graph::Pass::kForward)
    return c.run_override(kernels::FlashAttentionForward{attention});

  const auto gradient = [&](const Heads& heads) { return gradient_columns(c, heads); };
  kernels::FlashAttentionBackward backward = take_workspace(c.workspace(), c.sizes());
  backward.a = attention;
  backward.dy = gradient({result_, in_.v.count, in_.v.width});
  backward.dq = gradient(in_.q);
  backward.dk = gradient(in_.k);
  backward.dv = gradient(in_.v);
  backward.dr = gradient(in_.positions.queries);
  backward.dtable = gradient(table());
  if (in_.positions.table) {
    backward.dcontent_bias = c.gradient(in_.positions.content_bias).data;
    backward.dposition_bias = c.gradient(in_.positions.position_bias).data;
  }
  backward.dinput_sums = c.gradient(in_.input_bias).data;
  return c.run_override(backward);
}

void FlashAttention::run_blocked(graph::Context& c, graph::Pass pass,
                                 const kernels::FlashAttention& attention) const {
  if (pass == graph::Pass::kForward) return c.run(kernels::BlockedAttentionForward{attention});
  c.run(kernels::BlockedAttentionBackward{
      attention, gradient_columns(c, {result_, in_.v.count, in_.v.width}),
      gradient_columns(c, in_.q), gradient_columns(c, in_.k), gradient_columns(c, in_.v)});
  add_bias_gradient(c, in_.q.tensor, in_.input_bias);
}

std::string flash_case_name(kernels::FlashShape shape) {
  if (shape == kernels::FlashShape::kNarrow) return "narrow heads";
  return shape == kernels::FlashShape::k64 ? "heads of 64" : "heads of 128";
}

}  // namespace headroom::ops
