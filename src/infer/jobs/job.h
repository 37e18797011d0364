#pragma once

#include <optional>

#include "comm/world.h"
#include "data/prepare/findings.h"
#include "data/prepare/prepare.h"
#include "data/prepare/progress_line.h"
#include "io/lease.h"
#include "io/temp_folder.h"

namespace headroom::infer {

struct JobPart {
  data::EntryRange entries;
  uint64_t hash;  // Of its entries, wherever they lie in the list.
  double seconds;
};

// Cuts a list of entries into parts. Whether a part ends after an entry depends on that entry's
// hash, so mending or removing one changes only the parts near it. `for_each_entry` is called
// twice. A duration of 0 is one that is not known.
using EntryVisit = std::function<void(double seconds, uint64_t hash)>;
std::vector<JobPart> divide(const std::function<void(const EntryVisit&)>& for_each_entry);

// Work on a list of entries that the ranks share, and that gives lines of text for each entry. A
// finished part is a file in OUT.partial, so a job that is killed loses only the parts in hand.
class Job {
 public:
  // Collective. Refuses an `out` that exists. Without one, the parts go to a temporary folder.
  Job(const comm::World& world, fs::path out);
  ~Job();
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  // All ranks see it, and it lasts as long as the parts do.
  const fs::path& folder() const { return folder_; }
  bool can_resume() const { return !out_.empty(); }

  struct Plan {
    uint64_t recipe = 0;  // A checksum of all else that the lines depend on.
    std::vector<JobPart> parts;
  };
  // Collective; rank 0 makes the plan. Parts that an earlier job finished with the same recipe are
  // kept, unless they have bad entries that are not to be skipped. The first `workers` ranks divide
  // the others.
  void begin(const std::function<Plan()>& make_plan, const std::string& activity, int workers,
             data::OnBad on_bad);

  int64_t entries() const { return plan_.parts.back().entries.end; }
  std::vector<data::EntryRange> own_parts() const;
  // Give it every entry of own_parts(), in order.
  void add(std::string_view lines, const data::Findings& findings, double audio_seconds);

  // The rest is for rank 0, once all ranks are done.
  data::Report report(const fs::path& rejects_file) const;
  void for_each_line(const std::function<void(std::string_view)>& visit) const;
  // Call it once the results are safe.
  void discard() { is_spent_ = true; }

 private:
  struct PartContents {
    int64_t first_entry;  // When it was made.
    data::Findings findings;
    std::string lines;
  };
  fs::path file_of(const JobPart& part) const;
  // Nothing if it is absent or damaged.
  std::optional<PartContents> read(const JobPart& part) const;
  PartContents finished(const JobPart& part) const;
  void claim_folder();
  std::vector<JobPart> unfinished_parts(data::OnBad on_bad) const;

  comm::World world_;
  fs::path out_, folder_;
  std::optional<TempFolder> temporary_;
  std::optional<Lease> lease_;
  Plan plan_;
  bool is_spent_ = false;

  std::vector<JobPart> own_;
  std::optional<data::ProgressLine> progress_;
  int workers_ = 1;
  size_t part_ = 0;    // The one in hand, of own_.
  int64_t added_ = 0;  // Its entries so far.
  std::string findings_, lines_;
};

// Refuses a path that exists.
void require_new(const fs::path& path);

}  // namespace headroom::infer
