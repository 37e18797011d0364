#include "tests/fuzz/parsers.h"

#include <fstream>
#include <stdexcept>

#include "base/error.h"
#include "base/units.h"

namespace headroom::test {

const std::vector<Parser>& parsers() {
  static const std::vector<Parser> all = [] {
    std::vector<Parser> both = data_parsers();
    for (Parser& parser : model_parsers()) both.push_back(std::move(parser));
    return both;
  }();
  return all;
}

void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(fmt::format("broken promise: {}", promise));
}

Workbench::Workbench(const fs::path& repository) {
  add_data_files(repository);
  add_model_files(repository);
}

std::string Workbench::contents(const fs::path& name) const {
  return read_file(folder_ / name, "a file of the workbench", kMiB);
}

void Workbench::write(const fs::path& name, std::string_view bytes) const {
  fs::create_directories((folder_ / name).parent_path());
  fs::remove(folder_ / name);  // Truncating a file makes ext4 flush it.
  std::ofstream(folder_ / name, std::ios::binary) << bytes;
}

std::vector<std::string> Workbench::seeds_of(const Parser& parser) const {
  std::vector<std::string> seeds = {contents(parser.file)};
  for (const std::string& name : parser.seeds) seeds.push_back(contents(name));
  return seeds;
}

int Workbench::feed(const Parser& parser, std::string_view bytes) const {
  write(parser.file, bytes);
  try {
    return parser.read(*this);
  } catch (const Error& error) {
    if (error.status() != ExitStatus::kRefused) throw;
    return 0;
  }
}

}  // namespace headroom::test
