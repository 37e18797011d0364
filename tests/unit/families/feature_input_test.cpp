#include "nn/feature_input.h"

#include <gtest/gtest.h>

#include "device/cpu/cpu_device.h"
#include "tests/support/simulated_gpu.h"

namespace headroom {
namespace {

using data::FrontEndConfig;

// Two tones in noise, the second utterance in silence. Between them the lengths give the fewest and
// the most samples for their frames, and less than a window.
std::vector<data::Utterance> utterances_for(const FrontEndConfig& config) {
  std::vector<data::Utterance> all;
  for (const int64_t count : {config.samples_for(37), config.samples_for(9) + 3,
                              config.samples_for(22) - 1, config.samples_for(1)}) {
    data::Utterance utterance{.frames = static_cast<int>(config.frames(count)),
                              .samples = std::vector<float>(count),
                              .dither = RandomKey{}.derive(all.size())};
    const RandomKey noise = utterance.dither.derive(1);
    for (int n = 0; n < count && all.size() != 1; ++n) {
      utterance.samples[n] = static_cast<float>(0.3 * std::sin(0.05 * n) * std::sin(0.001 * n) +
                                                0.1 * std::sin(n) + 0.1 * noise.uniform(n));
    }
    all.push_back(std::move(utterance));
  }
  return all;
}

std::vector<float> features_on(Device& device, DType type, const FrontEndConfig& config,
                               const std::vector<data::Utterance>& utterances) {
  graph::Graph graph;
  const nn::FeatureInput input(graph, config.mel_bins, config);
  graph.output(input.features());
  graph::BatchShape shape{{static_cast<int>(utterances.size())}, {{}}};
  std::vector<const data::Utterance*> batch;
  for (const data::Utterance& utterance : utterances) {
    shape.lengths[0].push_back(utterance.frames);
    batch.push_back(&utterance);
  }
  const graph::ParameterSet none;
  const graph::ModelState state(device, none, type, false);
  const graph::Program program(graph, {false});
  constexpr int64_t kSmallTile = 1 << 16, kGuardBytes = 256;
  const graph::Layout layout(program, shape, {device.kind(), type, kSmallTile}, kGuardBytes);
  graph::Arena arena(device);
  graph::Execution execution(state, layout, arena);
  input.feed(execution, batch);
  execution.run();
  return execution.value<float>(input.features());
}

void expect_the_loaders_features(const FrontEndConfig& config) {
  const std::vector<data::Utterance> utterances = utterances_for(config);
  const data::FrontEnd front_end(config);
  std::vector<float> expected;
  for (const data::Utterance& utterance : utterances)
    std::ranges::copy(front_end(utterance.samples, utterance.dither), std::back_inserter(expected));
  const auto cpu = open_cpu(2);
  for (Device* device : {cpu.get(), &test::simulated_gpu_or(*cpu)}) {
    for (const DType type : {DType::kF32, DType::kBf16}) {
      const std::vector<float> found = features_on(*device, type, config, utterances);
      ASSERT_EQ(found.size(), expected.size());
      for (size_t i = 0; i < found.size(); ++i)
        ASSERT_NEAR(found[i], expected[i], 2e-3) << name_of(type) << ", value " << i;
    }
  }
}

using enum FrontEndConfig::Normalization;

TEST(FeaturesOnTheDevice, AreTheLoadersLogMel) {
  expect_the_loaders_features({.dither = 0});
  expect_the_loaders_features({.dither = 1e-2, .normalize = kAllFeatures});
  expect_the_loaders_features({.sample_rate = 8000,
                               .mel_bins = 23,
                               .window = 201,
                               .hop = 81,
                               .fft_size = 256,
                               .normalize = kNone});
}

TEST(FeaturesOnTheDevice, AreTheLoadersFbank) {
  constexpr auto kFbank = FrontEndConfig::Kind::kFbank;
  expect_the_loaders_features({.kind = kFbank, .dither = 0, .normalize = kNone});
  expect_the_loaders_features(
      {.kind = kFbank,
       .dither = 1e-2,
       .normalize = kNone,
       .fbank = {.snip_edges = true, .remove_dc = false, .sample_scale = 32768}});
}

}  // namespace
}  // namespace headroom
