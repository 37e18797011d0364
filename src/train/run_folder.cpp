#include "train/run_folder.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>

namespace headroom::train {
namespace {

constexpr int kFormatVersion = 1;
constexpr int64_t kMostPendingBytes = 16 * kMiB;

[[noreturn]] void fail_to_write(const fs::path& path) {
  fail("cannot write {}: {}. Check the free space and the permissions.", path.string(),
       std::strerror(errno));
}

// Calls `visit(record, bytes)` for each whole line, until it returns false.
template <class Visit>
void scan_records(const fs::path& path, const Visit& visit) {
  std::ifstream file(path, std::ios::binary);
  for (std::string line; std::getline(file, line) && !file.eof();) {
    const Json record = Json::parse(line, nullptr, false);
    if (!record.is_object() || !visit(record, line.size() + 1)) return;
  }
}

}  // namespace

void claim_run_folder(const fs::path& run) {
  const fs::path marker = run / "run.json";
  if (std::error_code unreadable; fs::exists(marker, unreadable)) {
    const int version = checkpoint::with_json_file(
        marker, "the run's format",
        [](const auto& json) { return json.at("format_version").template get<int>(); });
    if (version <= kFormatVersion) return;
    refuse("{}: this run has format {}, and this headroom reads up to {}. Upgrade it.",
           run.string(), version, kFormatVersion);
  }
  make_folder(run);
  for (const char* name : {"config.yaml", "metrics.jsonl", "validation.jsonl", "incidents.jsonl",
                           "batches.jsonl", "saves.jsonl", "samples.jsonl", "ranks.json",
                           "checkpoints", "prepared", "live", "best", "finished"}) {
    if (!fs::exists(run / name)) continue;
    refuse("{}: this is no run folder, yet it holds {}. Give --out a new folder.", run.string(),
           name);
  }
  write_file(marker, checkpoint::to_text({{"format_version", kFormatVersion}}) + "\n");
}

void for_each_record(const fs::path& path, const std::function<void(const Json&)>& visit) {
  scan_records(path, [&](const Json& record, size_t /*bytes*/) {
    visit(record);
    return true;
  });
}

RecordFile::RecordFile(fs::path path, int64_t last_step) : path_(std::move(path)) {
  size_t kept = 0;
  scan_records(path_, [&](const Json& record, size_t bytes) {
    const auto step = record.value("step", int64_t{0});
    furthest_step_ = std::max(furthest_step_, step);
    if (furthest_step_ > last_step) return true;
    newest_step_ = step;
    kept += bytes;
    ++records_;
    return true;
  });
  if (fs::exists(path_)) fs::resize_file(path_, kept);
  file_.reset(std::fopen(path_.c_str(), "ae"));
  if (!file_) fail_to_write(path_);
}

void RecordFile::append(const Json& record) {
  pending_ += checkpoint::to_text(record) + "\n";
  ++records_;
  if (!write_pending() && std::ssize(pending_) > kMostPendingBytes) fail_to_write(path_);
}

void RecordFile::flush() {
  if (!write_pending()) fail_to_write(path_);
}

bool RecordFile::write_pending() {
  while (!pending_.empty()) {
    const ssize_t written = write(fileno(file_.get()), pending_.data(), pending_.size());
    if (written <= 0) return false;
    pending_.erase(0, written);
  }
  return true;
}

}  // namespace headroom::train
