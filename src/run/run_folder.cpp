#include "run/run_folder.h"

#include "io/names.h"
#include "io/reader.h"

namespace headroom::run {
namespace {

constexpr int kFormatVersion = 1;

// Calls `visit(record, end)` for each complete line that holds a JSON object. `end` is the byte
// offset just past that line.
template <class Visit>
void scan_records(const fs::path& path, const Visit& visit) {
  int64_t end = 0;
  io::for_each_line(path, [&](std::string_view line) {
    end += std::ssize(line);
    const Json record = Json::parse(line, nullptr, false);
    const bool is_record = record.is_object() && record.value("step", Json(0)).is_number_integer();
    if (line.ends_with('\n') && is_record) visit(record, end);
  });
}

// Other programs also write files named run.json, so the contents must be exactly what headroom
// writes.
void check_marker(const fs::path& run, const fs::path& marker) {
  const Json found = Json::parse(read_file(marker, "the run's format", 64 * kMiB), nullptr, false);
  const Json version = found.is_object() ? found.value("format_version", Json()) : Json();
  if (version.is_number_integer() && version > kFormatVersion) {
    refuse("{}: this run has format {}, and this headroom reads up to {}. Upgrade it.",
           run.string(), version.dump(), kFormatVersion);
  }
  if (version.is_number_integer() && version >= 1 && found.size() == 1) return;
  refuse(
      "{}: this is no run folder: its run.json is another program's, or damaged. Give --out a new "
      "folder, or restore that file.",
      run.string());
}

}  // namespace

void claim_run_folder(const fs::path& run) {
  const fs::path marker = run / "run.json";
  if (io::look_up(marker)) return check_marker(run, marker);
  make_folder(run);
  for (const char* name : {"config.yaml", "metrics.jsonl", "validation.jsonl", "incidents.jsonl",
                           "batches.jsonl", "saves.jsonl", "samples.jsonl", "ranks.json",
                           "checkpoints", "prepared", "live", "best", "finished", "base"}) {
    if (!io::exists(run / name)) continue;
    refuse("{}: this is no run folder, yet it holds {}. Give --out a new folder.", run.string(),
           name);
  }
  write_file(marker, to_text({{"format_version", kFormatVersion}}) + "\n");
}

void for_each_record(const fs::path& path, const std::function<void(const Json&)>& visit) {
  scan_records(path, [&](const Json& record, int64_t /*end*/) { visit(record); });
}

RecordFile::RecordFile(const fs::path& path, int64_t last_step, io::Patience patience) {
  int64_t kept = 0;
  scan_records(path, [&](const Json& record, int64_t end) {
    const auto step = record.value("step", int64_t{0});
    furthest_step_ = std::max(furthest_step_, step);
    if (furthest_step_ > last_step) return;
    newest_step_ = step;
    kept = end;
    ++records_;
  });
  file_ = std::make_unique<io::Journal>(path, kept, patience);
}

void RecordFile::append(const Json& record) {
  ++records_;
  file_->append(to_text(record) + "\n");
}

}  // namespace headroom::run
