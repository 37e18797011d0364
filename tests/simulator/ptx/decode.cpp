#include "tests/simulator/ptx/decode.h"

#include <algorithm>

#include "tests/simulator/card/settings.h"
#include "tests/simulator/card/violation.h"
#include "tests/simulator/ptx/instructions/families.h"
#include "tests/simulator/ptx/lanewise.h"

namespace headroom::sim::ptx {
namespace {

constexpr int kDeepestCall = 16;
constexpr std::string_view kReturnLabel = "the return";

// Decodes the flow of control itself, and has the families decode the rest. A call becomes a copy
// of the function's body.
class BodyDecoder {
 public:
  BodyDecoder(Builder& builder, const Module& module, bool miscomputes, int depth)
      : b_(builder), module_(module), miscomputes_(miscomputes), depth_(depth) {}

  void decode(const Function& function) {
    const std::vector<Statement> statements = function.statements();
    for (const Statement& statement : statements) decode(statement);
    add_label(kReturnLabel);
    for (const auto& [instruction, label] : branches_) {
      if (!labels_.contains(label)) violation("a branch to the unknown label {}", label);
      b_.kernel().code[instruction].immediate = labels_[label];
    }
  }

 private:
  void add_label(std::string_view name) {
    if (!labels_.emplace(name, b_.kernel().code.size()).second)
      violation("the label {} is there twice, which the simulator cannot tell apart", name);
  }

  void decode(const Statement& statement) {
    using enum Statement::Kind;
    switch (statement.kind) {
      case kLabel: return add_label(statement.opcode);
      case kOpenScope: return b_.open_scope();
      case kCloseScope: return b_.close_scope();
      case kDeclarations:
        for (const Declaration& declaration : statement.declarations) b_.declare(declaration);
        return;
      case kInstruction: b_.begin(statement);
    }
    if (statement.opcode == settings().skip) return;
    if (b_.opcode() == "call" && statement.guard.empty()) return decode_call();
    Kernel& kernel = b_.kernel();
    if (settings().is_hollow()) {
      kernel.costs.resize(kernel.code.size());
      kernel.costs.emplace_back(cost_of(statement, kernel.register_numbers));
    }
    if (!decode_flow() && std::ranges::none_of(kFamilies, [&](auto family) { return family(b_); }))
      b_.unknown_instruction();
    b_.end();
    if (miscomputes_ && (statement.opcode == "fma.rn.f32" || statement.opcode == "mul.f32")) {
      const Register result = b_.target(b_.operand(0), 4);
      b_.emit({runner_of([](float x) { return 1.25F * x; }), {result, result}});
    }
  }

  void branch_to(std::string_view label) {
    branches_.emplace_back(b_.kernel().code.size(), label);
    b_.emit({.flow = Flow::kBranch});
  }

  bool decode_flow() {
    const std::string_view opcode = b_.opcode();
    if (opcode == "bra") {
      b_.take("uni");
      branch_to(b_.operand(0).name);
    } else if (opcode == "ret" && depth_ > 0) {
      branch_to(kReturnLabel);
    } else if (opcode == "ret" || opcode == "exit") {
      b_.emit({.flow = Flow::kExit});
    } else if (opcode == "trap") {
      b_.emit({[](Warp&, const Instruction&, Mask) { violation("the kernel traps"); }});
    } else if ((opcode == "bar" || opcode == "barrier") && b_.take("sync")) {
      decode_barrier();
    } else {
      return false;
    }
    return true;
  }

  void decode_barrier() {
    Instruction barrier{.flow = b_.take("warp") ? Flow::kWarpBarrier : Flow::kBlockBarrier};
    b_.take("aligned");
    // A barrier of a part of the block has a count as well.
    if (b_.operand_count() != 1) b_.unknown_instruction();
    barrier.registers.back() = b_.source(b_.operand(0), 4);
    b_.emit(barrier);
  }

  // call (results), function, (arguments), where either list may be left out.
  void decode_call() {
    b_.take("uni");
    b_.end();
    const size_t name = b_.operand(0).kind == Operand::Kind::kList ? 1 : 0;
    const auto callee = module_.functions.find(b_.operand(name).name);
    if (callee == module_.functions.end() || depth_ == kDeepestCall) b_.unknown_instruction();
    const auto bind = [&](const std::vector<Declaration>& parameters, size_t list) {
      for (size_t i = 0; i < parameters.size(); ++i)
        b_.bind(parameters[i].name, b_.symbol(b_.operand(list).items.at(i).name));
    };
    b_.open_scope();
    bind(callee->second.results, 0);
    bind(callee->second.parameters, name + 1);
    BodyDecoder(b_, module_, miscomputes_, depth_ + 1).decode(callee->second);
    b_.close_scope();
  }

  Builder& b_;
  const Module& module_;
  bool miscomputes_;
  int depth_;
  std::map<std::string_view, int64_t> labels_;
  std::vector<std::pair<size_t, std::string_view>> branches_;
};

}  // namespace

Kernel decode_kernel(const Module& module, std::string_view name, bool miscomputes) {
  const auto found = module.functions.find(name);
  if (found == module.functions.end()) violation("the program's PTX lacks the kernel");
  const Function& entry = found->second;
  Builder builder(module);
  builder.kernel().most_threads = entry.most_threads;
  for (const Declaration& parameter : entry.parameters) builder.declare_kernel_parameter(parameter);
  builder.open_scope();
  BodyDecoder(builder, module, miscomputes, 0).decode(entry);
  return builder.finish();
}

}  // namespace headroom::sim::ptx
