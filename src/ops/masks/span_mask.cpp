#include "ops/masks/span_mask.h"

#include "graph/runtime/context.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Element;
using graph::Graph;
using graph::Node;
using graph::Tensor;

constexpr auto kSpansFields = [](kernels::Spans& spans, auto visit) {
  visit("probability", spans.probability);
  visit("length", spans.length);
  visit("minimum", spans.minimum);
};

class DrawSpans final : public graph::Op {
 public:
  explicit DrawSpans(Node& node)
      : mask_(node.result(
            {node.get<graph::Axis>("axis"), node.get<int>("width"), 1, Element::kInt32})),
        spans_(node.arguments.read_fields<kernels::Spans>(kSpansFields)) {}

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
  explicit MaskSpans(Node& node)
      : x_(node.input("x")),
        frame_mask_(node.input("frame_mask", {.reads = true})),
        channel_mask_(node.input("channel_mask", {.reads = true})),
        fill_(node.parameter("fill")),
        y_(node.result(x_.shape)) {
    node.require(fill_.size == x_.width(), "the fill does not match the input's width");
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
  const graph::Arguments arguments = {{"axis", frames}, {"width", 1}};
  return graph.add<DrawSpans>("time spans", arguments.with_fields(spans, kSpansFields));
}

Tensor draw_channel_spans(Graph& graph, int width, kernels::Spans spans) {
  const graph::Arguments arguments = {{"axis", Graph::utterances()}, {"width", width}};
  return graph.add<DrawSpans>("channel spans", arguments.with_fields(spans, kSpansFields));
}

Tensor mask_spans(Tensor x, Tensor frame_mask, Tensor channel_mask, graph::Parameter fill) {
  if (!frame_mask && !channel_mask) return x;
  return x.graph->add<MaskSpans>(
      "span mask",
      {{"x", x}, {"frame_mask", frame_mask}, {"channel_mask", channel_mask}, {"fill", fill}});
}

}  // namespace headroom::ops
