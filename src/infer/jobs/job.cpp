#include "infer/jobs/job.h"

#include <cstring>
#include <set>

#include "base/checksum.h"
#include "comm/heartbeat.h"
#include "io/names.h"

namespace headroom::infer {
namespace {

constexpr const char* kPartExtension = ".part";
constexpr const char* kLeaseFolder = "live";

int64_t total_entries(const std::vector<data::EntryRange>& parts) {
  int64_t total = 0;
  for (const data::EntryRange& part : parts) total += part.size();
  return total;
}

bool is_part_file(const fs::path& path) { return path.extension() == kPartExtension; }

}  // namespace

Division::Division(const Durations& for_each_duration) {
  // Thousands of parts keep many ranks busy, and a shorter one would not repay its file.
  constexpr double kWantedParts = 4096, kShortestPartSeconds = 20, kUnknownSeconds = 60;
  const auto known = [&](double seconds) { return seconds > 0 ? seconds : kUnknownSeconds; };
  double total = 0;
  for_each_duration([&](double seconds) { total += known(seconds); });
  const double enough = std::max(total / kWantedParts, kShortestPartSeconds);
  double held = enough;
  int64_t entry = 0;
  for_each_duration([&](double seconds) {
    if (held >= enough) {
      parts.push_back({entry, entry});
      held = 0;
    }
    held += known(seconds);
    parts.back().end = ++entry;
  });
}

void require_new(const fs::path& path) {
  if (io::look_up(path) || io::link_target(path))
    refuse("{}: this exists already, and stays as it is. Give a new name, or remove it first.",
           path.string());
}

Job::Job(const comm::World& world, fs::path out) : world_(world), out_(std::move(out)) {
  std::string folder;
  world.patiently([&] {
    if (!world.leads()) return;
    claim_folder();
    folder = folder_;
  });
  world.broadcast(folder);
  folder_ = folder;
  world.together([&] {
    if (io::is_folder(folder_)) return;
    refuse("rank {} cannot see {}. Give --out a file in a folder that all ranks share.",
           world.rank(), folder);
  });
}

void Job::claim_folder() {
  if (!out_.empty()) {
    if (!out_.has_filename()) refuse("--out is {}, which is a folder. Name a file.", out_.string());
    require_new(out_);
    folder_ = fs::absolute(out_).string() + ".partial";
    if (io::exists(folder_) && !io::is_folder(folder_ / kLeaseFolder) &&
        (!io::is_folder(folder_) || !io::list(folder_).empty())) {
      refuse(
          "{}: unfinished work goes here, and this is something else. Move it, or give --out a new "
          "name.",
          folder_.string());
    }
    make_folder(folder_ / kLeaseFolder);
    lease_.emplace(
        folder_ / kLeaseFolder,
        Lease::Refusal{"another job is working here", "Wait for it, or give --out a new name."});
  } else if (world_.local_size() == world_.size()) {
    folder_ = temporary_.emplace().path();
  } else if (const int code = io::make_unique_folder(fs::absolute(".headroom-"), folder_)) {
    // $TMPDIR is seldom shared between hosts, and the working directory usually is.
    refuse("cannot make a folder in the working directory: {}. Give --out.", std::strerror(code));
  }
}

Job::~Job() {
  if (!world_.leads()) return;
  std::error_code unread;
  const bool has_work =
      std::any_of(fs::directory_iterator(folder_, unread), {},
                  [](const auto& each) { return each.path().filename() != kLeaseFolder; });
  lease_.reset();
  if (is_spent_ || !can_resume() || (!has_work && !unread)) io::discard(folder_);
}

fs::path Job::file_of(const data::EntryRange& part) const {
  return folder_ / fmt::format("{:012}-{:016x}{}", part.first, plan_.recipe, kPartExtension);
}

// A file has the checksum of the rest on its first line. Then come the findings, an empty line,
// and the results.
std::optional<Job::PartContents> Job::read(const data::EntryRange& part) const {
  if (!io::exists(file_of(part))) return std::nullopt;
  const std::string text = read_file(file_of(part), "a finished part", 64 * kGiB);
  const size_t body = text.find('\n') + 1;
  if (text.substr(0, body) != fmt::format("{}\n", checksum(std::string_view(text).substr(body))))
    return std::nullopt;
  const size_t gap = text.find("\n\n") + 1;
  return PartContents{data::Findings::parse(text.substr(body, gap - body), file_of(part)),
                      text.substr(gap + 1)};
}

std::vector<data::EntryRange> Job::unfinished_parts(data::OnBad on_bad) const {
  std::vector<data::EntryRange> to_do;
  std::set<fs::path> wanted;
  for (const data::EntryRange& part : plan_.parts) {
    wanted.insert(file_of(part));
    // The user may have mended a bad entry since.
    const std::optional<PartContents> contents = read(part);
    if (!contents || (!contents->findings.bad.empty() && on_bad == data::OnBad::kStop))
      to_do.push_back(part);
  }
  // They may be days of work, and the difference a slip of the hand.
  for (const fs::path& file : io::list(folder_)) {
    if (!is_part_file(file) || wanted.contains(file)) continue;
    refuse(
        "{}: it holds work that was done with another model, other data or other keys. Go on with "
        "those, or remove it to start afresh.",
        folder_.string());
  }
  return to_do;
}

void Job::begin(const std::function<Plan()>& make_plan, const std::string& activity, int workers,
                data::OnBad on_bad) {
  std::vector<data::EntryRange> to_do;
  world_.patiently([&] {
    if (!world_.leads()) return;
    plan_ = make_plan();
    to_do = unfinished_parts(on_bad);
  });
  world_.broadcast(plan_.recipe);
  world_.broadcast(plan_.parts);
  world_.broadcast(to_do);
  const int64_t done = entries() - total_entries(to_do);
  if (done > 0)
    log::info("going on with {}: {} of its {} entries are done", out_.string(), done, entries());
  for (size_t i = world_.rank(); i < to_do.size() && world_.rank() < workers; i += workers)
    own_.push_back(to_do[i]);
  workers_ = static_cast<int>(std::min<size_t>(workers, to_do.size()));
  // Rank 0 shows its own progress, which the others' equal shares keep pace with.
  progress_.emplace(activity, total_entries(own_),
                    static_cast<double>(done) / static_cast<double>(entries()));
}

void Job::add(std::string_view lines, const data::Findings& findings, double audio_seconds) {
  comm::heartbeat::beat();
  if (progress_ && !findings.bad.empty()) progress_->count_bad();
  if (progress_) progress_->count(workers_ * audio_seconds);
  findings_ += findings.to_text();
  lines_ += lines;
  if (++added_ < own_.at(part_).size()) return;
  const std::string body = std::exchange(findings_, "") + "\n" + std::exchange(lines_, "");
  write_file(file_of(own_[part_]), fmt::format("{}\n{}", checksum(body), body));
  added_ = 0;
  if (++part_ == own_.size()) progress_.reset();
}

Job::PartContents Job::finished(const data::EntryRange& part) const {
  std::optional<PartContents> contents = read(part);
  if (contents) return std::move(*contents);
  throw Error(
      ExitStatus::kFault,
      fmt::format("{} is missing or damaged. Run the same command again.", file_of(part).string()));
}

data::Report Job::report(const fs::path& rejects_file) const {
  data::Report report(rejects_file);
  for (const data::EntryRange& part : plan_.parts) report.add(finished(part).findings);
  report.close_file();
  return report;
}

void Job::for_each_line(const std::function<void(std::string_view)>& visit) const {
  for (const data::EntryRange& part : plan_.parts) {
    const std::string lines = finished(part).lines;
    for (size_t first = 0, end = 0; first < lines.size(); first = end) {
      end = lines.find('\n', first) + 1;
      visit(std::string_view(lines).substr(first, end - first));
    }
  }
}

}  // namespace headroom::infer
