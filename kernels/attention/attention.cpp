#include "kernels/attention/attention.h"

#include "kernels/launch/target.h"

namespace headroom::kernels {
namespace {

// One frame of one utterance of a tile.
struct HeadRow {
  bool present;
  int64_t packed_row;
  int64_t tiled_row, head_stride;  // In rows.

  HEADROOM_PORTABLE HeadRow(const HeadRows& rows, int task) {
    const int utterance = rows.tile.utterances[task / rows.frame_count];
    const int frame = rows.first_frame + task % rows.frame_count;
    present = frame < rows.frames.length(utterance);
    packed_row = rows.frames.offsets[utterance] + frame;
    tiled_row = task;
    head_stride = int64_t{rows.tile.utterance_count} * rows.frame_count;
  }
};

template <class T>
void compute(const Launcher& launch, const GatherHeads& k) {
  using W = Wide<T>;
  const int heads = k.rows.tile.heads;
  const int width = k.rows.tile.head_width;
  launch.rows(
      k.rows.tile.utterance_count * k.rows.frame_count, heads * width,
      [=] HEADROOM_DEVICE(const Team& team, int task) {
        const HeadRow row(k.rows, task);
        for (int head = 0; head < heads; ++head) {
          const auto tiled = out(k.tiled.row<T>(head * row.head_stride + row.tiled_row, width));
          if (!row.present) {
            team.for_each(width, zip(tiled)([](int, T& to) { to = 0; }));
            continue;
          }
          const T* packed = k.rows.packed.row<T>(row.packed_row, k.rows.packed_stride);
          const auto rows = zip(packed + head * width, or_zeros<T>(k.bias, head, width), tiled);
          team.for_each(width, rows([](int, W from, W bias, T& to) { to = from + bias; }));
        }
      });
}

template <class T>
void compute(const Launcher& launch, const ScatterHeads& k) {
  using W = Wide<T>;
  const int heads = k.rows.tile.heads;
  const int width = k.rows.tile.head_width;
  launch.rows(k.rows.tile.utterance_count * k.rows.frame_count, heads * width,
              [=] HEADROOM_DEVICE(const Team& team, int task) {
                const HeadRow row(k.rows, task);
                for (int head = 0; head < heads && row.present; ++head) {
                  const int64_t tiled_row = head * row.head_stride + row.tiled_row;
                  T* packed = k.rows.packed.row<T>(row.packed_row, k.rows.packed_stride);
                  const auto rows =
                      zip(k.tiled.row<W>(tiled_row, width), or_zeros<W>(k.addend, tiled_row, width),
                          out(packed + head * width));
                  team.for_each(width,
                                rows([](int, W from, W addend, T& to) { to = from + addend; }));
                }
              });
}

// One query of one head.
struct ScoreRow {
  int first = 0, keys = 0;  // The columns that it sees; none for a query in the padding.
  int global_keys = 0;
  int key_0_offset;  // Column j's place among the offsets is this less j.
  int first_key;
  Dropout::Mask mask;

  HEADROOM_PORTABLE ScoreRow(const AttentionTile& tile, const Dropout& dropout, int row) {
    const int query = tile.first_query + row % tile.queries;
    const int utterance = tile.utterances[row / tile.queries % tile.utterance_count];
    const int head = row / tile.queries / tile.utterance_count;
    const int length = tile.key_frames.length(utterance);
    if (query < tile.query_frames.length(utterance) && query >= tile.mask.global_frames) {
      first = tile.mask.first_key(query) - tile.first_key;
      keys = tile.mask.end_key(query, length) - tile.mask.first_key(query);
      global_keys = tile.mask.global_frames;
    }
    key_0_offset = row % tile.queries + tile.keys - 1;
    first_key = tile.first_key;
    mask = dropout.mask(utterance, int64_t{query} * tile.heads + head);
  }

