#include "ops/loss/contrastive_loss.h"

#include "graph/runtime/context.h"
#include "kernels/loss/contrastive.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Element;
using graph::Graph;
using graph::Node;
using graph::Pass;
using graph::Sizes;
using graph::Tensor;

graph::Shape per_utterance(int width = 1) {
  return {Graph::utterances(), width, 1, Element::kWide};
}

class DrawNegatives final : public graph::Op {
 public:
  explicit DrawNegatives(Node& node)
      : mask_(node.input("mask")),
        y_(node.result({mask_.axis(), node.get<int>("count"), 1, Element::kInt32})) {}

  void measure_workspace(Carver& memory, const Sizes& sizes, Pass /*pass*/) const override {
    take_integers(memory, sizes);
  }

  void forward(Context& c) const override {
    const kernels::Dropout random = c.dropout(0);
    int32_t* integers = take_integers(c.workspace(), c.sizes());
    const int64_t frames = c.rows(y_);
    c.run(kernels::DrawNegatives{c.ragged(y_.axis()), c.integers(mask_), y_.width(),
                                 random.utterance_keys, random.site, integers, integers + frames,
                                 integers + 2 * frames, c.value(y_).data.as<int32_t>()});
  }

 private:
  int32_t* take_integers(Carver& memory, const Sizes& sizes) const {
    const int64_t count = 2 * y_.shape.rows(sizes) + sizes.utterances();
    return memory.take_bytes(count * int64_t{sizeof(int32_t)}).as<int32_t>();
  }

  Tensor mask_, y_;
};

class UnitRows final : public graph::Op {
 public:
  explicit UnitRows(Node& node)
      : x_(node.input("x", {.reads = true})),
        y_(node.result({x_.axis(), x_.width(), 1, Element::kWide})) {}

  void forward(Context& c) const override {
    c.run(kernels::UnitRows{c.rows(x_), x_.width(), c.value(x_).data, {}, c.value(y_).data});
  }
  void backward(Context& c) const override {
    c.run(kernels::UnitRows{c.rows(x_), x_.width(), c.value(x_).data, c.gradient(y_).data,
                            c.gradient(x_).data});
  }

 private:
  Tensor x_, y_;
};

// The contrastive loss of predictions and targets whose rows are already normalised to length 1.
class ContrastOfUnits final : public graph::Op {
 public:
  explicit ContrastOfUnits(Node& node)
      : in_{node.input("predictions", {.reads = true}), node.input("targets", {.reads = true}),
            node.input("mask", {.reads = true}),        node.input("negatives", {.reads = true}),
            node.input("codes", {.reads = true}),       node.get<double>("temperature")},
        losses_(node.result(per_utterance())),
        softmax_(node.saved({in_.mask.axis(), 1 + in_.negatives.width(), 1, Element::kWide})),
        tallies_(node.saved(per_utterance(3))) {
    node.require(in_.predictions.shape == in_.targets.shape, "the two sides differ in shape");
  }

  void measure_workspace(Carver& memory, const Sizes& sizes, Pass pass) const override {
    if (pass == Pass::kForward) take_outcomes(memory, sizes);
  }

  void forward(Context& c) const override {
    c.run(kernels::ContrastForward{describe(c), take_outcomes(c.workspace(), c.sizes()),
                                   c.value(losses_).data, c.value(tallies_).data});
  }

  void backward(Context& c) const override {
    c.run(kernels::ContrastBackward{describe(c), c.gradient(losses_).data,
                                    c.gradient(in_.predictions).data,
                                    c.gradient(in_.targets).data});
  }

 private:
  Pointer take_outcomes(Carver& memory, const Sizes& sizes) const {
    return memory.take(3 * in_.mask.shape.rows(sizes), wide(sizes.type()));
  }

  kernels::Contrast describe(Context& c) const {
    return {.frames = c.ragged(in_.mask.axis()),
            .width = in_.targets.width(),
            .codebooks = in_.codes.width(),
            .negative_count = in_.negatives.width(),
            .temperature = static_cast<float>(in_.temperature),
            .mask = c.integers(in_.mask),
            .negatives = c.integers(in_.negatives),
            .codes = c.integers(in_.codes),
            .predictions = c.value(in_.predictions).data,
            .targets = c.value(in_.targets).data,
            .softmax = c.value(softmax_).data};
  }

  Contrast in_;
  Tensor losses_, softmax_, tallies_;
};

class MeanSquare final : public graph::Op {
 public:
  explicit MeanSquare(Node& node)
      : x_(node.input("x", {.reads = true})), y_(node.result(per_utterance())) {}

  void forward(Context& c) const override {
    c.run(kernels::MeanSquareForward{c.ragged(x_.axis()), x_.width(), c.value(x_).data,
                                     c.value(y_).data});
  }
  void backward(Context& c) const override {
    c.run(kernels::MeanSquareBackward{c.ragged(x_.axis()), x_.width(), c.value(x_).data,
                                      c.gradient(x_).data, c.gradient(y_).data});
  }

 private:
  Tensor x_, y_;
};

class TimesMaskedFrames final : public graph::Op {
 public:
  explicit TimesMaskedFrames(Node& node)
      : x_(node.input("x")), mask_(node.input("mask", {.reads = true})), y_(node.result(x_.shape)) {
    node.require(x_.shape == per_utterance(), "it takes one wide value for each utterance");
  }

  void forward(Context& c) const override { run(c, c.value(x_).data, c.value(y_).data); }
  void backward(Context& c) const override { run(c, c.gradient(y_).data, c.gradient(x_).data); }

 private:
  void run(Context& c, Pointer from, Pointer to) const {
    c.run(kernels::TimesMaskedFrames{c.ragged(mask_.axis()), c.integers(mask_), from, to});
  }

  Tensor x_, mask_, y_;
};

}  // namespace

Tensor draw_negatives(Tensor mask, int count) {
  return mask.graph->add<DrawNegatives>("negatives", {{"mask", mask}, {"count", count}});
}

ContrastiveLoss contrastive_loss(const Contrast& contrast) {
  Graph& graph = *contrast.mask.graph;
  const Tensor predictions = graph.add<UnitRows>("normalisation", {{"x", contrast.predictions}});
  const Tensor targets = graph.add<UnitRows>("normalisation", {{"x", contrast.targets}});
  const Tensor losses =
      graph.add<ContrastOfUnits>("contrastive loss", {{"predictions", predictions},
                                                      {"targets", targets},
                                                      {"mask", contrast.mask},
                                                      {"negatives", contrast.negatives},
                                                      {"codes", contrast.codes},
                                                      {"temperature", contrast.temperature}});
  return {losses, graph.sibling(losses, 2)};
}

Tensor mean_square(Tensor x) { return x.graph->add<MeanSquare>("mean square", {{"x", x}}); }

Tensor times_masked_frames(Tensor values, Tensor mask) {
  return values.graph->add<TimesMaskedFrames>("weighting", {{"x", values}, {"mask", mask}});
}

}  // namespace headroom::ops
