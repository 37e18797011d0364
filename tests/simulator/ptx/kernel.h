#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "tests/simulator/card/memory.h"
#include "tests/simulator/ptx/cost.h"

// A kernel in the form that the interpreter runs. An instruction works on all lanes of a warp at
// once, as a loop that the host vectorises.
namespace headroom::sim::ptx {

inline constexpr int kLanes = 32;

using Mask = uint32_t;  // A bit for each lane.
inline constexpr Mask kAllLanes = ~Mask{0};

template <class T>
struct alignas(64) Lanes : std::array<T, kLanes> {};

// Where a register lies among a warp's. A predicate is a Mask; any other is Lanes of 32 or of 64
// bits. Constants and special registers have one too, so that all operands are alike.
using Register = uint32_t;
inline constexpr Register kAlwaysTrue = 0;

// Each state space but the global one has a window among generic addresses, where no host address
// can be.
inline constexpr Address kWindowBytes = Address{1} << 32;
enum class Space : Address {
  kGlobal = 0,
  kShared = Address{1} << 60,
  kLocal = kShared + kWindowBytes,
  kParameters = kLocal + kWindowBytes,
  kConstants = kParameters + kWindowBytes,
};

enum class Flow : uint8_t {
  kNext,
  kBranch,        // To the instruction numbered `immediate`.
  kExit,          //
  kTogether,      // It waits for the lanes in the last of `registers`.
  kWarpBarrier,   // Likewise, and then orders their accesses to memory.
  kBlockBarrier,  //
};

class Warp;

struct Instruction {
  using Run = void (*)(Warp&, const Instruction&, Mask lanes);

  Run run = nullptr;
  std::array<Register, 6> registers{};  // Results first.
  int64_t immediate = 0;
  Register guard = kAlwaysTrue;
  Mask guard_flip = 0;
  Flow flow = Flow::kNext;
};

enum class Special { kThread, kBlock, kBlockSize, kGridSize, kLane };

struct Kernel {
  struct Parameter {
    int64_t offset, bytes;
  };
  struct SpecialRegister {
    Special kind;
    int axis;
    Register place;
  };
  struct Constant {
    Register place;
    int bytes;  // 0 for a predicate.
    uint64_t bits;
  };

  std::vector<Instruction> code;
  std::vector<std::string_view> sources;  // Of each instruction, for messages.
  std::vector<Register> long_lists;       // Of instructions with more registers than fit in them.

  // Only on a hollow card. A statement's cost is with its first instruction.
  std::vector<std::optional<Cost>> costs;
  std::map<std::string_view, int> register_numbers;
  std::vector<Parameter> parameters;
  std::vector<SpecialRegister> specials;
  std::vector<Constant> constants;
  std::vector<std::byte> constant_memory;

  int64_t register_bytes = 0, parameter_bytes = 0, local_bytes = 0;
  int64_t shared_bytes = 0;  // Without the launch's own, which follow.
  int64_t most_threads = 0;
};

}  // namespace headroom::sim::ptx
