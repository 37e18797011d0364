#include "train/step/drills.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <optional>

#include "base/log.h"
#include "io/names.h"

namespace headroom::train {
namespace {

using graph::Binding;

// The result or gradient that an instruction writes, if it has rows for each utterance.
const Binding* poisonable(const graph::Execution& execution, int instruction) {
  const graph::Program& program = execution.layout().program();
  const graph::Instruction& step = program.instructions()[instruction];
  for (const Binding& binding : step.bindings) {
    if (binding.access == Binding::Access::kRead || step.node < 0) continue;
    const graph::AxisInfo& axis = program.graph().axes()[execution.shape(binding.buffer).axis.id];
    return axis.parts == graph::AxisInfo::Parts::kUtterances ? &binding : nullptr;
  }
  return nullptr;
}

void fail_to_allocate(Device& device, const std::string& when = "") {
  try {
    device.allocate(int64_t{1} << 58);  // More than any address space.
  } catch (const OutOfMemory&) {
    throw OutOfMemory("as a drill, drill.oom made an allocation fail" + when, 0);
  }
}

}  // namespace

Drills::Drills(const DrillConfig& config, int rank, int ranks, bool shards_weights, fs::path folder)
    : folder_(std::move(folder)) {
  const auto add = [&](Fault fault, const char* kind, const std::vector<std::string>& list) {
    for (auto text = list.begin(); text != list.end(); ++text) {
      const DrillMoment moment = parse_moment(*text).value_or(DrillMoment{});
      const std::string marker =
          fmt::format("{}-{}-{}", kind, *text, std::count(list.begin(), text, *text));
      if (io::exists(folder_ / marker)) continue;
      if (moment.rank >= ranks) {
        refuse("drill.{}={} names a rank that this run of {} lacks. Ranks count from 0.", kind,
               *text, ranks);
      }
      if (moment.is_collective && !shards_weights)
        refuse(
            "drill.{}={} needs sharded weights. Set memory.sharding=weights, on two or more ranks.",
            kind, *text);
      if (moment.rank == rank)
        waiting_.push_back({fault, moment.step, moment.instruction, marker, moment.is_collective});
    }
  };
  add(Fault::kOom, "oom", config.oom);
  add(Fault::kNan, "nan", config.nan);
  add(Fault::kHang, "hang", config.hang);
  add(Fault::kKill, "kill", config.kill);
  add(Fault::kCorrupt, "corrupt", config.corrupt);
  if (ranks == 1 && !config.corrupt.empty())
    refuse("drill.corrupt needs a second rank to compare with. Start two or more.");
}

Drills::Drill Drills::fire(std::vector<Drill>::iterator due) {
  Drill drill = std::move(*due);
  waiting_.erase(due);
  if (!folder_.empty()) {
    make_folder(folder_);
    write_file(folder_ / drill.marker, "");
  }
  constexpr std::array kNames = {"a failed allocation", "a NaN", "a hang", "a kill",
                                 "a flipped bit"};
  log::warn("step {}: rehearsing {}", drill.step, kNames.at(static_cast<size_t>(drill.fault)));
  return drill;
}

void Drills::before(int64_t step, Device& device, Pointer weight) {
  const auto due = std::ranges::find_if(waiting_, [&](const Drill& drill) {
    return drill.step == step && drill.fault == Fault::kCorrupt;
  });
  if (due == waiting_.end() || !weight) return;
  fire(due);
  uint32_t bits = 0;
  device.download(&bits, weight, sizeof bits);
  bits ^= 1U << 20;  // It changes the weight by about a tenth, which no loss would show.
  device.upload(weight, &bits, sizeof bits);
}

void Drills::before_collective(int64_t step, Device& device, int collective, bool is_last) {
  const auto due = std::ranges::find_if(waiting_, [&](const Drill& drill) {
    return drill.step == step && drill.is_collective &&
           (is_last || collective >= drill.instruction);
  });
  if (due == waiting_.end()) return;
  fire(due);
  fail_to_allocate(device, is_last ? " before the last collective"
                                   : fmt::format(" before collective {}", collective));
}

void Drills::after(int64_t step, const graph::Execution& execution, int instruction,
                   const nn::MicroBatch& batch) {
  const graph::Program& program = execution.layout().program();
  const int count = static_cast<int>(program.instructions().size());
  const auto due = std::find_if(waiting_.begin(), waiting_.end(), [&](const Drill& drill) {
    const int from =
        drill.instruction < 0 ? (program.backward_start() + count) / 2 : drill.instruction;
    return drill.step == step && drill.fault != Fault::kCorrupt && !drill.is_collective &&
           instruction >= std::min(from, count - 1) &&
           (drill.fault != Fault::kNan || poisonable(execution, instruction) != nullptr);
  });
  if (due == waiting_.end()) return;
  const Drill drill = fire(due);
  if (drill.fault == Fault::kOom) fail_to_allocate(execution.device());
  if (drill.fault == Fault::kKill) std::raise(SIGKILL);
  while (drill.fault == Fault::kHang) pause();
  const graph::Instruction& target = program.instructions()[instruction];
  poison_ = {step, batch.utterances.front(), target.node, target.kind};
}

void Drills::keep_poisoned(int64_t step, const graph::Execution& execution, int instruction,
                           const nn::MicroBatch& batch) const {
  const graph::Instruction& now = execution.layout().program().instructions()[instruction];
  if (step != poison_.step || now.node != poison_.node || now.kind != poison_.kind) return;
  const auto victim =
      std::find(batch.utterances.begin(), batch.utterances.end(), poison_.utterance);
  if (victim == batch.utterances.end()) return;
  const int buffer = poisonable(execution, instruction)->buffer;
  const graph::Shape& shape = execution.shape(buffer);
  const graph::Sizes& sizes = execution.layout().sizes();
  const int64_t width = int64_t{shape.fold} * shape.width;
  const int64_t row =
      sizes.offsets(shape.axis)[(victim - batch.utterances.begin()) * sizes.views()];
  execution.device().write<float>(execution.address(buffer).plus(row * width, shape.type(sizes)),
                                  shape.type(sizes), std::vector<float>(width, NAN));
}

}  // namespace headroom::train
