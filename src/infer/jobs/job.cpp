#include "infer/jobs/job.h"

#include <cmath>
#include <cstring>
#include <map>
#include <queue>

#include "base/checksum.h"
#include "base/random.h"
#include "comm/heartbeat.h"
#include "io/names.h"

namespace headroom::infer {
namespace {

constexpr const char* kPartExtension = ".part";
constexpr const char* kLeaseFolder = "live";

int64_t total_entries(const std::vector<JobPart>& parts) {
  int64_t total = 0;
  for (const JobPart& part : parts) total += part.entries.size();
  return total;
}

// The longest parts go first, each to the worker that has the least so far.
std::vector<JobPart> share_for(int rank, int workers, std::vector<JobPart> parts) {
  using Load = std::pair<double, int>;
  std::priority_queue<Load, std::vector<Load>, std::greater<>> loads;
  for (int worker = 0; worker < workers; ++worker) loads.emplace(0, worker);
  std::ranges::stable_sort(parts, std::greater{}, &JobPart::seconds);
  std::vector<JobPart> own;
  for (const JobPart& part : parts) {
    const auto [seconds, worker] = loads.top();
    loads.pop();
    loads.emplace(seconds + part.seconds, worker);
    if (worker == rank) own.push_back(part);
  }
  std::ranges::sort(own, {}, [](const JobPart& part) { return part.entries.first; });
  return own;
}

}  // namespace

std::vector<JobPart> divide(const std::function<void(const EntryVisit&)>& for_each_entry) {
  // Thousands of parts keep many ranks busy, and a shorter one would not repay its file.
  constexpr double kWantedParts = 4096, kShortestPartSeconds = 16, kUnknownSeconds = 60;
  const auto known = [&](double seconds) { return seconds > 0 ? seconds : kUnknownSeconds; };
  double total = 0;
  for_each_entry([&](double seconds, uint64_t /*hash*/) { total += known(seconds); });
  // A power of two stays the same when a few entries change.
  const double usual =
      std::max(std::exp2(std::ceil(std::log2(total / kWantedParts))), kShortestPartSeconds);
  std::vector<JobPart> parts;
  bool is_full = true;
  for_each_entry([&](double seconds, uint64_t hash) {
    const int64_t entry = parts.empty() ? 0 : parts.back().entries.end;
    JobPart& part = is_full ? parts.emplace_back(JobPart{{entry, entry}, 0, 0}) : parts.back();
    ++part.entries.end;
    part.hash = checksum(&hash, sizeof hash, part.hash);
    part.seconds += known(seconds);
    is_full = RandomKey{hash}.uniform(0) * usual < known(seconds) || part.seconds > 2 * usual;
  });
  // Parts with the same entries still need a file each.
  std::map<uint64_t, int> repeats;
  for (JobPart& part : parts) part.hash += repeats[part.hash]++;
  return parts;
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

fs::path Job::file_of(const JobPart& part) const {
  return folder_ / fmt::format("{:016x}-{:016x}{}", plan_.recipe, part.hash, kPartExtension);
}

// A file has the checksum of the rest on its first line, and the number of its first entry on the
// next. Then come the findings, an empty line, and the results.
std::optional<Job::PartContents> Job::read(const JobPart& part) const {
  if (!io::exists(file_of(part))) return std::nullopt;
  const std::string text = read_file(file_of(part), "a finished part", 64 * kGiB);
  const size_t body = text.find('\n') + 1;
  if (text.substr(0, body) != fmt::format("{}\n", checksum(std::string_view(text).substr(body))))
    return std::nullopt;
  const size_t findings = text.find('\n', body) + 1, gap = text.find("\n\n") + 1;
  return PartContents{std::stoll(text.substr(body, findings - body)),
                      data::Findings::parse(text.substr(findings, gap - findings), file_of(part)),
                      text.substr(gap + 1)};
}

std::vector<JobPart> Job::unfinished_parts(data::OnBad on_bad) const {
  std::vector<JobPart> to_do;

  for (const JobPart& part : plan_.parts) {
    // The user may have mended a bad entry since, or moved it to another line.
    const std::optional<PartContents> contents = read(part);
    if (!contents ||
        (!contents->findings.bad.empty() &&
         (on_bad == data::OnBad::kStop || contents->first_entry != part.entries.first)))
      to_do.push_back(part);
  }
  // They may be days of work, and the difference a slip of the hand.
  for (const fs::path& file : io::list(folder_)) {
    if (file.extension() != kPartExtension ||
        file.filename().native().starts_with(fmt::format("{:016x}", plan_.recipe)))
      continue;
    refuse(
        "{}: it holds work that was done with another model, other data or other keys. Go on with "
        "those, or remove it to start afresh.",
        folder_.string());
  }
  return to_do;
}

void Job::begin(const std::function<Plan()>& make_plan, const std::string& activity, int workers,
                data::OnBad on_bad) {
  std::vector<JobPart> to_do;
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
  own_ = share_for(world_.rank(), workers, to_do);
  workers_ = static_cast<int>(std::min<size_t>(workers, to_do.size()));
  // Rank 0 shows its own progress, which the others' equal shares keep pace with.
  progress_.emplace(activity, total_entries(own_),
                    static_cast<double>(done) / static_cast<double>(entries()));
}

std::vector<data::EntryRange> Job::own_parts() const {
  std::vector<data::EntryRange> ranges(own_.size());
  std::ranges::transform(own_, ranges.begin(), &JobPart::entries);
  return ranges;
}

void Job::add(std::string_view lines, const data::Findings& findings, double audio_seconds) {
  comm::heartbeat::beat();
  if (progress_ && !findings.bad.empty()) progress_->count_bad();
  if (progress_) progress_->count(workers_ * audio_seconds);
  findings_ += findings.to_text();
  lines_ += lines;
  if (++added_ < own_.at(part_).entries.size()) return;
  const std::string body = fmt::format("{}\n{}\n{}", own_[part_].entries.first,
                                       std::exchange(findings_, ""), std::exchange(lines_, ""));
  write_file(file_of(own_[part_]), fmt::format("{}\n{}", checksum(body), body));
  added_ = 0;
  if (++part_ == own_.size()) progress_.reset();
}

Job::PartContents Job::finished(const JobPart& part) const {
  std::optional<PartContents> contents = read(part);
  if (contents) return std::move(*contents);
  throw Error(
      ExitStatus::kFault,
      fmt::format("{} is missing or damaged. Run the same command again.", file_of(part).string()));
}

data::Report Job::report(const fs::path& rejects_file) const {
  data::Report report(rejects_file);
  for (const JobPart& part : plan_.parts) report.add(finished(part).findings);
  report.close_file();
  return report;
}

void Job::for_each_line(const std::function<void(std::string_view)>& visit) const {
  for (const JobPart& part : plan_.parts) {
    const std::string lines = finished(part).lines;
    for (size_t first = 0, end = 0; first < lines.size(); first = end) {
      end = lines.find('\n', first) + 1;
      visit(std::string_view(lines).substr(first, end - first));
    }
  }
}

}  // namespace headroom::infer
