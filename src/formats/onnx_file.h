#pragma once

#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "formats/safetensors.h"

namespace headroom::formats {

// A model in operator set 17.
struct OnnxModel {
  enum class Type { kFloat = 1, kInt32 = 6, kInt64 = 7, kDouble = 11 };

  using Attribute = std::variant<int64_t, float, Dimensions>;
  struct Node {
    std::string op;
    std::vector<std::string> inputs, outputs;
    std::map<std::string, Attribute> attributes;
  };
  // Its bytes are made only when they are written, so that one tensor is in memory at a time.
  struct Constant {
    std::string name;
    Type type;
    Dimensions shape;
    std::function<std::string()> bytes;
  };
  // An input or an output. A dimension with a name is free.
  using Dimension = std::variant<int64_t, std::string>;
  struct Port {
    std::string name;
    Type type;
    std::vector<Dimension> shape;
  };

  std::vector<Node> nodes;
  std::vector<Constant> constants;
  std::vector<Port> inputs, outputs;
  std::map<std::string, std::string> metadata;
};

// A protobuf message must be under 2 GiB.
inline constexpr int64_t kMostOnnxBytes = 2'000'000'000;

// If the constants take more than `most_bytes`, the large ones go into a second file, whose name is
// the first's with ".data" after it.
void write_onnx(const OnnxModel& model, const fs::path& path, int64_t most_bytes = kMostOnnxBytes);

}  // namespace headroom::formats
