#include "graph/runtime/layout.h"

#include <algorithm>
#include <limits>

namespace headroom::graph {
namespace {

// Best fit, over an arena that grows at its end.
class Placer {
 public:
  explicit Placer(int64_t start) : end_(start) {}

  int64_t place(int64_t bytes) {
    auto best = holes_.end();
    for (auto hole = holes_.begin(); hole != holes_.end(); ++hole) {
      if (hole->bytes >= bytes && (best == holes_.end() || hole->bytes < best->bytes)) best = hole;
    }
    if (best == holes_.end()) {
      if (holes_.empty() || holes_.back().end() != end_) holes_.push_back({end_, 0});
      best = holes_.end() - 1;
      best->bytes = bytes;
      end_ = best->end();
    }
    const int64_t offset = best->offset;
    *best = {offset + bytes, best->bytes - bytes};
    if (best->bytes == 0) holes_.erase(best);
    return offset;
  }

  void release(Extent freed) {
    auto next = std::partition_point(holes_.begin(), holes_.end(),
                                     [&](Extent hole) { return hole.offset < freed.offset; });
    if (next != holes_.end() && next->offset == freed.end()) {
      freed.bytes += next->bytes;
      next = holes_.erase(next);
    }
    if (next != holes_.begin() && (next - 1)->end() == freed.offset) {
      (next - 1)->bytes += freed.bytes;
    } else {
      holes_.insert(next, freed);
    }
  }

  int64_t end() const { return end_; }

 private:
  std::vector<Extent> holes_;  // By offset.
  int64_t end_;
};

}  // namespace

Layout::Layout(const Program& program, const BatchShape& batch, Platform platform,
               int64_t guard_bytes)
    : program_(&program),
      sizes_(program.graph(), batch, platform),
      guard_bytes_(guard_bytes),
      buffers_(program.buffers().size()),
      workspaces_(program.instructions().size()) {
  if (!addressable()) return;
  place_inputs();
  place_buffers();
}

bool Layout::addressable() const {
  const auto& tensors = program_->graph().tensors();
  return std::all_of(tensors.begin(), tensors.end(), [&](const TensorInfo& tensor) {
    return tensor.is_removed || tensor.shape.element == Element::kByte ||
           tensor.shape.rows(sizes_) <= std::numeric_limits<int32_t>::max();
  });
}

void Layout::place_inputs() {
  const auto next = [&](int64_t bytes) {
    return Extent{std::exchange(input_bytes_, input_bytes_ + round_up(bytes, Carver::kAlignment)),
                  bytes};
  };
  constexpr int64_t kIndexBytes = sizeof(int32_t);
  const Graph& graph = program_->graph();
  keys_ = next(sizes_.utterances() * int64_t{sizeof(RandomKey)});
  for (int id = 0; id < static_cast<int>(graph.axes().size()); ++id) {
    const bool is_used = program_->uses({id}), is_indexed = is_used && graph.axes()[id].indexed;
    axis_offsets_.push_back(next(is_used ? std::ssize(sizes_.offsets({id})) * kIndexBytes : 0));
    axis_owners_.push_back(next(is_indexed ? sizes_.total({id}) * kIndexBytes : 0));
  }
  for (size_t index = 0; index < buffers_.size(); ++index) {
    const Buffer& buffer = program_->buffers()[index];
    if (buffer.is_input) buffers_[index] = next(graph.tensors()[buffer.tensor].shape.bytes(sizes_));
  }
}

void Layout::place_buffers() {
  const Graph& graph = program_->graph();
  Placer placer(input_bytes_);
  const auto padded = [&](int64_t bytes) {
    return round_up(bytes + guard_bytes_, Carver::kAlignment);
  };
  const auto place = [&](int64_t bytes) {
    return bytes > 0 ? Extent{placer.place(padded(bytes)), bytes} : Extent{};
  };
  const auto release = [&](Extent extent) {
    if (extent.bytes > 0) placer.release({extent.offset, padded(extent.bytes)});
  };
  for (size_t index = 0; index < workspaces_.size(); ++index) {
    const Instruction& instruction = program_->instructions()[index];
    for (const int buffer : instruction.born) {
      buffers_[buffer] =
          place(graph.tensors()[program_->buffers()[buffer].tensor].shape.bytes(sizes_));
    }
    if (instruction.kind != Instruction::Kind::kMoveGradient) {
      Carver workspace;
      if (instruction.kind == Instruction::Kind::kBackward)
        graph.nodes()[instruction.node].take_unwanted_gradients(workspace, sizes_.type());
      graph.nodes()[instruction.node].op->measure_workspace(
          workspace, sizes_,
          instruction.kind == Instruction::Kind::kForward ? Pass::kForward : Pass::kBackward);
      workspaces_[index] = place(workspace.used());
      release(workspaces_[index]);
    }
    for (const int buffer : instruction.dying) release(buffers_[buffer]);
  }
  bytes_ = placer.end();
}

int64_t Layout::largest_workspace() const {
  int64_t largest = 0;
  for (const Extent& workspace : workspaces_) largest = std::max(largest, workspace.bytes);
  return largest;
}

}  // namespace headroom::graph
