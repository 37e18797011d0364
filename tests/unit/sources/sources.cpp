#include "tests/unit/sources/sources.h"

#include <archive.h>
#include <archive_entry.h>

#include "base/unicode.h"
#include "data/sources/entry_reader.h"

namespace headroom::data {
namespace {

std::string written(const Members& members, const std::function<void(archive*)>& set_up) {
  std::string bytes;
  archive* writer = archive_write_new();
  set_up(writer);
  archive_write_set_bytes_in_last_block(writer, 1);
  archive_write_open(
      writer, &bytes, nullptr,
      [](archive*, void* out, const void* data, size_t size) -> la_ssize_t {
        static_cast<std::string*>(out)->append(static_cast<const char*>(data), size);
        return static_cast<la_ssize_t>(size);
      },
      nullptr);
  for (const auto& [name, content] : members) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, name.c_str());
    archive_entry_set_size(entry, std::ssize(content));
    archive_entry_set_filetype(entry, AE_IFREG);
    EXPECT_GE(archive_write_header(writer, entry), ARCHIVE_WARN);
    archive_write_data(writer, content.data(), content.size());
    archive_entry_free(entry);
  }
  archive_write_free(writer);
  return bytes;
}

}  // namespace

std::vector<Got> read_all(const fs::path& source, const SourceOptions& options) {
  std::vector<Got> all;
  EntryReader reader;
  for (const auto& each : open_sources({source}, options)) {
    each->for_each([&](const Entry& entry) {
      try {
        Content content = reader.read(entry);
        auto* audio = std::get_if<Audio>(&content);
        all.push_back({entry.id, entry.text,
                       audio != nullptr ? audio->samples : std::get<1>(content).values});
      } catch (const BadInput& bad) {
        all.push_back(
            {.problem = fmt::format("{}:{}: {}: {}", fs::path(entry.file).filename().string(),
                                    entry.line, bad.reason(), bad.what())});
      }
    });
  }
  return all;
}

std::string problems_of(const fs::path& source, const SourceOptions& options) {
  std::string lines;
  for (const Got& got : read_all(source, options)) {
    if (!got.problem.empty()) lines += got.problem + "\n";
  }
  return lines;
}

std::string why_stopped(const fs::path& source, const SourceOptions& options) {
  return refusal_of([&] { read_all(source, options); });
}

std::string packed(const Members& members, Packing packing) {
  return written(members, [&](archive* writer) {
    const bool is_zip = packing == Packing::kZip || packing == Packing::kStoredZip;
    archive_write_set_format(writer, is_zip ? ARCHIVE_FORMAT_ZIP : ARCHIVE_FORMAT_TAR_GNUTAR);
    if (packing == Packing::kGzippedTar) archive_write_add_filter_gzip(writer);
    if (packing == Packing::kStoredZip) archive_write_zip_set_compression_store(writer);
  });
}

std::string gzipped(const std::string& bytes) {
  return written({{"data", bytes}}, [](archive* writer) {
    archive_write_set_format_raw(writer);
    archive_write_add_filter_gzip(writer);
  });
}

std::string utf16(std::string_view text) {
  std::string bytes = "\xFF\xFE";
  for (const char32_t point : code_points(text)) {
    bytes += {static_cast<char>(point), static_cast<char>(point >> 8)};
  }
  return bytes;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  EXPECT_THAT(text, HasSubstr(std::string(from)));
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::string Corpora::cut(const std::string& supervisions, const std::string& in_recording,
                         const std::string& more) {
  return R"({"id": "c", "start": 0.25, "duration": 0.5, "channel": 0, "supervisions": [)" +
         supervisions +
         R"(], "recording": {"sources": [{"type": "file", "channels": [0], "source": "a.wav"}], )"
         R"("sampling_rate": 16000, "duration": 1)" +
         in_recording + R"(}, "type": "MonoCut")" + more + "}\n";
}

}  // namespace headroom::data
