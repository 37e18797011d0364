#include "data/prepare/import_part.h"

#include <sstream>

#include "base/checksum.h"
#include "base/units.h"

namespace headroom::data {
namespace {

constexpr const char* kExtension = ".piece";

// A record is its checksum on one line, its numbers on the next, and then its findings.
struct Record {
  std::string numbers, findings;
};

std::optional<Record> read_record(const fs::path& file) {
  const std::string text = read_file(file, "the record of a finished part", kGiB);
  const size_t numbers = text.find('\n') + 1;
  const size_t findings = text.find('\n', numbers) + 1;
  if (text.substr(0, numbers) != fmt::format("{}\n", checksum(text.substr(numbers)))) {
    return std::nullopt;
  }
  return Record{text.substr(numbers, findings - numbers), text.substr(findings)};
}

}  // namespace

fs::path part_record(const fs::path& folder, uint64_t attempt, int64_t first_entry) {
  return folder / fmt::format("{:012}-{:016x}{}", first_entry, attempt, kExtension);
}

bool is_part_record(const fs::path& file) { return file.extension() == kExtension; }

void ImportPart::save(const Findings& findings) const {
  const std::string body =
      fmt::format("{} {} {} {} {} {} {} {} {}\n{}", recipe, attempt, entries.first, entries.end,
                  summary.utterances, summary.seconds, summary.skipped, summary.bytes,
                  shard_checksum, findings.to_text());
  write_file(record, fmt::format("{}\n{}", checksum(body), body));
}

std::optional<ImportPart> ImportPart::load(const fs::path& file) {
  const auto saved = is_part_record(file) ? read_record(file) : std::nullopt;
  if (!saved) return std::nullopt;
  ImportPart part{.record = file};
  StoreSummary& summary = part.summary;
  std::istringstream(saved->numbers) >> part.recipe >> part.attempt >> part.entries.first >>
      part.entries.end >> summary.utterances >> summary.seconds >> summary.skipped >>
      summary.bytes >> part.shard_checksum;
  return part;
}

Findings ImportPart::load_findings() const {
  const auto saved = read_record(record);
  if (!saved) fail("{} changed during the import. Run this again.", record.string());
  return Findings::parse(saved->findings, record);
}

}  // namespace headroom::data
