#include <gmock/gmock.h>

#include <ranges>
#include <set>

#include "data/features/feature_stream.h"
#include "device/cpu/cpu_device.h"
#include "families/all.h"
#include "infer/stream/delay.h"
#include "infer/stream/stream_batch.h"
#include "tests/support/files.h"
#include "tests/support/shaken_weights.h"
#include "tests/support/simulated_gpu.h"

namespace headroom::test {
namespace {

using StreamKeys = std::vector<std::string>;
constexpr int kStreamBins = 15;

struct StreamCase {
  const char* name;
  StreamKeys keys;
  std::vector<nn::Chunking> chunkings;
};

StreamKeys causal_conformer(StreamKeys more) {
  more.insert(more.begin(),
              {"model.encoder.causal_subsampling=true", "model.encoder.causal_conv=true",
               "model.encoder.width=16", "model.encoder.heads=2", "model.encoder.blocks=2",
               "model.encoder.feed_forward=24", "model.encoder.subsampling_channels=4"});
  return more;
}

StreamKeys causal_zipformer(StreamKeys more) {
  more.insert(
      more.begin(),
      {"model.family=zipformer", "model.zipformer.causal=true", "model.zipformer.factors=[1,4,2]",
       "model.zipformer.layers=[1]", "model.zipformer.widths=[16,24,20]",
       "model.zipformer.unmasked_widths=[16]", "model.zipformer.feed_forward=[24]",
       "model.zipformer.heads=[2]", "model.zipformer.taps=[15,3,5]", "model.zipformer.key_width=8",
       "model.zipformer.encoding_width=8", "model.zipformer.front_channels=[2,4,8]",
       "model.transducer.predictor=stateless"});
  return more;
}

std::vector<StreamCase> stream_cases() {
  const std::vector<nn::Chunking> of_conformer = {{1, 3}, {2, 0}, {7, 14}},
                                  of_zipformer = {{4, 4}, {8, 24}, {16, 16}};
  return {{"conformer_ctc", causal_conformer({"model.head=ctc", "model.encoder.conv_norm=layer"}),
           of_conformer},
          {"conformer_tdt", causal_conformer({"model.head=tdt", "model.encoder.conv_kernel=4"}),
           of_conformer},
          {"dense_conformer_rnnt",
           causal_conformer({"model.head=rnnt", "model.encoder.subsampling=striding",
                             "model.encoder.subsampling_factor=4"}),
           of_conformer},
          {"zipformer_ctc", causal_zipformer({"model.head=ctc"}), of_zipformer},
          {"zipformer_rnnt",
           causal_zipformer({"model.head=rnnt", "model.transducer.max_symbols=1"}), of_zipformer}};
}

// What the search read in each frame, and what it found.
struct Heard {
  std::vector<double> frames;
  std::vector<nn::TimedLabel> labels;  // With times in frames of features.
};

class CausalModel {
 public:
  CausalModel(const StreamKeys& keys, Device& device, uint64_t seed)
      : model_(nn::build_model(config_of(keys), kStreamBins)),
        state_(device, model_->parameters, DType::kF32, false),
        arena_(device) {
    checkpoint::load_weights(shaken_weights(model_->parameters, seed), model_->parameters,
                             {state_});
  }

  nn::ChunkWindows windows(nn::Chunking chunking) const {
    return nn::windows_of(model_->config.streaming(), chunking);
  }

