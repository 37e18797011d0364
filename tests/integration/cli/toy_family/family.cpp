// A whole model family: a convolution that halves the frame rate, and then feed-forward layers.
// Linking this file into the program is all that it takes. docs/architecture.md walks through it.

#include "families/all.h"
#include "nn/recognizer.h"
#include "ops/conv/convolution.h"

namespace headroom::toy {
namespace {

using graph::Tensor;

struct Config {
  int width = 16;
  int layers = 2;
};

class Encoder final : public nn::Encoder {
 public:
  Encoder(const nn::Module& module, const Config& config, int mel_bins)
      : width_(config.width),
        filters_(module.parameter("filters", {mel_bins, 1, 3}, graph::Initializer::for_fan_in(3))),
        projection_(module / "projection", {config.width, mel_bins}) {
    for (int i = 0; i < config.layers; ++i) {
      const nn::Module layer = module / "layers" / i;
      layers_.push_back({layer.name(),
                         {layer / "norm", config.width},
                         {layer / "linear", {config.width, config.width}}});
    }
  }

  Tensor operator()(Tensor features, const nn::Mode& mode) const override {
    Tensor x = projection_(ops::depthwise_conv1d(features, filters_, {}, {.stride = 2}));
    for (const Layer& layer : layers_) {
      const graph::Graph::Scope block(*x.graph, layer.name, /*recomputable=*/true);
      const Tensor hidden = ops::activate(layer.linear(layer.norm(x)), ops::Activation::kSilu);
      x = ops::residual(x, ops::dropout(hidden, mode.dropout.encoder));
    }
    return x;
  }
  int width() const override { return width_; }

 private:
  struct Layer {
    std::string name;
    nn::LayerNorm norm;
    nn::Linear linear;
  };

  int width_;
  graph::Parameter filters_;
  nn::Linear projection_;
  std::vector<Layer> layers_;
};

class Family final : public nn::FamilyOf<Family> {
 public:
  Traits traits() const override { return {.name = "toy", .title = "the toy model"}; }
  void declare_architecture(Schema& schema) override {
    schema.add("model.toy.width", config_.width, {1, 4096}, "Channels of each layer");
    schema.add("model.toy.layers", config_.layers, {0, 100}, "Feed-forward layers");
  }
  Subsampling subsampling() const override { return {.factor = 2}; }
  std::unique_ptr<nn::Model> build(const nn::ModelSpec& spec) const override {
    return std::make_unique<nn::Recognizer>(spec, [&](const nn::Module& root) {
      return std::make_unique<Encoder>(root / "encoder", config_, spec.mel_bins);
    });
  }

 private:
  Config config_;
};

const bool kAdded = families::add({std::make_unique<Family>()});

}  // namespace
}  // namespace headroom::toy
