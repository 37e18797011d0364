#include "nn/streaming.h"

#include <cmath>

#include "base/error.h"
#include "base/log.h"

namespace headroom::nn {
namespace {

// For a model that has only ever seen all of the past.
constexpr double kDefaultLeftMs = 10'000;

int chunk_frames(const Streaming& streaming, double frame_ms, const ChunkRequest& request) {
  const std::vector<Chunking>& trained = streaming.trained;
  if (request.chunk_ms == 0) {
    const auto first = std::ranges::find_if(trained, [](Chunking each) { return each.frames > 0; });
    if (first == trained.end())
      refuse("this model has not been trained with chunks. Give their size with {}.",
             request.chunk_name);
    return first->frames;
  }
  const double unit = frame_ms * streaming.multiple;
  const double units = std::max(std::round(request.chunk_ms / unit), 1.0);
  if (std::abs(units * unit - request.chunk_ms) >= 1) {
    refuse("{} is {}, but this model's chunks are multiples of {:g} ms. Give one, such as {:.0f}.",
           request.chunk_name, request.chunk_ms, unit, units * unit);
  }
  const int frames = static_cast<int>(units) * streaming.multiple;
  if (std::ranges::count(trained, frames, &Chunking::frames) == 0)
    log::warn("this model has not been trained with chunks of {} ms", request.chunk_ms);
  return frames;
}

// The first limit that the model has had with this chunk or, failing that, with any.
std::optional<int> trained_left(const std::vector<Chunking>& trained, int frames) {
  for (const bool any : {false, true}) {
    for (const Chunking& each : trained) {
      if (each.left >= 0 && (any || each.frames == frames)) return each.left;
    }
  }
  return std::nullopt;
}

}  // namespace

Chunking chunking_for(const Streaming& streaming, double feature_ms, const ChunkRequest& request) {
  if (request.chunk_ms < 0) {
    if (request.left_ms != 0)
      refuse("{} needs chunks, and {} is -1. Leave one of them out.", request.left_name,
             request.chunk_name);
    return {};
  }
  const double frame_ms = feature_ms * streaming.stride();
  const auto frames_in = [&](double ms) { return static_cast<int>(std::lround(ms / frame_ms)); };
  const int frames = chunk_frames(streaming, frame_ms, request);
  const int left =
      request.left_ms > 0
          ? frames_in(request.left_ms)
          : trained_left(streaming.trained, frames).value_or(frames_in(kDefaultLeftMs));
  if (left == 0 && request.left_ms == 0) return {frames, 0};
  return {frames, std::max(left / frames, 1) * frames};
}

}  // namespace headroom::nn
