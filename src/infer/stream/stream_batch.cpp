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

std::vector<std::vector<nn::TimedLabel>> StreamBatch::advance(std::span<const Arrived> streams) {
  const nn::ChunkWindows& windows = model_.windows;
  nn::MicroBatch batch{.group_sizes = {static_cast<int>(streams.size())}};
  std::vector<nn::UtteranceSize> sizes;
  std::vector<int> chunk_frames;
  for (const auto& [id, features, first_frame, end_frame] : streams) {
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

  std::vector<std::vector<nn::TimedLabel>> labels;
  for (nn::Decoded& each : model_.network.decoded(execution)) {
    const auto stream = static_cast<int>(labels.size());
    labels.push_back(in_stream(std::move(each.labels), stream, streams[stream].end_frame));
  }
  ++chunk_;
  return labels;
}

// CTC's search starts afresh in each chunk, so it gives a label again that lasts across the edge.
std::vector<nn::TimedLabel> StreamBatch::in_stream(std::vector<nn::TimedLabel> labels, int stream,
                                                   int64_t features) {
  const int shift = model_.windows.shift(), factor = model_.subsampling;
  if (model_.is_ctc) {
    const bool lasts = !labels.empty() && labels.back().end * factor == shift;
    const int32_t before = std::exchange(sounding_[stream], lasts ? labels.back().label : -1);
    if (!labels.empty() && labels.front().first == 0 && labels.front().label == before)
      labels.erase(labels.begin());
  }
  const auto in_features = [&](int64_t frame) {
    return static_cast<int>(
        std::min<int64_t>({chunk_ * shift + frame * factor, features, INT_MAX}));
  };
  for (nn::TimedLabel& label : labels) {
    label.first = in_features(label.first);
    label.end = in_features(label.end);
  }
  return labels;
}

}  // namespace headroom::infer
