#include "ops/attention/fused_attention.h"

#include <algorithm>
#include <array>
#include <bit>

#include "kernels/attention/attention.h"
#include "kernels/nn/copy.h"

namespace headroom::ops {
namespace {

using graph::Pass;

// If one utterance's scores would be larger than this, the tiled kernels run the backward pass, so
// that memory stays linear in the length.
constexpr int64_t kMostScoreBytes = 256 << 20;

// Up to 2048 frames, a multiple of 128; beyond that, one of eight lengths in each octave.
int round_length(int64_t frames) {
  const auto grain = static_cast<int64_t>(std::bit_floor<uint64_t>(frames) / 8);
  return static_cast<int>(round_up(frames, std::max<int64_t>(grain, 128)));
}

struct Workspace {
  Pointer lengths, widened;
  AttentionCall call;

  Workspace(Carver& memory, const AttentionShape& shape, Pass pass)
      : lengths(memory.take_bytes(shape.sequences * int64_t{sizeof(int32_t)})),
        widened(memory.take(shape.elements(), wide(shape.type))),
        call{.shape = shape,
             .lengths = lengths.as<int32_t>(),
             .normalizers = memory.take(shape.rows(), wide(shape.type)),
             .sums = memory.take(shape.rows(), wide(shape.type)),
             .workspace = memory.take_bytes(shape.workspace_bytes(pass == Pass::kBackward))} {
    for (Pointer* tensor : {&call.queries, &call.keys, &call.values, &call.result})
      *tensor = memory.take(shape.elements(), shape.type);
    if (pass == Pass::kForward) return;
    for (Pointer* tensor : {&call.dresult, &call.dqueries, &call.dkeys, &call.dvalues})
      *tensor = memory.take(shape.elements(), shape.type);
  }
};

}  // namespace

std::vector<AttentionShape> FusedAttention::runs(const graph::Sizes& sizes, Pass pass) const {
  const int head_width = result_.width() / heads_;
  const graph::Platform& platform = sizes.platform();
  if (platform.device != DeviceKind::kCuda || !is_narrow(platform.type) || head_width % 8 != 0)
    return {};
  std::vector<AttentionShape> all;
  for (int first = 0; first < sizes.utterances(); first += all.back().sequences) {
    const int64_t longest =
        sizes.length(result_.axis(), sizes.longest_first(result_.axis())[first]);
    AttentionShape shape{platform.type, heads_, 1, round_length(longest), head_width};
    if (pass == Pass::kBackward && shape.score_bytes() > kMostScoreBytes) return {};
    // Both passes use the same runs, since the backward pass also needs the forward pass's cuDNN
    // plan.
    constexpr int64_t kBytesPerElement = 20;  // Of a backward Workspace.
    const int64_t room =
        platform.tile_bytes / (kBytesPerElement * shape.elements() + shape.score_bytes());
    shape.sequences = static_cast<int>(
        std::bit_floor<uint64_t>(std::clamp<int64_t>(room, 1, sizes.utterances() - first)));
    all.push_back(shape);
  }
  return all;
}

int64_t FusedAttention::workspace_bytes(const graph::Sizes& sizes, Pass pass) const {
  int64_t largest = 0;
  for (const AttentionShape& shape : runs(sizes, pass)) {
    Carver measure;
    Workspace{measure, shape, pass};
    largest = std::max(largest, measure.used());
  }
  return largest;
}

bool FusedAttention::run(graph::Context& c, Pass pass) const {
  if (!c.device().offers(FastPath::kAttention, c.type())) return false;
  const kernels::Ragged frames = c.ragged(result_.axis());
  int first = 0;
  for (const AttentionShape& shape : runs(c.sizes(), pass)) {
    Carver memory = c.workspace();
    const Workspace w(memory, shape, pass);
    const AttentionCall& call = w.call;
    const kernels::AttentionTile tile{frames,          frames, c.integers(order_) + first,
                                      shape.sequences, heads_, shape.head_width};
    const auto rows = [&](const Matrix& packed, int first_column = 0) -> kernels::HeadRows {
      return {tile,
              frames,
              0,
              shape.frames,
              packed.data.plus(first_column, packed.type),
              static_cast<int>(packed.stride)};
    };
    const auto scatter = [&](Pointer tiled, const kernels::HeadRows& to) {
      c.device().zero(w.widened, shape.elements() * size_of(wide(shape.type)));
      c.run(kernels::AddToWide{tiled, w.widened, shape.elements()});
      c.run(kernels::ScatterHeads{to, w.widened});
    };

    std::vector<int32_t> lengths(shape.sequences);
    for (int32_t& length : lengths)
      length = static_cast<int32_t>(
          c.sizes().length(result_.axis(), c.sizes().longest_first(result_.axis())[first++]));
    c.device().upload(w.lengths, lengths.data(), shape.sequences * int64_t{sizeof(int32_t)});
    const std::array inputs = {call.queries, call.keys, call.values};
    for (int part = 0; part < 3; ++part)
      c.run(kernels::GatherHeads{rows(c.value(qkv_[part].tensor), qkv_[part].first_column),
                                 inputs[part]});
    if (call.dresult) {
      c.run(kernels::GatherHeads{rows(c.gradient(result_)), call.dresult});
      // The backward pass reads the padding of these buffers, which the forward pass may not write.
      c.device().zero(call.result, shape.elements() * size_of(shape.type));
      c.device().zero(call.normalizers, shape.rows() * size_of(wide(shape.type)));
    }

    if (!c.device().attend(call)) return false;
    if (pass == Pass::kForward) {
      scatter(call.result, rows(c.value(result_)));
      continue;
    }
    const std::array gradients = {call.dqueries, call.dkeys, call.dvalues};
    for (int part = 0; part < 3; ++part) {
      const Matrix packed = c.gradient(qkv_[part].tensor);
      if (packed.data) scatter(gradients[part], rows(packed, qkv_[part].first_column));
    }
  }
  if (first > 0) c.workspace().take_bytes(workspace_bytes(c.sizes(), pass));
  return first > 0;
}

}  // namespace headroom::ops
