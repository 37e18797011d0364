#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "io/temp_folder.h"

// Every parser of people's files, as something to feed bytes to. libFuzzer does that through
// tests/fuzz/run, and a seeded test does it in CI.
namespace headroom::test {

class Workbench;

struct Parser {
  std::string name;
  // Reads the workbench's files, and returns how many items it could read. It may refuse bad input.
  // Whatever it accepts must keep the reader's promises, which it checks with require().
  std::function<int(const Workbench&)> read;
  std::string file;                // The file that the bytes replace.
  std::vector<std::string> seeds;  // More files that could take its place.
};

std::vector<Parser> data_parsers();
std::vector<Parser> model_parsers();
const std::vector<Parser>& parsers();  // Both lists.

void require(bool holds, const char* promise);

// A folder with a small corpus in every layout, and the files of a model in every format.
class Workbench {
 public:
  explicit Workbench(const fs::path& repository);

  const fs::path& folder() const { return folder_.path(); }
  std::string contents(const fs::path& name) const;
  void write(const fs::path& name, std::string_view bytes) const;

  std::vector<std::string> seeds_of(const Parser& parser) const;
  // Returns how many items could be read. Any failure but a refusal throws.
  int feed(const Parser& parser, std::string_view bytes) const;

 private:
  void add_data_files(const fs::path& repository) const;
  void add_model_files(const fs::path& repository) const;

  TempFolder folder_;
};

}  // namespace headroom::test
