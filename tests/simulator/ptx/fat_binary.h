#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace headroom::sim::ptx {

// What ptxas has given each thread of a kernel. Spilled registers are on the stack.
struct Resources {
  int registers = 0, stack_bytes = 0;
};

// The code that nvcc embeds for one source file: machine code and PTX, for several architectures.
class FatBinary {
 public:
  // As __cudaRegisterFatBinary gets it.
  explicit FatBinary(const void* wrapper);

  // Whether a real card could run it.
  bool has_code_for(int capability) const;
  // That of the oldest architecture.
  std::string ptx() const;
  // In the machine code for sm_90.
  Resources resources_of(std::string_view kernel) const;

 private:
  struct Image {
    bool is_ptx;
    int architecture;
    uint64_t flags;
    std::span<const char> payload;
    size_t unpacked_bytes;
  };

  static std::string unpack(const Image& image);

  std::vector<Image> images_;
};

}  // namespace headroom::sim::ptx
