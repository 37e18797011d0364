#include "run/incident_log.h"

#include <sstream>

#include "base/checksum.h"
#include "base/log.h"
#include "base/printable.h"
#include "base/text.h"
#include "comm/heartbeat.h"
#include "io/names.h"
#include "run/saved_batch.h"

namespace headroom::run {
namespace {

constexpr int kMostLoggedRepeats = 5;

std::vector<std::string> ids_of(const nn::MicroBatch& batch) {
  std::vector<std::string> ids(batch.utterances.size());
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = batch.utterances[i]->id;
  return ids;
}

// These follow from the data alone, so they come back in every epoch.
bool recurs(const Incident& incident) {
  return incident.kind == "unalignable" || incident.kind == "oversize";
}

Json record_of(int64_t step, int rank, const Incident& incident) {
  return {{"incident", 0},
          {"step", step},
          {"rank", rank},
          {"kind", incident.kind},
          {"action", incident.action},
          {"bytes", incident.bytes},
          {"utterances", ids_of(incident.batch)},
          {"message", incident.message}};
}

// Keeps all existing lines: an incident did happen, even if a resumed run repeats its step.
RecordFile open_incidents(const fs::path& run, io::Patience patience = io::Patience::kFull) {
  return {run / "incidents.jsonl", std::numeric_limits<int64_t>::max(), patience};
}

void append_numbered(RecordFile& file, Json record) {
  record["incident"] = file.records() + 1;
  file.append(record);
}

// Returns this rank's I/O errors as JSON lines; the I/O layer has already logged them. `if_lasting`
// is the action to record for an error that retries did not cure.
std::string take_io_errors(int rank, const char* if_lasting) {
  std::string lines;
  for (const io::Trouble& trouble : io::take_troubles()) {
    const Incident incident{"io", trouble.passed ? "retried" : if_lasting, trouble.message};
    lines += to_text(record_of(comm::heartbeat::read().step, rank, incident)) + "\n";
  }
  return lines;
}

}  // namespace

void record_last_io_errors(const comm::World& world, const fs::path& run, bool failed,
                           const std::function<bool()>& is_ours) {
  const std::string all =
      join(world.collect(take_io_errors(world.rank(), failed ? "stopped" : "reported")), "");
  if (!world.leads() || all.empty()) return;
  try {
    if (!is_ours()) return;
    RecordFile file = open_incidents(run, io::Patience::kBrief);
    std::istringstream lines(all);
    for (std::string line; std::getline(lines, line);) append_numbered(file, Json::parse(line));
  } catch (const Error& error) {
    log::warn("cannot record the I/O errors as incidents: {}", error.what());
  }
}

void record_hang(const fs::path& run, const comm::Verdict& verdict) {
  Json record = record_of(verdict.step, verdict.rank, {"hang", "stopped", verdict.message});
  record["host"] = verdict.host;
  record["phase"] = name_of(verdict.phase);
  RecordFile file = open_incidents(run);
  append_numbered(file, record);
  file.sync();
}

std::string describe(const Incident& incident) {
  if (incident.batch.utterances.empty()) return incident.message;
  constexpr size_t kListed = 4;
  std::vector<std::string> ids = ids_of(incident.batch);
  if (ids.size() > kListed) {
    ids[kListed - 1] = fmt::format("and {} more", ids.size() - kListed + 1);
    ids.resize(kListed);
  }
  return fmt::format("{}; {} {}", incident.message, incident.action, printable(join(ids, ", ")));
}

IncidentLog::IncidentLog(const comm::World& world, fs::path run)
    : world_(world), run_(std::move(run)) {
  if (world.leads()) file_ = open_incidents(run_);
}

std::string IncidentLog::save(int64_t step, const Incident& incident) const {
  std::string name = fmt::format("skipped/{}-{:016x}.safetensors",
                                 recurs(incident) ? incident.kind : fmt::format("step-{}", step),
                                 checksum(join(ids_of(incident.batch), "\n")));
  const fs::path partial = run_ / fmt::format("{}.rank-{}.partial", name, world_.rank());
  try {
    if (io::exists(run_ / name)) return name;
    make_folder(partial.parent_path());
    save_batch(partial, incident.batch);
    io::rename(partial, run_ / name, io::Patience::kBrief);
    return name;
  } catch (const std::exception& error) {
    io::discard(partial);
    log::warn("cannot save the skipped batch: {}", error.what());
    return "";
  }
}

void IncidentLog::record(int64_t step, const Incident& incident) {
  // A growing loss scale overflows now and then, by design.
  const bool is_routine = recurs(incident) || incident.kind == "overflow";
  const int logged = is_routine ? ++logged_[incident.kind] : 0;
  if (logged <= kMostLoggedRepeats) {
    log::warn(
        "step {}: {}{}", step, describe(incident),
        logged == kMostLoggedRepeats ? ". More of this kind go only to incidents.jsonl." : "");
  }
  Json record = record_of(step, world_.rank(), incident);
  if (!incident.op.empty()) record["op"] = incident.op;
  const bool was_loaded = !incident.batch.group_sizes.empty();
  if (was_loaded && (incident.action == "skipped" || incident.action == "stopped")) {
    if (const std::string name = save(step, incident); !name.empty()) record["batch"] = name;
  }
  pending_ += to_text(record) + "\n";
}

void IncidentLog::record_for(int rank, int64_t step, const Incident& incident) {
  log::warn("step {}: {}", step, describe(incident));
  if (file_) append_numbered(*file_, record_of(step, rank, incident));
}

void IncidentLog::flush() {
  pending_ += take_io_errors(world_.rank(), "reported");
  const std::vector<std::string> all = world_.collect(std::exchange(pending_, ""));
  if (!file_) return;
  std::istringstream lines(join(all, ""));
  for (std::string line; std::getline(lines, line);) append_numbered(*file_, Json::parse(line));
}

}  // namespace headroom::run