  std::vector<Heard> whole(std::span<const data::Utterance> utterances, nn::Chunking chunking) {
    const auto network = network_for(chunking, false);
    nn::MicroBatch batch{.group_sizes = {static_cast<int>(utterances.size())}};
    for (const data::Utterance& each : utterances) batch.utterances.push_back(&each);
    const plan::Planner planner = planner_for(*network);
    const graph::Layout layout = planner.fastest(batch.shape());
    graph::Execution execution(state_, layout, arena_);
    network->feed(execution, batch, 1);
    execution.run();
    std::vector<Heard> heard(utterances.size());
    note_frames(execution, *network, heard);
    auto each = heard.begin();
    for (const nn::Decoded& decoded : network->decoded(execution)) {
      const int frames = utterances[each - heard.begin()].frames;
      const int factor = model_->config.subsampling_factor();
      for (const auto& [label, first, end, probability] : decoded.labels)
        each->labels.push_back(
            {label, std::min(first * factor, frames), std::min(end * factor, frames), probability});
      ++each;
    }
    return heard;
  }

  // The utterances must come longest first.
  std::vector<Heard> in_chunks(std::span<const data::Utterance> utterances, nn::Chunking chunking,
                               int64_t chunks = INT64_MAX) {
    const auto network = network_for(chunking, true);
    const plan::Planner planner = planner_for(*network);
    const infer::StreamModel model{*network,
                                   planner,
                                   state_,
                                   arena_,
                                   windows(chunking),
                                   model_->config.subsampling_factor(),
                                   model_->config.has_ctc()};
    std::vector<Heard> heard(utterances.size());
    infer::StreamBatch batch(model, static_cast<int>(utterances.size()));
    batch.after_chunk = [&](const graph::Execution& execution) {
      note_frames(execution, *network, heard);
      arena_sizes.push_back(execution.layout().bytes());
    };
    while (batch.next_chunk() < chunks &&
           model.windows.frames(batch.next_chunk(), utterances[0].frames) > 0) {
      std::vector<infer::StreamBatch::Arrived> streams;
      for (const data::Utterance& each : utterances) {
        if (model.windows.frames(batch.next_chunk(), each.frames) > 0)
          streams.push_back(
              {each.id, each.features, 0, each.frames, &heard[streams.size()].labels});
      }
      batch.advance(streams);
    }
    return heard;
  }

  std::vector<int64_t> arena_sizes;  // Of each chunk so far.

 private:
  static nn::ModelConfig config_of(const StreamKeys& keys) {
    Settings settings;
    for (const char* key : {"model.vocabulary=5", "model.transducer.predictor_width=8",
                            "model.transducer.joint_width=8", "model.transducer.max_symbols=2"})
      settings.push_back(parse_override(key));
    for (const std::string& key : keys) settings.push_back(parse_override(key));
    return configured(settings, families::default_config());
  }
  std::unique_ptr<nn::Network> network_for(nn::Chunking chunking, bool streams) const {
    auto network = model_->network({.mode = {.chunking = chunking},
                                    .losses = false,
                                    .streams = streams,
                                    .search = nn::NetworkOptions::Search{}});
    network->graph().output(network->search_input());
    return network;
  }
  plan::Planner planner_for(const nn::Network& network) const {
    return {network.graph(), {state_.device().kind()}, {.backward = false, .guard_bytes = 256}};
  }
  static void note_frames(const graph::Execution& execution, const nn::Network& network,
                          std::vector<Heard>& heard) {
    const graph::Tensor frames = network.search_input();
    const std::vector<double> values = execution.value(frames);
    const std::span<const int64_t> offsets = execution.layout().sizes().offsets(frames.axis());
    for (size_t i = 0; i + 1 < offsets.size(); ++i)
      heard[i].frames.insert(heard[i].frames.end(), values.begin() + offsets[i] * frames.width(),
                             values.begin() + offsets[i + 1] * frames.width());
  }

