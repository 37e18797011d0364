#include "data/prepare/share_writer.h"

#include <utility>

#include "io/names.h"

namespace headroom::data {
namespace {

constexpr size_t kMaxBadEntries = 10'000;  // In a piece, which holds them in memory.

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
    write_piece();
    entries_.first = read.number;
  }
  entries_.end = read.number + 1;
  read.add_to(findings_);
  if (!read.entry.problem) shard_.add(read.take_utterance());
}

void ShareWriter::write_piece() {
  if (entries_.size() == 0) return;
  const ShardIndex& index = shard_.index();
  Piece piece{
      .record = piece_record(folder_, plan_.attempt, entries_.first),
      .recipe = plan_.recipe,
      .attempt = plan_.attempt,
      .entries = entries_,
      .summary = {.utterances = std::ssize(index.lengths), .skipped = std::ssize(findings_.bad)},
      .shard_checksum = index.checksum()};
  for (const AudioLength length : index.lengths) piece.summary.seconds += length.seconds();
  try {
    if (piece.summary.utterances > 0) {
      shard_.write(piece.shard());
      piece.summary.bytes = io::size_of(piece.shard());
    }
    piece.save(std::exchange(findings_, {}));
  } catch (const IoError& error) {
    io::discard(piece.shard());
    throw IoError(error.status(),
                  fmt::format("{} The same command then goes on from here.", error.what()));
  }
  entries_.first = entries_.end;
}

}  // namespace headroom::data
