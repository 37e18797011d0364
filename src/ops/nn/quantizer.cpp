#include "ops/nn/quantizer.h"

#include "graph/runtime/context.h"
#include "kernels/nn/quantizer.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Element;
using graph::Graph;
using graph::Node;
using graph::Tensor;

kernels::CodeScores scores_of(Context& c, const Tensor& scores, int codebooks) {
  return {c.ragged(scores.axis()), codebooks, scores.width() / codebooks, c.value(scores).data};
}

class AddGumbelNoise final : public graph::Op {
 public:
  explicit AddGumbelNoise(Node& node)
      : x_(node.input("x", {.passes = true})), y_(node.result(x_.shape)) {}

  void forward(Context& c) const override {
    const kernels::Dropout random = c.dropout(0);
    c.run(kernels::AddGumbelNoise{scores_of(c, x_, 1), random.utterance_keys, random.site,
                                  c.value(y_).data});
  }
  void backward(Context& /*context*/) const override {}

 private:
  Tensor x_, y_;
};

class ChooseCodes final : public graph::Op {
 public:
  explicit ChooseCodes(Node& node)
      : scores_(node.input("scores")),
        codes_(node.result({scores_.axis(), node.get<int>("codebooks"), 1, Element::kInt32})) {
    node.require(scores_.width() % codes_.width() == 0, "the codebooks differ in size");
  }

  void forward(Context& c) const override {
    c.run(kernels::ChooseCodes{scores_of(c, scores_, codes_.width()),
                               c.value(codes_).data.as<int32_t>()});
  }

 private:
  Tensor scores_, codes_;
};

class CodeWeights final : public graph::Op {
 public:
  explicit CodeWeights(Node& node)
      : scores_(node.input("scores", {.reads = true})),
        temperatures_(node.input("temperatures", {.reads = true})),
        codes_(node.input("codes")),
        y_(node.result(scores_.shape)),
        codebooks_(node.get<int>("codebooks")) {}

  void forward(Context& c) const override { run(c, c.integers(codes_), {}, c.value(y_).data); }
  void backward(Context& c) const override {
    run(c, nullptr, c.gradient(y_).data, c.gradient(scores_).data);
  }

 private:
  void run(Context& c, const int32_t* codes, Pointer dy, Pointer result) const {
    c.run(kernels::CodeWeights{scores_of(c, scores_, codebooks_),
                               c.value(temperatures_).data.as<float>(), codes, dy, result});
  }

  Tensor scores_, temperatures_, codes_, y_;
  int codebooks_;
};

class MixCodeVectors final : public graph::Op {
 public:
  explicit MixCodeVectors(Node& node)
      : weights_(node.input("weights", {.reads = true})),
        vectors_(node.parameter("vectors")),
        y_(node.result({weights_.axis(), node.get<int>("codebooks") *
                                             static_cast<int>(vectors_.size / weights_.width())})),
        codebooks_(node.get<int>("codebooks")) {}

  void forward(Context& c) const override {
    c.multiply({by_codebook(c.value(weights_)), tables(c.value(vectors_)), by_codebook(c.value(y_)),
                false, codebooks_});
  }

  void backward(Context& c) const override {
    const Matrix dy = by_codebook(c.gradient(y_));
    c.multiply(
        {dy, tables(c.value(vectors_)).t(), by_codebook(c.gradient(weights_)), false, codebooks_});
    c.multiply(
        {by_codebook(c.value(weights_)).t(), dy, tables(c.gradient(vectors_)), true, codebooks_});
  }

 private:
  Matrix by_codebook(const Matrix& m) const {
    return {m.data, m.type, m.rows, m.columns / codebooks_, m.columns, m.columns / codebooks_};
  }
  Matrix tables(const Matrix& m) const {
    return {m.data, m.type, weights_.width() / codebooks_, y_.width() / codebooks_};
  }

  Tensor weights_;
  graph::Parameter vectors_;
  Tensor y_;
  int codebooks_;
};

class UnusedCodeShare final : public graph::Op {
 public:
  explicit UnusedCodeShare(Node& node)
      : scores_(node.input("scores", {.reads = true})),
        mask_(node.input("mask", {.reads = true})),
        y_(node.result({.axis = Graph::utterances(), .element = Element::kWide})),
        normalizers_(node.saved({scores_.axis(), node.get<int>("codebooks"), 1, Element::kWide})),
        slopes_(node.saved({Graph::groups(), scores_.width(), 1, Element::kWide})) {}

  void measure_workspace(Carver& memory, const graph::Sizes& sizes,
                         graph::Pass pass) const override {
    if (pass == graph::Pass::kForward) take_counts(memory, sizes);
  }

  void forward(Context& c) const override {
    c.run(kernels::DiversityForward{describe(c), take_counts(c.workspace(), c.sizes()),
                                    c.value(y_).data});
  }

  void backward(Context& c) const override {
    c.run(kernels::DiversityBackward{describe(c), c.gradient(y_).data, c.gradient(scores_).data});
  }

 private:
  static Pointer take_counts(Carver& memory, const graph::Sizes& sizes) {
    return memory.take(sizes.groups(), wide(sizes.type()));
  }

  kernels::Diversity describe(Context& c) const {
    return {scores_of(c, scores_, normalizers_.width()), c.ragged(Graph::group_members()),
            c.integers(mask_), c.value(normalizers_).data, c.value(slopes_).data};
  }

  Tensor scores_, mask_, y_, normalizers_, slopes_;
};

}  // namespace

Tensor add_gumbel_noise(Tensor scores) {
  return scores.graph->add<AddGumbelNoise>("Gumbel noise", {{"x", scores}});
}

Tensor choose_codes(Tensor scores, int codebooks) {
  return scores.graph->add<ChooseCodes>("choice of codes",
                                        {{"scores", scores}, {"codebooks", codebooks}});
}

Tensor code_weights(Tensor scores, int codebooks, Tensor temperatures, Tensor codes) {
  return scores.graph->add<CodeWeights>("code weights", {{"scores", scores},
                                                         {"codebooks", codebooks},
                                                         {"temperatures", temperatures},
                                                         {"codes", codes}});
}

Tensor mix_code_vectors(Tensor weights, int codebooks, graph::Parameter vectors) {
  return weights.graph->add<MixCodeVectors>(
      "code vectors", {{"weights", weights}, {"codebooks", codebooks}, {"vectors", vectors}});
}

Tensor unused_code_share(Tensor scores, int codebooks, Tensor mask) {
  return scores.graph->add<UnusedCodeShare>(
      "diversity loss", {{"scores", scores}, {"codebooks", codebooks}, {"mask", mask}});
}

}  // namespace headroom::ops
