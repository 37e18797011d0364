#include "infer/scoring/short_names.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/unicode.h"

namespace headroom::scoring {
namespace {

// The last `parts` of the path.
fs::path tail_of(const fs::path& path, int64_t parts) {
  fs::path tail;
  auto part = path.end();
  std::advance(part, -std::min<int64_t>(parts, std::distance(path.begin(), path.end())));
  for (; part != path.end(); ++part) tail /= *part;
  return tail;
}

}  // namespace

std::vector<std::string> short_names(const std::vector<fs::path>& paths) {
  std::vector<fs::path> whole;
  whole.reserve(paths.size());
  for (const fs::path& path : paths)
    whole.push_back((fs::absolute(path) / "").lexically_normal().parent_path());
  std::vector<std::string> names;
  for (const fs::path& path : whole) {
    int64_t parts = 1;
    for (const fs::path& other : whole) {
      while (other != path && tail_of(other, parts) == tail_of(path, parts)) ++parts;
    }
    // A name may reach a terminal, so it must hold no control characters.
    const std::string tail = normalize_text(tail_of(path, parts).string());
    std::string name = tail;
    for (int copy = 2; std::ranges::count(names, name) > 0; ++copy)
      name = fmt::format("{} ({})", tail, copy);
    names.push_back(std::move(name));
  }
  return names;
}

}  // namespace headroom::scoring