  std::unique_ptr<nn::Model> model_;
  graph::ModelState state_;
  graph::Arena arena_;
};

class Streams : public testing::TestWithParam<StreamCase> {
 protected:
  void expect_as_whole(CausalModel& model, nn::Chunking chunking, const std::vector<int>& lengths) {
    std::vector<data::Utterance> utterances;
    utterances.reserve(lengths.size());
    for (const int frames : lengths)
      utterances.push_back(random_utterance(frames, kStreamBins, frames));
    const std::vector<Heard> expected = on_cpu_.whole(utterances, chunking),
                             found = model.in_chunks(utterances, chunking);
    EXPECT_GT(expected[0].labels.size(), 1);
    double largest = 0;
    for (size_t i = 0; i < found.size(); ++i) {
      SCOPED_TRACE(fmt::format("{} frames in chunks of {}", lengths[i], chunking.frames));
      ASSERT_EQ(found[i].frames.size(), expected[i].frames.size());
      EXPECT_THAT(found[i].frames,
                  testing::Pointwise(testing::DoubleNear(1e-4), expected[i].frames));
      ASSERT_EQ(found[i].labels, expected[i].labels);
      for (size_t n = 0; n < found[i].labels.size(); ++n)
        EXPECT_NEAR(found[i].labels[n].probability, expected[i].labels[n].probability, 1e-4);
      for (size_t n = 0; n < found[i].frames.size(); ++n)
        largest = std::max(largest, std::abs(found[i].frames[n] - expected[i].frames[n]));
    }
    fmt::print("chunks of {}: the largest difference is {:.1e}\n", chunking.frames, largest);
  }

  // Some random models emit one label or none, which would leave the search untested.
  uint64_t talkative_seed() const {
    const data::Utterance utterance = random_utterance(190, kStreamBins, 190);
    for (uint64_t seed = 1; seed < 50; ++seed) {
      CausalModel model(GetParam().keys, *cpu_, seed);
      const Heard heard = model.whole({&utterance, 1}, GetParam().chunkings.back())[0];
      const std::vector<int32_t> labels = nn::ids_of(heard.labels);
      if (heard.labels.size() > 4 && std::set(labels.begin(), labels.end()).size() > 1) return seed;
    }
    throw std::logic_error("no seed gives a model that emits labels");
  }

