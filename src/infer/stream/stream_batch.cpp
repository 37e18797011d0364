#include "infer/stream/stream_batch.h"

#include "infer/checked_run.h"

namespace headroom::infer {
namespace {

// By then every cache is full, so later chunks need not be told apart.
constexpr int kMostEarlierChunks = 1 << 20;

// It has the lengths of nn::Stream's two axes, after those that every network has.
graph::BatchShape shape_of_chunks(std::span<const nn::UtteranceSize> windows,
                                  int64_t earlier_chunks, std::vector<int> chunk_frames) {
  graph::BatchShape shape = nn::shape_of(windows, {static_cast<int>(windows.size())});
  shape.lengths.emplace_back(windows.size(), std::min<int64_t>(earlier_chunks, kMostEarlierChunks));
  shape.lengths.push_back(std::move(chunk_frames));
  return shape;
}

}  // namespace

int64_t StreamModel::bytes_for(int streams) const {
  const auto features =
      static_cast<int>(windows.end(kMostEarlierChunks) - windows.first(kMostEarlierChunks));
  const graph::BatchShape fullest =
      shape_of_chunks(std::vector<nn::UtteranceSize>(streams, {features, 0}), kMostEarlierChunks,
                      std::vector(streams, windows.chunking.frames));
  return graph::Carried::bytes_for(network.graph(), streams, state.type()) +
         planner.fastest(fullest).bytes();
}

StreamBatch::StreamBatch(const StreamModel& model, int streams)
    : model_(model),
      carried_(model.state.device(), model.network.graph(), streams, model.state.type()),
      windows_(streams),
      sounding_(streams, -1) {}

void StreamBatch::advance(std::span<const Arrived> streams) {
  const nn::ChunkWindows& windows = model_.windows;
  nn::MicroBatch batch{.group_sizes = {static_cast<int>(streams.size())}};
  std::vector<nn::UtteranceSize> sizes;
  std::vector<int> chunk_frames;
  for (const auto& [id, features, first_frame, end_frame, labels, goes_on] : streams) {
    const int64_t bins = model_.network.input().frame_size(), first = windows.first(chunk_);
    data::Utterance& window = windows_[sizes.size()];
    window.id = id;
    window.frames = static_cast<int>(std::min(windows.end(chunk_), end_frame) - first);
    const std::span<const float> own =
        features.subspan((first - first_frame) * bins, window.frames * bins);
    window.features.assign(own.begin(), own.end());
    batch.utterances.push_back(&window);
    sizes.push_back({window.frames, 0});
    chunk_frames.push_back(windows.frames(chunk_, end_frame));
  }

  const graph::Layout layout = model_.planner.fastest(shape_of_chunks(sizes, chunk_, chunk_frames));
  graph::Execution execution(model_.state, layout, model_.arena);
  execution.set_carried(carried_);
  model_.network.feed(execution, batch, chunk_ + 1);
  run_checked(execution, model_.network, batch);
  if (after_chunk) after_chunk(execution);

  const std::vector<nn::Decoded> decoded = model_.network.decoded(execution);
  for (size_t i = 0; i < streams.size(); ++i) append(decoded[i].labels, streams[i], sounding_[i]);
  ++chunk_;
}

void StreamBatch::append(std::span<const nn::TimedLabel> found, const Arrived& stream,
                         int32_t& sounding) const {
  const int shift = model_.windows.shift(), factor = model_.subsampling;
  const auto in_features = [&](int64_t frame) {
    const int64_t last = stream.goes_on ? INT_MAX : std::min<int64_t>(stream.end_frame, INT_MAX);
    return static_cast<int>(std::min(chunk_ * shift + frame * factor, last));
  };
  for (const auto& [label, first, end, probability] : found) {
    // CTC's search starts afresh in each chunk, so it gives a label again that lasts across the
    // edge.
    if (first == 0 && label == sounding) {
      nn::TimedLabel& same = stream.labels->back();
      same = {label, same.first, in_features(end), std::max(same.probability, probability)};
    } else {
      stream.labels->push_back({label, in_features(first), in_features(end), probability});
    }
  }
  const bool lasts = model_.is_ctc && !found.empty() && found.back().end * factor == shift;
  sounding = lasts ? found.back().label : -1;
}

}  // namespace headroom::infer
