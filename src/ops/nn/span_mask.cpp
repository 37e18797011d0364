#include "ops/nn/span_mask.h"

#include "graph/runtime/context.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Element;
using graph::Graph;
using graph::Node;
using graph::Tensor;

class DrawSpans final : public graph::Op {
 public:
  DrawSpans(Node& node, graph::Axis axis, int width, kernels::Spans spans)
      : mask_(node.result({axis, width, 1, Element::kInt32})), spans_(spans) {}

  void forward(Context& c) const override {
    const kernels::Dropout random = c.dropout(0);
    c.run(kernels::DrawSpans{c.ragged(mask_.axis()), mask_.width(), spans_, random.utterance_keys,
                             random.site, c.value(mask_).data.as<int32_t>()});
  }

 private:
  Tensor mask_;
  kernels::Spans spans_;
};

class MaskSpans final : public graph::Op {
 public:
  MaskSpans(Node& node, Tensor x, Tensor frame_mask, Tensor channel_mask, graph::Parameter fill)
      : x_(node.input(x)),
        frame_mask_(node.input(frame_mask, {.reads = true})),
        channel_mask_(node.input(channel_mask, {.reads = true})),
        fill_(node.use(fill)),
        y_(node.result(x.shape)) {
    node.require(fill.size == x.width(), "the fill does not match the input's width");
  }

  void forward(Context& c) const override {
    c.run(kernels::ApplySpanMask{mask(c), c.value(x_).data, c.value(fill_).data, c.value(y_).data});
  }

  void backward(Context& c) const override {
    const Pointer dy = c.gradient(y_).data;
    if (const Pointer dx = c.gradient(x_).data) c.run(kernels::ApplySpanMask{mask(c), dy, {}, dx});
    c.run(kernels::SpanMaskFillGradient{mask(c), dy, c.gradient(fill_).data});
  }

 private:
  kernels::SpanMask mask(Context& c) const {
    return {c.ragged(x_.axis()), x_.width(), c.integers(frame_mask_), c.integers(channel_mask_)};
  }

  Tensor x_, frame_mask_, channel_mask_;
  graph::Parameter fill_;
  Tensor y_;
};

}  // namespace

Tensor draw_time_spans(Graph& graph, graph::Axis frames, kernels::Spans spans) {
  return graph.add<DrawSpans>("time spans", frames, 1, spans);
}

Tensor draw_channel_spans(Graph& graph, int width, kernels::Spans spans) {
  return graph.add<DrawSpans>("channel spans", Graph::utterances(), width, spans);
}

Tensor mask_spans(Tensor x, Tensor frame_mask, Tensor channel_mask, graph::Parameter fill) {
  if (!frame_mask && !channel_mask) return x;
  return x.graph->add<MaskSpans>("span mask", x, frame_mask, channel_mask, fill);
}

}  // namespace headroom::ops
