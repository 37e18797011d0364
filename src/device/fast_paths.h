#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>

namespace headroom {

// Work that a GPU has a faster way to do than headroom's plain kernels and products.
enum class FastPath { kLstm, kConvolution, kAttention, kOverride };

inline constexpr std::array kFastPaths = {FastPath::kLstm, FastPath::kConvolution,
                                          FastPath::kAttention, FastPath::kOverride};

constexpr const char* name_of(FastPath path) {
  constexpr std::array kNames = {"cuDNN's LSTM", "cuDNN's convolution", "cuDNN's attention",
                                 "a hand-written kernel"};
  return kNames.at(static_cast<size_t>(path));
}

// The config key that allows the path.
constexpr const char* key_of(FastPath path) {
  return path == FastPath::kOverride ? "kernel_overrides" : "cudnn";
}

// The sizes by which a library picks its kernels for one of a model's ops.
struct FastPathSizes {
  FastPath path;
  int inputs, outputs;  // Channels.
  int groups = 1;       // Of a convolution, or attention's heads.
  int taps = 1, stride = 1;

  auto operator<=>(const FastPathSizes&) const = default;
};

struct FastPathUse {
  bool allowed = true;
  int64_t tries = 0;
  int64_t refusals = 0;  // Tries that it could not take, and left to its plain twin.
  bool warns = true;     // Of the next refusal.
};

// The overrides, by name.
struct OverrideChoices {
  std::set<std::string, std::less<>> declined;  // Tuning has found their twins to be faster.
  std::set<std::string_view> used;              // Since this was last cleared.
};

}  // namespace headroom
