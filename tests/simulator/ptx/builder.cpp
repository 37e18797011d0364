#include "tests/simulator/ptx/builder.h"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "base/portable.h"
#include "tests/simulator/card/violation.h"
#include "tests/simulator/ptx/lanewise.h"

namespace headroom::sim::ptx {
namespace {

// The offset of the shared memory that a launch adds, which is known only at the end.
constexpr int64_t kAfterStaticShared = -1;
constexpr int64_t kDynamicSharedAlignment = 128;

std::optional<Type> type_named(std::string_view name) {
  static const std::map<std::string_view, Type> types = {
      {"pred", {Type::kPredicate, 0}},    {"b8", {Type::kUnsigned, 1}},
      {"u8", {Type::kUnsigned, 1}},       {"s8", {Type::kSigned, 1}},
      {"b16", {Type::kUnsigned, 2}},      {"u16", {Type::kUnsigned, 2}},
      {"s16", {Type::kSigned, 2}},        {"b32", {Type::kUnsigned, 4}},
      {"u32", {Type::kUnsigned, 4}},      {"s32", {Type::kSigned, 4}},
      {"b64", {Type::kUnsigned, 8}},      {"u64", {Type::kUnsigned, 8}},
      {"s64", {Type::kSigned, 8}},        {"f16", {Type::kFloat, 2}},
      {"f32", {Type::kFloat, 4}},         {"f64", {Type::kFloat, 8}},
      {"bf16", {Type::kBrainFloat, 2}},   {"tf32", {Type::kTensorFloat, 4}},
      {"f16x2", {Type::kFloat, 4, true}}, {"bf16x2", {Type::kBrainFloat, 4, true}}};
  const auto found = types.find(name);
  return found != types.end() ? std::optional(found->second) : std::nullopt;
}

int64_t append(int64_t& used, int64_t bytes, int64_t alignment) {
  const int64_t offset = round_up(used, alignment);
  used = offset + bytes;
  return offset;
}

Instruction::Run widening(bool is_signed) {
  return is_signed ? runner_of([](int32_t x) -> int64_t { return x; })
                   : runner_of([](uint32_t x) -> uint64_t { return x; });
}

}  // namespace

Builder::Builder(const Module& module) : module_(module), scopes_(1) {
  new_register(0);  // kAlwaysTrue
  carry_flag_ = new_register(0);
}

Register Builder::new_register(int bytes) {
  if (bytes == 0) return append(kernel_.register_bytes, sizeof(Mask), sizeof(Mask));
  return append(kernel_.register_bytes, kLanes * std::max(bytes, 4), alignof(Lanes<uint32_t>));
}

Register Builder::constant(uint64_t bits, int bytes) {
  const auto [entry, is_new] = constants_.try_emplace({bits, bytes});
  if (is_new) kernel_.constants.push_back({entry->second = new_register(bytes), bytes, bits});
  return entry->second;
}

void Builder::declare(const Declaration& declaration) {
  if (declaration.is_numbered) {
    scopes_.back().numbered[declaration.name] = declaration.element_bytes;
  } else if (declaration.space == "reg") {
    bind(declaration.name, {new_register(declaration.element_bytes), declaration.element_bytes});
  } else {
    bind(declaration.name, add_variable(declaration));
  }
}

void Builder::declare_kernel_parameter(const Declaration& declaration) {
  const int64_t offset =
      append(kernel_.parameter_bytes, declaration.bytes(), declaration.alignment);
  kernel_.parameters.push_back({offset, declaration.bytes()});
  bind(declaration.name, {.space = Space::kParameters, .offset = offset});
}

Symbol Builder::add_variable(const Declaration& variable) {
  const auto place_in = [&](int64_t& used) {
    return append(used, variable.bytes(), variable.alignment);
  };
  if (variable.space == "shared") {
    return {.space = Space::kShared,
            .offset = variable.count == 0 ? kAfterStaticShared : place_in(kernel_.shared_bytes)};
  }
  // The parameters of a call are each thread's own too.
  if (variable.space == "local" || variable.space == "param")
    return {.space = Space::kLocal, .offset = place_in(kernel_.local_bytes)};

  // The module's global variables are tables, such as the sine's, so they can be constants too.
  int64_t used = std::ssize(kernel_.constant_memory);
  const int64_t offset = place_in(used);
  kernel_.constant_memory.resize(used);
  for (size_t i = 0; i < variable.initial_values.size(); ++i) {
    std::memcpy(&kernel_.constant_memory.at(offset + i * variable.element_bytes),
                &variable.initial_values[i], variable.element_bytes);
  }
  if (variable.space == "const") return {.space = Space::kConstants, .offset = offset};
  return {.space = Space::kGlobal, .offset = static_cast<int64_t>(Space::kConstants) + offset};
}

std::optional<Symbol> Builder::add_special(std::string_view name) {
  static const std::map<std::string_view, Special> specials = {{"%tid", Special::kThread},
                                                               {"%ctaid", Special::kBlock},
                                                               {"%ntid", Special::kBlockSize},
                                                               {"%nctaid", Special::kGridSize},
                                                               {"%laneid", Special::kLane}};
  const auto found = specials.find(name.substr(0, name.find('.')));
  if (found == specials.end()) return std::nullopt;
  const Register place = new_register(4);
  kernel_.specials.push_back({found->second, std::max(name.back() - 'x', 0), place});
  return Symbol{place, 4};
}

// Numbered registers and the module's variables get their place when they are first used.
Symbol Builder::symbol(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  for (size_t depth = scopes_.size(); depth > 0; --depth) {
    Scope* const scope = &scopes_[depth - 1];
    if (const auto found = scope->symbols.find(name); found != scope->symbols.end())
      return found->second;
    if (const auto found = scope->numbered.find(stem); found != scope->numbered.end())
      return scope->symbols[name] = {new_register(found->second), found->second};
  }
  const auto variable = module_.variables.find(name);
  const std::optional<Symbol> added =
      variable != module_.variables.end() ? add_variable(variable->second) : add_special(name);
  if (!added) unknown_instruction();
  return scopes_.front().symbols[name] = *added;
}

void Builder::begin(const Statement& statement) {
  statement_ = &statement;
  modifiers_.clear();
  for (const auto part : std::views::split(statement.opcode, '.'))
    modifiers_.emplace_back(part.begin(), part.end());
  opcode_ = modifiers_.front();
  modifiers_.erase(modifiers_.begin());
}

void Builder::end() {
  if (!modifiers_.empty()) unknown_instruction();
  for (const Instruction& each : std::exchange(widenings_, {})) emit(each);
}

void Builder::unknown_instruction() const {
  violation("an unknown instruction: `{}`. Add it in tests/simulator/ptx/instructions",
            statement_->text);
}

bool Builder::take(std::string_view modifier) { return std::erase(modifiers_, modifier) > 0; }

std::optional<Type> Builder::next_type() const {
  for (const std::string_view modifier : modifiers_) {
    if (const std::optional<Type> type = type_named(modifier)) return type;
  }
  return std::nullopt;
}

Type Builder::take_type() {
  const std::optional<Type> type = next_type();
  if (!type) unknown_instruction();
  modifiers_.erase(std::ranges::find(modifiers_, type, type_named));
  return *type;
}

const Operand& Builder::operand(size_t index) const {
  if (index >= operand_count()) unknown_instruction();
  return statement_->operands[index];
}

Register Builder::source(const Operand& operand, int bytes) {
  if (operand.kind == Operand::Kind::kNumber) return constant(operand.number, bytes);
  if (operand.kind != Operand::Kind::kName) unknown_instruction();
  const Symbol named = symbol(operand.name);
  if (named.space && named.offset == kAfterStaticShared) {
    dynamic_shared_constants_.push_back(kernel_.constants.size());
    return kernel_.constants.emplace_back(Kernel::Constant{new_register(bytes), bytes}).place;
  }
  if (named.space) return constant(named.offset, bytes);
  if ((named.bytes == 0) != (bytes == 0) || named.bytes < bytes) unknown_instruction();
  if (named.bytes <= 4 || bytes == 8) return named.place;
  const Register low = new_register(4);
  emit({runner_of([](uint64_t x) { return static_cast<uint32_t>(x); }), {low, named.place}});
  return low;
}

Register Builder::target(const Operand& operand, int bytes, bool is_signed) {
  if (operand.kind != Operand::Kind::kName) unknown_instruction();
  if (operand.name == "_") return new_register(bytes);
  const Symbol named = symbol(operand.name);
  if (named.space || (named.bytes == 0) != (bytes == 0) || named.bytes < bytes)
    unknown_instruction();
  if (named.bytes <= 4 || bytes == 8) return named.place;
  const Register low = new_register(4);
  widenings_.push_back({widening(is_signed), {named.place, low}});
  return low;
}

std::pair<Register, int64_t> Builder::address(const Operand& operand, Space space) {
  if (operand.kind != Operand::Kind::kAddress) unknown_instruction();
  const auto displacement = [&](Space in) { return static_cast<int64_t>(in) + operand.number; };
  if (operand.name.empty()) return {constant(0, 8), displacement(space)};
  const Symbol base = symbol(operand.name);
  if (base.space) return {source({.name = operand.name}, 8), displacement(*base.space)};
  if (base.bytes == 8) return {base.place, displacement(space)};
  // The sum wraps at 32 bits, and nvcc relies on that.
  const Register wide = new_register(8);
  emit({runner_of([](uint32_t x, uint32_t y) -> uint64_t { return x + y; }),
        {wide, base.place, constant(operand.number, 4)}});
  return {wide, static_cast<int64_t>(space)};
}

void Builder::emit(Instruction instruction) {
  if (!statement_->guard.empty()) {
    instruction.guard = source({.name = statement_->guard}, 0);
    instruction.guard_flip = statement_->guard_is_negated ? kAllLanes : 0;
  }
  kernel_.code.push_back(instruction);
  kernel_.sources.push_back(statement_->text);
}

Kernel Builder::finish() {
  kernel_.code.push_back({.flow = Flow::kExit});
  kernel_.sources.emplace_back("the end");
  if (!kernel_.costs.empty()) kernel_.costs.resize(kernel_.code.size());
  if (!dynamic_shared_constants_.empty())
    kernel_.shared_bytes = round_up(kernel_.shared_bytes, kDynamicSharedAlignment);
  for (const size_t index : dynamic_shared_constants_)
    kernel_.constants[index].bits = kernel_.shared_bytes;
  kernel_.local_bytes = round_up<int64_t>(kernel_.local_bytes, 16);
  return std::move(kernel_);
}

}  // namespace headroom::sim::ptx
