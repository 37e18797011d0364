#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/files.h"
#include "io/journal.h"

namespace headroom::data {

// An entry that a filter has left out is listed with the bad ones, but stops nothing.
inline constexpr std::string_view kFilterReason = "filter.";

struct BadEntry {
  std::string file;
  int64_t line = 0;
  std::string reason, message;

  bool is_filtered() const { return reason.starts_with(kFilterReason); }
};

inline constexpr const char* kLacksTranscript =
    "had no transcript, so they suit only noise and pre-training";

inline constexpr const char* kEmptyTranscript = "had an empty transcript";

// What the user must be told of some entries: the bad ones, and remarks on the good ones.
struct Findings {
  struct Remark {
    int64_t count = 0;
    std::string first_place;
  };

  std::vector<BadEntry> bad;
  std::map<std::string, Remark> remarks;  // A key completes "3 of the utterances ...".

  // Serialises to JSON lines. A bad entry's line has the same format as in a store's rejects file.
  std::string to_text() const;
  // Parses results of to_text(), end to end. `origin` names the file in the error if the text is
  // damaged.
  static Findings parse(std::string_view text, const fs::path& origin);
};

// The findings of a whole corpus.
class Report {
 public:
  // Writes the bad entries to `rejects_file`, and keeps only the first screenful in memory. Without
  // a file, it keeps them all in memory.
  explicit Report(fs::path rejects_file = {});

  void add(const Findings& findings);
  void close_file();

  int64_t remarked(const std::string& words) const;
  void forget(const std::string& words) { kept_.remarks.erase(words); }
  int64_t rejected() const { return rejected_; }
  int64_t filtered() const { return filtered_; }
  // "2 by filter.min, 1 by filter.duplicates"
  std::string count_by_filter() const;
  const std::map<std::string, int64_t>& reasons() const { return reasons_; }
  const std::vector<BadEntry>& listed() const { return kept_.bad; }
  bool listing_is_complete() const { return std::ssize(kept_.bad) == rejected_; }

  // "3 bad entries (2 missing audio, 1 bad JSON)"
  std::string count_by_reason() const;
  // The text of count_by_reason(), and a line for each bad entry in memory. If there are more, it
  // names the file that lists them all.
  std::string listing() const;
  // Lists the bad entries, and says what to do about them.
  [[noreturn]] void refuse_bad_entries(bool any_usable, std::string_view note = "") const;
  void log_remarks() const;

 private:
  fs::path rejects_file_;
  std::unique_ptr<io::Journal> rejects_;
  int64_t rejected_ = 0, filtered_ = 0;
  std::map<std::string, int64_t> reasons_, filters_;
  Findings kept_;
};

}  // namespace headroom::data
