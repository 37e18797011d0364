#pragma once

#include <map>
#include <string>

#include "formats/tensor_files.h"
#include "io/archive.h"
#include "io/archive_writer.h"

// Pickles of plain values.
namespace headroom::test::pickles {

inline std::string text(const std::string& value) {
  return 'U' + std::string(1, char(value.size())) + value;
}
inline std::string number(int value) { return {'K', static_cast<char>(value)}; }

using Entries = std::map<std::string, std::string>;

inline std::string dictionary(const Entries& entries) {
  std::string bytes = "}(";
  for (const auto& [key, value] : entries) bytes += text(key) + value;
  return bytes + "u";
}

// As torch.save writes a dictionary with these entries, and the tensors under `key`.
inline fs::path save_with_model(const formats::TensorSource& tensors, Entries rest,
                                const fs::path& path, const std::string& key = "model") {
  const fs::path alone = path.parent_path() / "bare.pt";
  formats::write_torch_file(tensors, alone);
  const io::Archive bare(alone, "missing file");
  io::ArchiveWriter zip(path, io::ArchiveWriter::Format::kZip);
  for (const io::Archive::Member& member : bare.members()) {
    std::string bytes = bare.open(member).contents();
    if (member.name.ends_with(".pkl")) {
      rest[key] = bytes.substr(2, bytes.size() - 3);
      bytes = "\x80\x02" + dictionary(rest) + ".";
    }
    zip.add(member.name, bytes);
  }
  zip.finish();
  return path;
}

}  // namespace headroom::test::pickles
