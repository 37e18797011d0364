#pragma once

#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "data/sources/source.h"
#include "tests/unit/data/dataset.h"

namespace headroom::data {

using test::contents_of;
using test::refusal_of;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

// What one entry gave.
struct Got {
  std::string id, text;
  std::vector<float> values;
  std::string problem;  // "FILE:LINE: REASON: MESSAGE", without the file's folder.

  bool operator==(const Got&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const Got& got) {
    return out << got.id << " `" << got.text << "` of " << got.values.size() << " " << got.problem;
  }
};

std::vector<Got> read_all(const fs::path& source, const SourceOptions& options = {});
// Of the bad entries, a line each.
std::string problems_of(const fs::path& source, const SourceOptions& options = {});
// The message that stops the whole source.
std::string why_stopped(const fs::path& source, const SourceOptions& options = {});

enum class Packing { kTar, kGzippedTar, kZip, kStoredZip };
using Members = std::vector<std::pair<std::string, std::string>>;
std::string packed(const Members& members, Packing packing = Packing::kTar);
std::string gzipped(const std::string& bytes);
std::string utf16(std::string_view text);  // Little-endian, with its mark.
std::string replaced(std::string text, std::string_view from, std::string_view to);

inline fs::path samples_folder() { return test::source_folder() / "tests/unit/sources/samples"; }

class Corpora : public Dataset {
 protected:
  // A part of a.wav.
  static std::vector<float> part(int first, int count) {
    const std::vector<float> all = noise(16000);
    return {all.begin() + first, all.begin() + first + count};
  }
  std::string wav() const { return contents_of(folder / "a.wav"); }

  // A Lhotse cut of a.wav. `in_recording` and `more` each start with a comma.
  static std::string cut(const std::string& supervisions = "", const std::string& in_recording = "",
                         const std::string& more = "");
};

}  // namespace headroom::data
