#include "tests/simulator/ptx/fat_binary.h"

#include <fatbinary_section.h>
#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>

#include <elf.h>
#include "tests/simulator/card/violation.h"

namespace headroom::sim::ptx {
namespace {

// NVIDIA does not publish these layouts. They are those that CUDA 12 and 13 write.
struct FileHeader {
  uint32_t magic;
  uint16_t version, header_bytes;
  uint64_t body_bytes;
};

struct ImageHeader {
  uint16_t kind, version;
  uint32_t header_bytes;
  uint64_t padded_bytes;
  uint32_t packed_bytes, options_offset;
  uint16_t minor, major;
  uint32_t architecture, name_offset, name_bytes;
  uint64_t flags, reserved, unpacked_bytes;
};

struct InfoRecord {
  static constexpr uint8_t kHasBody = 4, kStackBytes = 0x11, kRegisters = 0x2F;

  uint8_t format, attribute;
  uint16_t body_bytes;
  uint32_t symbol;
  int32_t value;
};

constexpr uint32_t kFatMagic = 0xBA55ED50;
constexpr uint16_t kPtxKind = 1;
constexpr uint64_t kLz4Flag = 0x2000, kZstdFlag = 0x8000;

template <class Header>
Header header_at(const char* address) {
  Header header{};
  std::memcpy(&header, address, sizeof header);
  return header;
}

}  // namespace

FatBinary::FatBinary(const void* wrapper) {
  const auto* at =
      reinterpret_cast<const char*>(static_cast<const __fatBinC_Wrapper_t*>(wrapper)->data);
  const auto file = header_at<FileHeader>(at);
  if (file.magic != kFatMagic) violation("this nvcc embeds its code in an unknown format");
  at += file.header_bytes;
  for (const char* const end = at + file.body_bytes; at < end;) {
    const auto image = header_at<ImageHeader>(at);
    at += image.header_bytes;
    images_.push_back({image.kind == kPtxKind,
                       static_cast<int>(image.architecture),
                       image.flags,
                       {at, image.packed_bytes > 0 ? image.packed_bytes : image.padded_bytes},
                       image.unpacked_bytes});
    at += image.padded_bytes;
  }
}

// CUDA programming guide, "Binary Compatibility" and "PTX Compatibility".
bool FatBinary::has_code_for(int capability) const {
  return std::ranges::any_of(images_, [&](const Image& image) {
    return image.architecture <= capability &&
           (image.is_ptx || image.architecture / 10 == capability / 10);
  });
}

std::string FatBinary::ptx() const {
  const Image& image = *std::ranges::min_element(
      images_, {}, [](const Image& each) { return std::pair(!each.is_ptx, each.architecture); });
  if (!image.is_ptx)
    violation("the program has no PTX. Build it with -DCMAKE_CUDA_ARCHITECTURES=90");
  std::string text = unpack(image);
  text.resize(std::strlen(text.c_str()));
  return text;
}

std::string FatBinary::unpack(const Image& image) {
  const auto& packed = image.payload;
  std::string text(image.unpacked_bytes, '\0');
  size_t bytes = 0;
  if ((image.flags & kZstdFlag) != 0) {
    bytes = ZSTD_decompress(text.data(), text.size(), packed.data(), packed.size());
  } else if ((image.flags & kLz4Flag) != 0) {
    bytes = LZ4_decompress_safe(packed.data(), text.data(), static_cast<int>(packed.size()),
                                static_cast<int>(text.size()));
  } else {
    bytes = text.assign(packed.begin(), packed.end()).size();
  }
  if (bytes != text.size()) violation("the program's code cannot be unpacked");
  return text;
}

// The machine code is an ELF file. Its section .nv.info has a record for each figure of each
// kernel.
Resources FatBinary::resources_of(std::string_view kernel) const {
  const auto image = std::ranges::find_if(
      images_, [](const Image& each) { return !each.is_ptx && each.architecture == 90; });
  if (image == images_.end())
    violation("a profile needs machine code. Build with -DCMAKE_CUDA_ARCHITECTURES=90");
  const std::string elf = unpack(*image);
  const auto file = header_at<Elf64_Ehdr>(elf.data());
  const auto section_at = [&](size_t index) {
    return header_at<Elf64_Shdr>(&elf[file.e_shoff + index * sizeof(Elf64_Shdr)]);
  };
  const auto section = [&](std::string_view name) {
    for (size_t index = 0; index < file.e_shnum; ++index) {
      if (name == &elf[section_at(file.e_shstrndx).sh_offset + section_at(index).sh_name])
        return section_at(index);
    }
    violation("the machine code has no section {}", name);
  };
  const Elf64_Shdr info = section(".nv.info"), symbols = section(".symtab"),
                   names = section(".strtab");

  Resources resources;
  for (size_t at = info.sh_offset; at < info.sh_offset + info.sh_size;) {
    const auto record = header_at<InfoRecord>(&elf[at]);
    at += offsetof(InfoRecord, symbol) +
          (record.format == InfoRecord::kHasBody ? record.body_bytes : 0);
    if (record.attribute != InfoRecord::kRegisters && record.attribute != InfoRecord::kStackBytes)
      continue;
    const auto symbol =
        header_at<Elf64_Sym>(&elf[symbols.sh_offset + record.symbol * sizeof(Elf64_Sym)]);
    if (kernel == &elf[names.sh_offset + symbol.st_name])
      (record.attribute == InfoRecord::kRegisters ? resources.registers : resources.stack_bytes) =
          record.value;
  }
  if (resources.registers == 0) violation("the machine code does not give the kernel's registers");
  return resources;
}

}  // namespace headroom::sim::ptx
