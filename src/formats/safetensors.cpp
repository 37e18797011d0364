#include "formats/safetensors.h"

#include <fmt/ranges.h>

#include <cstring>

#include <atomic>
#include "formats/json_file.h"
#include "formats/number_types.h"
#include "io/reader.h"

namespace headroom::formats {
namespace {

constexpr uint64_t kMaxHeaderBytes = 100'000'000;

constexpr int kMostKeptFiles = 256;  // A process may often have only 1,024 open.
std::atomic<int> kept_files;

[[noreturn]] void refuse_safetensors(const fs::path& path, std::string_view cause) {
  refuse("{}: this is no whole safetensors file: {}. Copy or download it again.", path.string(),
         cause);
}

}  // namespace

std::string to_string(const Dimensions& shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

std::shared_ptr<const io::Reader> SafetensorsReader::open() const {
  if (file_) return file_;
  auto file = std::make_shared<const io::Reader>(path_);
  file->require_open("the weights");
  return file;
}

SafetensorsReader::SafetensorsReader(fs::path path, bool keeps_open) : path_(std::move(path)) {
  const std::shared_ptr<const io::Reader> opened = open();
  if (keeps_open && kept_files < kMostKeptFiles) {
    ++kept_files;
    file_ = {opened.get(), [opened](const io::Reader*) { --kept_files; }};
  }
  const io::Reader& file = *opened;
  if (!file.is_plain()) refuse("{}: this is not a plain file. Check the path.", path_.string());
  const auto file_bytes = static_cast<uint64_t>(file.size());
  uint64_t header_bytes = 0;
  file.read(0, sizeof header_bytes, &header_bytes);
  if (std::memcmp(&header_bytes, "version ", sizeof header_bytes) == 0) {
    refuse("{}: this is a Git LFS pointer, not the weights. Run `git lfs pull`.", path_.string());
  }
  if (header_bytes > kMaxHeaderBytes || header_bytes + 8 > file_bytes) {
    refuse_safetensors(path_, "it has no header");
  }
  std::string header(header_bytes, '\0');
  file.read(sizeof header_bytes, std::ssize(header), header.data());
  const uint64_t data_bytes = file_bytes - 8 - header_bytes;
  try {
    const auto json = nlohmann::json::parse(header);
    for (const auto& item : json.items()) {
      if (item.key() == "__metadata__") {
        if (!item.value().is_null()) item.value().get_to(metadata_);
        continue;
      }
      const auto range = item.value().at("data_offsets").get<std::array<uint64_t, 2>>();
      if (range[0] > range[1] || range[1] > data_bytes)
        refuse_safetensors(path_, "it is cut short");
      Entry entry{item.value().at("dtype"), item.value().at("shape")};
      double elements = 1;
      for (const int64_t dimension : entry.shape) {
        if (dimension < 0) refuse_safetensors(path_, item.key() + " has a negative dimension");
        elements *= static_cast<double>(dimension);
      }
      with_dtype(entry.dtype, [&](auto value) {
        if (elements * sizeof value != static_cast<double>(range[1] - range[0])) {
          refuse_safetensors(path_, item.key() + " does not have the size of its shape");
        }
        entry.size = static_cast<int64_t>(elements);
      });
      entry.position = static_cast<int64_t>(8 + header_bytes + range[0]);
      entries_.emplace(item.key(), std::move(entry));
    }
  } catch (const nlohmann::json::exception&) {
    refuse_safetensors(path_, "its header is broken");
  }
}

const SafetensorsReader::Entry& SafetensorsReader::entry(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) refuse_safetensors(path_, "it has no tensor " + name);
  return found->second;
}

std::vector<float> SafetensorsReader::read(const std::string& name, int64_t first,
                                           int64_t count) const {
  const Entry& tensor = entry(name);
  return read_as_floats(tensor.dtype, count, path_.string(), name, [&](char* out, int64_t bytes) {
    const int64_t start = tensor.position + first * (bytes / std::max<int64_t>(count, 1));
    if (first + count > tensor.size || open()->read(start, bytes, out) < bytes)
      refuse_safetensors(path_, name + " is cut short");
  });
}

SafetensorsWriter::SafetensorsWriter(fs::path path, Listing tensors, const Metadata& metadata)
    : tensors_(std::move(tensors)),
      header_bytes_(round_up<uint64_t>(header(metadata).size(), 8)),
      file_(std::move(path)) {}

std::string SafetensorsWriter::header(const Metadata& metadata) const {
  nlohmann::json json = {{"__metadata__", metadata}};
  int64_t position = 0;
  for (const auto& [name, shape] : tensors_) {
    int64_t bytes = sizeof(float);
    for (const int64_t dimension : shape) bytes *= dimension;
    json[name] = {
        {"dtype", "F32"}, {"shape", shape}, {"data_offsets", {position, position + bytes}}};
    position += bytes;
  }
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void SafetensorsWriter::append(std::span<const float> values) {
  file_.write_at(static_cast<int64_t>(8 + header_bytes_ + data_bytes_),
                 {reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  data_bytes_ += values.size_bytes();
  // Sync now and then: dirty pages count against a job's memory, and one long flush at the end
  // would look like a hang.
  unsynced_bytes_ += values.size_bytes();
  if (unsynced_bytes_ < 256 * kMiB) return;
  unsynced_bytes_ = 0;
  file_.sync();
}

void SafetensorsWriter::finish(const Metadata& metadata) {
  std::string text = header(metadata);
  if (text.size() > header_bytes_) throw std::logic_error("the metadata outgrew its room");
  text.resize(header_bytes_, ' ');
  file_.write_at(0, {reinterpret_cast<const char*>(&header_bytes_), sizeof header_bytes_});
  file_.append(text);
  file_.sync_and_close();
}

}  // namespace headroom::formats
