#include "formats/pickle.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "base/error.h"
#include "formats/pickle_opcodes.h"
#include "io/cursor.h"

namespace headroom::formats {

using Value = Pickle::Value;
using Kind = Value::Kind;

// Python's stack machine, without its imports and calls.
class Pickle::Machine {
 public:
  Machine(const io::ByteRange& bytes, int64_t start, std::deque<Value>& values)
      : cursor_(bytes), start_(start), values_(values) {
    cursor_.seek(start, SEEK_SET);
  }

  const Value* run() {
    if (Opcode{number<uint8_t>()} != Opcode::kProtocol || number<uint8_t>() > 5)
      refuse_broken("it is no pickle of protocol 2 to 5");
    for (int64_t count = 0; count < kMaxPickleInstructions; ++count) {
      const auto opcode = Opcode{number<uint8_t>()};
      if (opcode == Opcode::kStop) return pop();
      step(opcode);
    }
    refuse_large(fmt::format("{} instructions", kMaxPickleInstructions));
  }

  int64_t position() const { return cursor_.position(); }

 private:
  using Values = std::vector<const Value*>;

  void step(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
      case kFrame: number<uint64_t>(); break;
      case kMark: marks_.push_back(stack_.size()); break;
      case kPop: pop(); break;
      case kPopToMark: pop_to_mark(); break;

      case kRemember1: remember(number<uint8_t>()); break;
      case kRemember4: remember(number<uint32_t>()); break;
      case kRememberNext: remember(memo_.size()); break;
      case kRecall1: recall(number<uint8_t>()); break;
      case kRecall4: recall(number<uint32_t>()); break;

      case kNone: push({}); break;
      case kTrue:
      case kFalse: push({Kind::kBool, opcode == kTrue ? 1 : 0}); break;
      case kUnsigned1: push({Kind::kInteger, number<uint8_t>()}); break;
      case kUnsigned2: push({Kind::kInteger, number<uint16_t>()}); break;
      case kSigned4: push({Kind::kInteger, number<int32_t>()}); break;
      case kLong1: push_long(bytes(number<uint8_t>())); break;
      case kLong4: push_long(bytes(number<uint32_t>())); break;
      case kFloat:
        push({Kind::kFloat, 0, std::bit_cast<double>(__builtin_bswap64(number<uint64_t>()))});
        break;
      case kText1:
      case kOldText1:
      case kBytes1: push_text(Kind::kText, bytes(number<uint8_t>())); break;
      case kText4:
      case kOldText4:
      case kBytes4: push_text(Kind::kText, bytes(number<uint32_t>())); break;
      case kText8:
      case kBytes8:
      case kByteArray8: push_text(Kind::kText, bytes(number<uint64_t>())); break;

      case kEmptyTuple:
      case kEmptyList:
      case kEmptySet: push_list({}); break;
      case kTupleOfOne: push_list(pop(1)); break;
      case kTupleOfTwo: push_list(pop(2)); break;
      case kTupleOfThree: push_list(pop(3)); break;
      case kTuple:
      case kFrozenSet: push_list(pop_to_mark()); break;
      case kAppend: append(pop(1)); break;
      case kAppendMany:
      case kAddMany: append(pop_to_mark()); break;
      case kEmptyDictionary: push({Kind::kDictionary}); break;
      case kSetItem: set_items(pop(2)); break;
      case kSetItems: set_items(pop_to_mark()); break;

      case kName: {
        const std::string module = line();
        push_text(Kind::kName, module + "." + line());
        break;
      }
      case kNameFromStack: {
        const Values parts = pop(2);
        push_text(Kind::kName, fmt::format("{:.200}.{:.200}", parts[0]->text, parts[1]->text));
        break;
      }
      case kNewWithKeywords: pop(); [[fallthrough]];
      case kCall:
      case kNew: {
        const Values call = pop(2);
        push_object(call[0]->kind == Kind::kName ? call[0]->text : "", *call[1]);
        break;
      }
      case kSetState: {
        const Value* state = pop();
        top().state = state;
        break;
      }
      case kPersistentId: push_object(kPersistent, *pop()); break;
      default: refuse_broken(fmt::format("it has the instruction {:#04x}", uint8_t(opcode)));
    }
  }

