#include "ops/attention/attention_tiles.h"

#include <algorithm>

#include "kernels/attention/attention.h"

namespace headroom::ops {
namespace {

constexpr int kFewestQueries = 32;  // Thinner products are far slower.

// The queries in a block under a band mask. Scores outside the band are wasted work, which favours
// small blocks, but a GPU needs large ones to be efficient.
int queries_in_band(DeviceKind device) { return device == DeviceKind::kCuda ? 512 : 64; }

// Computing this many padded scores costs about as much as starting another run.
int64_t padding_allowance(DeviceKind device) { return device == DeviceKind::kCuda ? 1 << 21 : 512; }

}  // namespace

AttentionWorkspace::AttentionWorkspace(Carver& memory, const AttentionRun& run, HeadSizes heads,
                                       DType type, bool backward) {
  const kernels::AttentionTile tile{
      .queries = run.queries, .keys = run.keys, .mask = {.global_frames = run.global_frames}};
  const auto take = [&](bool needed, int64_t rows, int columns, int stride, DType element) {
    if (!needed) return Matrix{};
    const int64_t matrices = int64_t{heads.count} * run.utterances;
    return Matrix{memory.take(matrices * rows * stride, element), element, rows, columns, stride};
  };
  const auto of_width = [&](int width) {
    return [&take, width](bool needed, int rows, DType element) {
      return take(needed, rows, width, width, element);
    };
  };
  const auto like_keys = of_width(heads.key_width);
  const auto like_values = of_width(heads.value_width);
  const auto like_positions = of_width(heads.position_width);
  const auto per_key = [&](bool needed, DType element) {
    return take(needed, run.queries, run.keys, tile.key_stride(), element);
  };
  const auto per_offset = [&](bool needed, DType element) {
    return take(needed, run.queries, tile.offsets(), tile.offset_stride(), element);
  };
  const auto per_global = [&](bool needed, DType element) {
    return take(needed && run.global_frames > 0, run.queries, run.global_frames,
                tile.global_stride(), element);
  };
  keys = like_keys(true, run.length, type);
  values = like_values(true, run.length, type);
  dkeys = like_keys(backward, run.length, wide(type));
  dvalues = like_values(backward, run.length, wide(type));

  content_queries = like_keys(true, run.queries, type);
  position_queries = like_positions(run.has_positions, run.queries, type);
  content_scores = per_key(true, wide(type));
  position_scores = per_offset(run.has_positions, wide(type));
  weights = per_key(true, type);
  result = like_values(!backward, run.queries, wide(type));
  dresult = like_values(backward, run.queries, type);
  dweights = per_key(backward, wide(type));
  dcontent_scores = per_key(backward, type);
  dposition_scores = per_offset(backward && run.has_positions, type);
  dcontent_queries = like_keys(backward, run.queries, wide(type));
  dposition_queries = like_positions(backward && run.has_positions, run.queries, wide(type));

  plain_queries = like_keys(run.global_frames > 0, run.queries, type);
  global_scores = per_global(true, wide(type));
  global_weights = per_global(true, type);
  dglobal_weights = per_global(backward, wide(type));
  dglobal_scores = per_global(backward, type);
}

std::vector<AttentionRun> attention_runs(const graph::Sizes& sizes, graph::Axis queries,
                                         graph::Axis keys, HeadSizes heads,
                                         const kernels::AttentionMask& mask) {
  const graph::Platform& platform = sizes.platform();
  const auto bytes_of = [&](const AttentionRun& run) {
    Carver memory;
    AttentionWorkspace{memory, run, heads, platform.type, true};
    return memory.used();
  };
  const std::vector<int32_t>& order = sizes.longest_first(keys);
  std::vector<AttentionRun> runs;
  for (int first = 0; first < sizes.utterances(); first += runs.back().utterances) {
    const int padded = static_cast<int>(sizes.length(keys, order[first]));
    AttentionRun run{first,
                     1,
                     padded,
                     queries == keys ? padded : static_cast<int>(sizes.longest(queries)),
                     padded,
                     std::min(mask.global_frames, padded),
                     heads.position_width > 0};
    const auto take_queries = [&](int count) {
      run.queries = count;
      run.keys = mask.most_keys(count, padded);
    };
    const int in_band = queries_in_band(platform.device);
    if (mask.most_keys(in_band, padded) < padded) take_queries(in_band);
    const auto block_bytes = [&] {
      AttentionRun block = run;
      // Count only the keys in view, since smaller blocks would not shrink the rest.
      block.length = run.keys;
      return bytes_of(block);
    };
    while (run.queries > kFewestQueries && block_bytes() > platform.tile_bytes) {
      take_queries(round_up(run.queries / 2, 8));
    }
    const int64_t room = platform.tile_bytes / bytes_of(run);
    int64_t padding = 0;
    while (run.utterances < room && first + run.utterances < sizes.utterances()) {
      const int64_t length = sizes.length(keys, order[first + run.utterances]);
      padding +=
          heads.count * (int64_t{padded} * run.keys - length * std::min<int64_t>(length, run.keys));
      if (padding > padding_allowance(platform.device)) break;
      ++run.utterances;
    }
    run.query_length = 0;
    for (const int utterance : std::span(order).subspan(first, run.utterances))
      run.query_length =
          std::max(run.query_length, static_cast<int>(sizes.length(queries, utterance)));
    runs.push_back(run);
  }
  return runs;
}

}  // namespace headroom::ops