  std::unique_ptr<Device> cpu_ = open_cpu(1);
  uint64_t seed_ = talkative_seed();
  CausalModel on_cpu_{GetParam().keys, *cpu_, seed_};
};

TEST_P(Streams, EqualTheMaskedPassWhereverTheyEnd) {
  std::vector<int> lengths = {333};
  for (int frames = 80; frames > 0; --frames) lengths.push_back(frames);
  for (const nn::Chunking chunking : GetParam().chunkings)
    expect_as_whole(on_cpu_, chunking, lengths);
}

TEST_P(Streams, EqualItOnTheSimulatedGpu) {
  SKIP_WITHOUT_SIMULATOR();
  CausalModel on_gpu(GetParam().keys, *simulated_gpu(), seed_);
  expect_as_whole(on_gpu, GetParam().chunkings.back(), {190, 61});
}

TEST_P(Streams, HearNothingBeyondTheirWindow) {
  constexpr int kChunks = 4;
  for (const nn::Chunking chunking : GetParam().chunkings) {
    const data::Utterance original = random_utterance(400, kStreamBins, 1);
    const auto changed_from = [&](int64_t frame) {
      data::Utterance other = random_utterance(original.frames, kStreamBins, 2);
      std::copy_n(original.features.begin(), frame * kStreamBins, other.features.begin());
      return std::vector{other};
    };
    const int64_t end = on_cpu_.windows(chunking).end(kChunks - 1);
    const Heard emitted = on_cpu_.in_chunks({&original, 1}, chunking, kChunks)[0];
    const Heard later = on_cpu_.in_chunks(changed_from(end), chunking)[0];
    EXPECT_EQ(std::vector(later.frames.begin(), later.frames.begin() + std::ssize(emitted.frames)),
              emitted.frames);
    ASSERT_GE(later.labels.size(), emitted.labels.size());
    for (size_t n = 0; n < emitted.labels.size(); ++n) {
      EXPECT_EQ(later.labels[n].label, emitted.labels[n].label);
      EXPECT_EQ(later.labels[n].first, emitted.labels[n].first);
    }
    // Nor does a chunk wait for more than it needs.
    EXPECT_NE(on_cpu_.in_chunks(changed_from(end - 1), chunking, kChunks)[0].frames,
              emitted.frames);
  }
}

TEST_P(Streams, TakeNoMoreMemoryOnceTheirCachesAreFull) {
  const data::Utterance utterance = random_utterance(3000, kStreamBins, 1);
  on_cpu_.in_chunks({&utterance, 1}, GetParam().chunkings.back(), 40);
  EXPECT_THAT(std::span(on_cpu_.arena_sizes).subspan(5), testing::Each(on_cpu_.arena_sizes[4]));
}

INSTANTIATE_TEST_SUITE_P(All, Streams, testing::ValuesIn(stream_cases()),
                         [](const auto& each) { return each.param.name; });

TEST(FeatureStream, GivesTheFeaturesOfTheWholeAudio) {
  using Config = data::FrontEndConfig;
  const std::vector<float> audio = random_utterance(4321, 1, 1).features;
  for (Config config : {Config{},
                        {.kind = Config::Kind::kFbank},
                        {.kind = Config::Kind::kFbank, .fbank = {.snip_edges = true}},
                        {.window = 100}}) {
    config.normalize = Config::Normalization::kNone;
    const data::FrontEnd front_end(config);
    for (const size_t length : {90, 400, 4159, 4321}) {
      for (const size_t piece : {1, 160, 777}) {
        data::FeatureStream stream(front_end);
        std::vector<float> features;
        for (size_t at = 0; at < length; at += piece)
          stream.add(std::span(audio).subspan(at, std::min(piece, length - at)), false, features);
        stream.add({}, true, features);
        EXPECT_EQ(features, front_end(std::span(audio).first(length)))
            << length << " in pieces of " << piece;
      }
    }
  }
}

TEST(Chunking, IsTheModelsOwnUnlessAnotherIsAskedFor) {
  const nn::Streaming streaming{.block_frames = {.divisor = 2},
                                .multiple = 8,
                                .trained = {{}, {16, -1}, {16, 64}, {32, 128}}};
  const auto chosen = [&](int chunk_ms, int left_ms) {
    const nn::Chunking chunking =
        nn::chunking_for(streaming, 10, {chunk_ms, left_ms, "CHUNK", "LEFT"});
    return std::pair{chunking.frames, chunking.left};
  };
  EXPECT_EQ(chosen(0, 0), std::pair(16, 64));
  EXPECT_EQ(chosen(640, 0), std::pair(32, 128));
  EXPECT_EQ(chosen(480, 0), std::pair(24, 48));
  EXPECT_EQ(chosen(320, 1000), std::pair(16, 48));
  EXPECT_EQ(chosen(320, 1), std::pair(16, 16));
  EXPECT_EQ(chosen(-1, 0), std::pair(-1, -1));
  EXPECT_THAT(
      refusal_of([&] { chosen(300, 0); }),
      testing::HasSubstr(
          "CHUNK is 300, but this model's chunks are multiples of 160 ms. Give one, such as 320."));
}

TEST(EmissionDelay, CountsFromTheEndOfTheSpeechAndFromEachLabelsFrame) {
  data::Utterance utterance{.features = std::vector<float>(100, -20), .frames = 100};
  std::fill(utterance.features.begin() + 10, utterance.features.begin() + 60, 1);
  const std::vector<nn::TimedLabel> labels = {{1, 20, 24}, {2, 56, 60}};
  infer::Delays delays(10);
  delays.add(
      infer::delay_of(utterance, labels, std::vector<int64_t>{45, 77}).value_or(infer::Delay{}));
  EXPECT_EQ(delays.to_json(), (Json{{"median", 170}, {"p90", 170}, {"mean_wait", 230}}));
  EXPECT_FALSE(infer::delay_of(utterance, {}, {}));
}

}  // namespace
}  // namespace headroom::test
