// The entry point for libFuzzer. tests/fuzz/run builds it, and sets the variables.
#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "tests/fuzz/parsers.h"

namespace headroom::test {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Without a parser's name, lists them all. With one, writes its seeds.
const Parser& chosen_parser(const Workbench& bench) {
  const std::string name = variable("FUZZ_PARSER");
  for (const Parser& parser : parsers()) {
    if (name.empty()) fmt::print("{}\n", parser.name);
    if (parser.name != name) continue;
    int number = 0;
    for (const std::string& seed : bench.seeds_of(parser)) {
      write_file(fs::path(variable("FUZZ_CORPUS")) / fmt::format("seed-{}", number++), seed);
    }
    return parser;
  }
  std::exit(name.empty() ? 0 : 2);
}

const Workbench* bench = nullptr;
const Parser* parser = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  static const Workbench folder(variable("FUZZ_REPOSITORY"));
  bench = &folder;
  parser = &chosen_parser(folder);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  bench->feed(*parser, {reinterpret_cast<const char*>(bytes), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)

}  // namespace headroom::test