  HEADROOM_PORTABLE bool sees(int column) const {
    return static_cast<unsigned>(column - first) < static_cast<unsigned>(keys);
  }
  HEADROOM_PORTABLE float kept(int column) const { return mask(first_key + column); }
  HEADROOM_PORTABLE float global_kept(int column) const { return mask(-1 - column); }
};

int score_rows(const AttentionTile& tile) {
  return tile.heads * tile.utterance_count * tile.queries;
}

template <class T>
void compute(const Launcher& launch, const AttentionWeights& k) {
  using W = Wide<T>;
  const auto scale = static_cast<W>(k.scale);
  launch.rows(score_rows(k.tile), k.tile.keys, [=] HEADROOM_DEVICE(const Team& team, int index) {
    const ScoreRow row(k.tile, k.dropout, index);
    const int global_columns = k.tile.global_stride();
    W* score = k.content.row<W>(index, k.tile.key_stride());
    W* global_score = k.global_scores.row<W>(index, global_columns);
    W* seen = score + row.first;
    W top;
    if (k.position) {
      const W* position =
          k.position.row<W>(index, k.tile.offset_stride()) + row.key_0_offset - row.first;
      top = team.max(row.keys, [&](int j) { return seen[j] = (seen[j] + position[-j]) * scale; });
    } else {
      top = team.max(row.keys, zip(in_out(seen))([&](int, W& each) { return each *= scale; }));
    }
    W total = 0;
    if (global_columns > 0) {
      top = larger(top, team.max(row.global_keys, [&](int j) { return global_score[j] * scale; }));
      total = team.sum(global_columns, [&](int j) {
        return global_score[j] = j < row.global_keys ? exp_of(global_score[j] * scale - top) : 0;
      });
    }
    // From here on, loops run over the whole padded row: a short one is then all full vectors.
    total += team.sum(k.tile.key_stride(), zip(in_out(score))([&](int j, W& each) {
                        const W unnormalized = exp_of(each - top);
                        return each = row.sees(j) ? unnormalized : 0;
                      }));
    const W share = row.keys > 0 ? 1 / total : 0;
    const auto rows = zip(in_out(score), out(k.weights.row<T>(index, k.tile.key_stride())));
    team.for_each(k.tile.key_stride(), rows([&](int j, W& softmax, T& weight) {
                    softmax *= share;
                    weight = softmax * row.kept(j);
                  }));
    T* global_weights = k.global_weights.row<T>(index, global_columns);
    team.for_each(global_columns, [&](int j) {
      global_score[j] *= share;
      global_weights[j] = global_score[j] * row.global_kept(j);
    });
  });
}

template <class T>
void compute(const Launcher& launch, const PenalizeLargeScores& k) {
  using W = Wide<T>;
  launch.rows(score_rows(k.tile), k.tile.keys, [=] HEADROOM_DEVICE(const Team& team, int index) {
    const ScoreRow row(k.tile, k.dropout, index);
    const W* content = k.content.row<W>(index, k.tile.key_stride());
    const W* position = k.position.row<W>(index, k.tile.offset_stride()) + row.key_0_offset;
    T* dcontent = k.dcontent.row<T>(index, k.tile.key_stride());
    team.for_each(k.tile.key_stride(), [&](int j) {
      const W score = row.sees(j) ? content[j] + position[-j] : 0;
      dcontent[j] = score > k.limit ? k.weight : score < -k.limit ? -k.weight : 0.0F;
    });
  });
}

template <class T>
void compute(const Launcher& launch, const AttentionScoreGradient& k) {
  using W = Wide<T>;
  const auto scale = static_cast<W>(k.scale);
  launch.rows(score_rows(k.tile), k.tile.keys, [=] HEADROOM_DEVICE(const Team& team, int index) {
    const ScoreRow row(k.tile, k.dropout, index);
    const int columns = k.tile.key_stride();
    const W* softmax = k.softmax.row<W>(index, columns);
    W* dsoftmax = k.dweights.row<W>(index, columns);
    T* dcontent = k.dcontent.row<T>(index, columns);
    W expected = team.sum(columns, zip(softmax, in_out(dsoftmax))([&](int j, W share, W& dshare) {
                            const W masked = dshare * row.kept(j);
                            dshare = row.sees(j) ? masked : 0;
                            return share * dshare;
                          }));
    if (const int count = k.tile.global_stride(); count > 0) {
      const W* global = k.global_softmax.row<W>(index, count);
      W* dglobal = k.dglobal_weights.row<W>(index, count);
      T* dscores = k.dglobal_scores.row<T>(index, count);
      expected += team.sum(count, [&](int j) {
        dglobal[j] = j < row.global_keys ? dglobal[j] * row.global_kept(j) : 0;
        return global[j] * dglobal[j];
      });
      team.for_each(count,
                    [&](int j) { dscores[j] = scale * global[j] * (dglobal[j] - expected); });
    }
    const auto rows =
        zip(softmax, dsoftmax, or_zeros<T>(k.penalized ? k.dcontent : Pointer{}, index, columns),
            out(dcontent));
    team.for_each(columns, rows([&](int, W share, W dshare, W penalty, T& dscore) {
                    dscore = penalty + scale * share * (dshare - expected);
                  }));
    if (!k.dposition) return;
    T* dposition = k.dposition.row<T>(index, k.tile.offset_stride());
    team.for_each(k.tile.offset_stride(), zip(out(dposition))([](int, T& each) { each = 0; }));
    team.sync();
    T* shifted = dposition + row.key_0_offset - row.first;
    const T* seen = dcontent + row.first;
    team.for_each(row.keys, [&](int j) { shifted[-j] = seen[j]; });
  });
}

template <class T>
void compute(const Launcher& launch, const RelativePositions& k) {
  const int pairs = k.width / 2;
  const double decay = -std::log(10000.0) / pairs;
  launch.elements(int64_t{k.rows} * pairs, [=] HEADROOM_DEVICE(int64_t i) {
    const int64_t offset = i / pairs - k.rows / 2;
    const double angle = static_cast<double>(offset) * exp(static_cast<double>(i % pairs) * decay);
    k.table.as<T>()[2 * i] = static_cast<Wide<T>>(sin(angle));
    k.table.as<T>()[2 * i + 1] = static_cast<Wide<T>>(cos(angle));
  });
}

}  // namespace

HEADROOM_KERNEL(GatherHeads);
HEADROOM_KERNEL(ScatterHeads);
HEADROOM_KERNEL(AttentionWeights);
HEADROOM_KERNEL(PenalizeLargeScores);
HEADROOM_KERNEL(AttentionScoreGradient);
HEADROOM_KERNEL(RelativePositions);

}  // namespace headroom::kernels
