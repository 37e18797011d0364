#include "data/prepare/entry_workers.h"

#include <algorithm>
#include <deque>
#include <future>
#include <utility>

namespace headroom::data {
namespace {

// A run is long enough to repay starting a thread, and short enough to need little memory.
constexpr size_t kRunEntries = 256;
constexpr double kRunSeconds = 300;
constexpr double kUnstatedSeconds = 60;

// Consecutive entries, which one thread reads with one reader.
struct Run {
  // A lossy decoder gives different samples after a seek than in sequential decoding. To keep the
  // samples reproducible, runs have the same boundaries whichever entries are wanted, and unwanted
  // spans that precede a wanted span of the same file are decoded too.
  struct Item {
    ReadEntry read;
    bool wanted;
  };
  std::vector<Item> items;
  double seconds = 0;

  void drop_unneeded() {
    fs::path next_file;
    std::vector<Item> needed;
    std::reverse(items.begin(), items.end());
    for (Item& item : items) {
      if (item.wanted && !item.read.entry.problem) next_file = item.read.entry.audio.path;
      const bool leads_up = !needed.empty() && item.read.entry.audio.path == next_file;
      if (item.wanted || leads_up) needed.push_back(std::move(item));
    }
    items.assign(std::make_move_iterator(needed.rbegin()), std::make_move_iterator(needed.rend()));
  }
};

std::vector<std::string> remarks_on(const Entry& entry, const Content& content) {
  std::vector<std::string> remarks;
  if (entry.text.empty())
    remarks.emplace_back(entry.lacks_text ? kLacksTranscript : kEmptyTranscript);
  if (entry.remark != nullptr) remarks.emplace_back(entry.remark);
  const auto* audio = std::get_if<Audio>(&content);
  if (audio == nullptr) return remarks;
  if (audio->repair != nullptr) remarks.emplace_back(audio->repair);
  if (audio->averaged) remarks.emplace_back("had several channels, which were averaged");
  if (audio->ended_early) {
    remarks.emplace_back("had less audio than the stated duration; what is there was used");
  }
  // Do not warn if the entry states an offset: it is one of several spans, so the file is expected
  // to be longer.
  if (audio->cropped && !entry.has_offset) {
    remarks.emplace_back("had more audio than the stated duration, and were cropped to it");
  }
  return remarks;
}

Run read_run(Run run, const EntryWork& work) {
  EntryReader reader;
  for (auto& [read, wanted] : run.items) {
    try {
      Content content = reader.read(read.entry, work.most_seconds);
      if (!wanted) continue;
      if (auto* audio = std::get_if<Audio>(&content)) {
        read.offset = audio->offset;
        read.is_long = audio->goes_on;
        audio->cropped &= !audio->goes_on;
      }
      read.remarks = remarks_on(read.entry, content);
      if (work.filter) work.filter(content, read);
      if (read.is_long) continue;
      work.convert(std::move(content), read);
    } catch (const BadInput& problem) {
      read.entry.problem = problem;
    }
  }
  return run;
}

}  // namespace

void ReadEntry::add_to(Findings& findings) const {
  if (entry.problem) {
    findings.bad.push_back(
        {entry.file, entry.line, entry.problem->reason(), entry.problem->what()});
    return;
  }
  for (const std::string& words : remarks) {
    if (Findings::Remark& remark = findings.remarks[words]; remark.count++ == 0) {
      remark.first_place = fmt::format("{}:{}", entry.file, entry.line);
    }
  }
}

StoredUtterance ReadEntry::take_utterance() {
  return {std::move(entry.id), std::move(entry.text), length, std::move(values),
          std::move(entry.language)};
}

void read_entries(const Sources& sources, int64_t total, const std::vector<EntryRange>& ranges,
                  const EntryWork& work) {
  if (ranges.empty()) return;
  std::deque<std::future<Run>> running;
  const auto deliver = [&](Run run) {
    for (Run::Item& item : run.items) {
      if (item.wanted) work.deliver(item.read);
    }
  };
  const auto take_oldest = [&] {
    Run run = running.front().get();
    running.pop_front();
    return run;
  };
  const auto start = [&](Run run) {
    run.drop_unneeded();
    if (run.items.empty()) return;
    Run finished = std::ssize(running) >= std::max(work.threads, 1) ? take_oldest() : Run{};
    running.push_back(std::async(std::launch::async, read_run, std::move(run), std::cref(work)));
    deliver(std::move(finished));  // Done last, so that it overlaps with the run just started.
  };

  Run run;
  int64_t number = 0;
  auto range = ranges.begin();
  for (const auto& source : sources) {
    source->for_each([&](Entry entry) {
      while (range != ranges.end() && number >= range->end) ++range;
      const bool wanted = range != ranges.end() && number >= range->first;
      run.seconds += entry.audio.duration > 0 ? entry.audio.duration : kUnstatedSeconds;
      run.items.push_back({{.number = number++, .entry = std::move(entry)}, wanted});
      if (run.items.size() == kRunEntries || run.seconds >= kRunSeconds) {
        start(std::exchange(run, {}));
      }
    });
  }
  if (number != total) fail("a manifest changed while it was being read. Run this again.");
  start(std::move(run));
  while (!running.empty()) deliver(take_oldest());
}

}  // namespace headroom::data
