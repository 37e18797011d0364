#include "tests/simulator/ptx/cost.h"

#include <algorithm>
#include <ranges>

namespace headroom::sim::ptx {
namespace {

using Kind = Cost::Kind;

struct Opcode {
  std::vector<std::string_view> parts;

  explicit Opcode(std::string_view text) {
    for (const auto part : std::views::split(text, '.'))
      parts.emplace_back(part.begin(), part.end());
  }
  bool is(std::string_view name) const { return parts.front() == name; }
  bool has(std::string_view modifier) const { return std::ranges::count(parts, modifier) > 0; }
  bool is_real() const { return parts.back().starts_with('f'); }
};

Cost special_function(float slots, float latency) {
  return {.slots = slots, .latency = latency, .is_special_function = true};
}

Cost cost_of_conversion(const Opcode& op) {
  const std::string_view to = op.parts[op.parts.size() - 2], from = op.parts.back();
  if (to == "bf16") return {.slots = 0.5};  // Two of them become one instruction.
  if (to.find("f16") != std::string_view::npos || from.ends_with("f16")) return {};
  if (to.starts_with('f') || from.starts_with('f')) return special_function(1, 5);
  return {.slots = from.starts_with('s') ? 1.0F : 0.0F, .latency = 0};
}

Cost cost_of_opcode(const Opcode& op, const Statement& statement) {
  if (op.is("ld")) return op.has("param") ? Cost{.slots = 0} : Cost{Kind::kLoad, 1, 30};
  if (op.is("st")) return {Kind::kStore};
  if (op.is("ldmatrix")) return {Kind::kLoad, 1, 30};
  if (op.is("cp")) return {op.has("global") ? Kind::kAsyncCopy : Kind::kWaitForCopies};
  if (op.is("mma"))
    return {.latency = 33, .tensor_flops = 2 * 16 * 8 * (op.has("m16n8k16") ? 16 : 8)};
  if (op.is("shfl")) return {Kind::kEndsBasicBlock, 1, 25};
  if (op.is("bra") || op.is("bar") || op.is("barrier")) return {Kind::kEndsBasicBlock};
  if (op.is("mov")) {
    const bool packs = std::ranges::any_of(statement.operands,
                                           [](const Operand& each) { return !each.items.empty(); });
    return {.slots = packs && op.has("b32") ? 0.5F : 0.0F, .latency = 0};
  }
  if (op.is("cvta") || (op.is("neg") && op.is_real())) return {.slots = 0, .latency = 0};
  if (op.is("cvt")) return cost_of_conversion(op);
  if (op.is("div") || op.is("rem")) {
    const float slots = op.has("approx") ? 2 : op.is_real() ? 9 : 20;
    return special_function(slots, 5 * slots + 15);
  }
  if (op.is("rcp")) return special_function(5, 40);
  if (op.is("sqrt") || op.is("rsqrt")) return special_function(7, 50);
  if (op.is("ex2") || op.is("lg2")) return special_function(op.has("ftz") ? 1 : 4, 30);
  if (op.has("f64") && !op.is("selp")) return {.latency = 10, .is_double = true};
  if (op.parts.back().ends_with("64")) return {.slots = op.is("mul") ? 3.0F : 2.0F};
  return {};
}

void add_registers(const Operand& operand, std::map<std::string_view, int>& names,
                   std::vector<int>& registers) {
  if (!operand.name.empty())
    registers.push_back(names.try_emplace(operand.name, names.size()).first->second);
  for (const Operand& item : operand.items) add_registers(item, names, registers);
}

}  // namespace

Cost cost_of(const Statement& statement, std::map<std::string_view, int>& names) {
  Cost cost = cost_of_opcode(Opcode(statement.opcode), statement);
  for (const Operand& operand : statement.operands) {
    const bool is_result =
        &operand == statement.operands.data() && operand.kind != Operand::Kind::kAddress;
    add_registers(operand, names, is_result ? cost.results : cost.sources);
  }
  add_registers({.name = statement.guard}, names, cost.sources);
  return cost;
}

}  // namespace headroom::sim::ptx
