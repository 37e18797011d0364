#include "graph/runtime/inspection.h"

#include <numeric>

#include "kernels/nn/copy.h"

namespace headroom::graph {
namespace {

bool has_non_finite(Device& device, DType type, Pointer values, int64_t count,
                    bool allow_infinity) {
  const Pointer scratch = device.queue().scratch;
  const kernels::FindNonFinite search{values, count, allow_infinity, scratch.as<int32_t>()};
  device.run(type, search);
  std::vector<int32_t> flags(search.teams());
  device.download(flags.data(), scratch, search.teams() * int64_t{sizeof(int32_t)});
  return std::reduce(flags.begin(), flags.end()) > 0;
}

std::vector<int> everyone(const Sizes& sizes) {
  std::vector<int> utterances(sizes.utterances() / sizes.views());
  std::iota(utterances.begin(), utterances.end(), 0);
  return utterances;
}

std::vector<int> affected_utterances(const Execution& execution, int buffer) {
  const Sizes& sizes = execution.layout().sizes();
  const Shape& shape = execution.shape(buffer);
  const DType type = shape.type(sizes);
  const int64_t width = int64_t{shape.width} * shape.fold;
  const auto rows_are_bad = [&](int64_t first, int64_t count) {
    return has_non_finite(execution.device(), type,
                          execution.address(buffer).plus(first * width, type), count * width,
                          shape.axis == Graph::utterances());
  };
  if (!rows_are_bad(0, sizes.total(shape.axis))) return {};
  std::vector<int> utterances = everyone(sizes);
  const AxisInfo& axis = execution.layout().program().graph().axes()[shape.axis.id];
  if (axis.parts == AxisInfo::Parts::kUtterances) {
    std::erase_if(utterances, [&](int i) {
      const std::span<const int64_t> views = sizes.offsets(shape.axis).subspan(i * sizes.views());
      return !rows_are_bad(views[0], views[sizes.views()] - views[0]);
    });
  }
  return utterances;
}

}  // namespace

std::optional<NonFinite> find_non_finite(const Execution& execution, int instruction) {
  const Program& program = execution.layout().program();
  const Instruction& step = program.instructions()[instruction];
  if (step.node < 0) return std::nullopt;
  const Node& node = program.graph().nodes()[step.node];
  for (const Binding& binding : step.bindings) {
    if (binding.access == Binding::Access::kRead) continue;
    const bool is_result = binding.tensor == node.outputs.front() ||
                           (node.has_second_result && binding.tensor == node.outputs[1]);
    if (!binding.is_gradient && !is_result) continue;
    std::vector<int> utterances = affected_utterances(execution, binding.buffer);
    if (!utterances.empty()) return NonFinite{program.describe(instruction), std::move(utterances)};
  }
  if (step.kind != Instruction::Kind::kBackward) return std::nullopt;
  execution.device().finish_sums();
  const ModelState& state = execution.state();
  for (const Parameter& parameter : node.parameters) {
    if (!parameter.frozen() &&
        has_non_finite(execution.device(), wide(state.type()),
                       state.gradients_in_use(parameter.offset), parameter.size, false)) {
      return NonFinite{program.describe(instruction), everyone(execution.layout().sizes())};
    }
  }
  return std::nullopt;
}

uint32_t sum_of_words(Device& device, std::span<const Bytes> parts) {
  constexpr int64_t kSumsBytes = kernels::SumWords::kTeams * sizeof(uint32_t);
  const Pointer scratch = device.queue().scratch;
  device.zero(scratch, kSumsBytes);
  for (const auto& [first, count] : parts) {
    device.run(DType::kF32,
               kernels::SumWords{first.as<uint32_t>(), count / int64_t{sizeof(uint32_t)},
                                 scratch.as<uint32_t>()});
  }
  std::vector<uint32_t> sums(kernels::SumWords::kTeams);
  device.download(sums.data(), scratch, kSumsBytes);
  return std::reduce(sums.begin(), sums.end());
}

std::string describe(const NonFinite& found, DType type) {
  return "a value that is not finite first appeared in " + found.op +
         (type == DType::kF16
              ? ". fp16 ends at 65504: set precision=bf16, or fp32 on a card without it"
              : "");
}

}  // namespace headroom::graph