  [[noreturn]] void refuse_broken(std::string_view cause) const {
    refuse("{}: cannot read this as PyTorch's file: {}, at byte {}. Copy or download it again.",
           cursor_.bytes().name(), cause, position());
  }
  [[noreturn]] void refuse_large(std::string_view limit) const {
    refuse("{}: a checkpoint's pickle may have {}. Save the model's state dictionary alone.",
           cursor_.bytes().name(), limit);
  }

  void require_bytes(uint64_t count) const {
    if (count > static_cast<uint64_t>(cursor_.bytes().size() - position()))
      refuse_broken("it is truncated");
    if (position() - start_ + static_cast<int64_t>(count) > kMaxPickleBytes)
      refuse_large(format_bytes(kMaxPickleBytes));
  }
  std::string bytes(uint64_t count) {
    require_bytes(count);
    std::string text(count, '\0');
    if (cursor_.read(text.data(), std::ssize(text)) != std::ssize(text))
      refuse_broken("it is truncated");
    return text;
  }
  template <class Number>
  Number number() {
    return io::number_at<Number>(bytes(sizeof(Number)), 0);
  }
  std::string line() {
    constexpr size_t kLongestName = 200;
    std::string text;
    for (char next = number<char>(); next != '\n'; next = number<char>()) {
      text += next;
      if (text.size() > kLongestName) refuse_broken("a name does not end");
    }
    return text;
  }

  void push(Value value) { stack_.push_back(&values_.emplace_back(std::move(value))); }
  void push_text(Kind kind, std::string text) { push({.kind = kind, .text = std::move(text)}); }
  void push_list(Values items) { push({.kind = Kind::kList, .items = std::move(items)}); }
  void push_long(std::string digits) {
    if (digits.size() > sizeof(int64_t)) return push_text(Kind::kText, std::move(digits));
    const bool negative = !digits.empty() && (digits.back() & 0x80) != 0;
    digits.resize(sizeof(int64_t), negative ? '\xff' : '\0');
    push({Kind::kInteger, io::number_at<int64_t>(digits, 0)});
  }
  void push_object(std::string_view name, const Value& arguments) {
    // Long argument lists are dropped, because a file could exhaust memory by having one copied
    // again and again.
    constexpr size_t kMostArguments = 16;
    Value object{.kind = name == "collections.OrderedDict" ? Kind::kDictionary : Kind::kObject,
                 .text = std::string(name)};
    if (arguments.items.size() <= kMostArguments) object.items = arguments.items;
    push(std::move(object));
  }

  void require_values(size_t count) const {
    if (stack_.size() < count + (marks_.empty() ? 0 : marks_.back()))
      refuse_broken("an instruction lacks its operand");
  }
  Value& top() {
    require_values(1);
    return *stack_.back();
  }
  Values pop(size_t count) {
    require_values(count);
    Values taken(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return taken;
  }
  const Value* pop() { return pop(1).front(); }
  Values pop_to_mark() {
    if (marks_.empty()) refuse_broken("a list ends that has not begun");
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop(count);
  }

  void append(const Values& items) {
    Values& list = top().items;
    list.insert(list.end(), items.begin(), items.end());
  }
  void set_items(const Values& items) {
    if (items.size() % 2 != 0) refuse_broken("a key has no value");
    for (size_t i = 0; i < items.size(); i += 2) top().entries.emplace_back(items[i], items[i + 1]);
  }
  void remember(uint64_t index) { memo_[index] = &top(); }
  void recall(uint64_t index) {
    const auto found = memo_.find(index);
    if (found == memo_.end()) refuse_broken("it refers to a value that it does not have");
    stack_.push_back(found->second);
  }

  io::Cursor cursor_;
  int64_t start_;
  std::deque<Value>& values_;
  std::vector<Value*> stack_;
  std::vector<size_t> marks_;
  std::unordered_map<uint64_t, Value*> memo_;
};

const Value* Value::find(std::string_view key) const {
  const auto found = std::find_if(entries.rbegin(), entries.rend(), [&](const auto& entry) {
    return entry.first->kind == Kind::kText && entry.first->text == key;
  });
  return found == entries.rend() ? nullptr : found->second;
}

Pickle::Pickle(const io::ByteRange& bytes, int64_t start) {
  Machine machine(bytes, start, values_);
  root_ = machine.run();
  end_ = machine.position();
}

}  // namespace headroom::formats
