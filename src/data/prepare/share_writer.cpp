#include "data/prepare/share_writer.h"

#include <utility>

#include "io/names.h"

namespace headroom::data {
namespace {

constexpr size_t kMaxBadEntries = 10'000;  // The limit per part, since a part holds them in memory.

}  // namespace

ShareWriter::ShareWriter(const ImportPlan::Facts& plan, fs::path folder, int64_t shard_bytes)
    : plan_(plan),
      folder_(std::move(folder)),
      shard_bytes_(shard_bytes),
      shard_(plan.front_end, shard_bytes) {}

void ShareWriter::add(ReadEntry& read) {
  const auto bytes = static_cast<int64_t>(read.values.size() * sizeof(float));
  if (read.number != entries_.end || shard_.bytes() + bytes > shard_bytes_ ||
      findings_.bad.size() == kMaxBadEntries) {
    write_part();
    entries_.first = read.number;
  }
  entries_.end = read.number + 1;
  read.add_to(findings_);
  if (!read.entry.problem) shard_.add(read.take_utterance());
}

void ShareWriter::write_part() {
  if (entries_.size() == 0) return;
  const ShardIndex& index = shard_.index();
  ImportPart part{
      .record = part_record(folder_, plan_.attempt, entries_.first),
      .recipe = plan_.recipe,
      .attempt = plan_.attempt,
      .entries = entries_,
      .summary = {.utterances = std::ssize(index.lengths),
                  .skipped = std::ranges::count(findings_.bad, false, &BadEntry::is_filtered)},
      .shard_checksum = index.checksum()};
  for (const AudioLength length : index.lengths) part.summary.seconds += length.seconds();
  try {
    if (part.summary.utterances > 0) {
      shard_.write(part.shard());
      part.summary.bytes = io::size_of(part.shard());
    }
    part.save(std::exchange(findings_, {}));
  } catch (const IoError& error) {
    io::discard(part.shard());
    throw IoError(error.status(),
                  fmt::format("{} The same command then goes on from here.", error.what()));
  }
  entries_.first = entries_.end;
}

}  // namespace headroom::data
