#include "data/sources/paths.h"

#include <algorithm>
#include <array>
#include <functional>
#include <sstream>

#include "base/error.h"
#include "base/units.h"
#include "io/names.h"

namespace headroom::data {
namespace {

bool is_number(std::string_view text) {
  constexpr size_t kMostDigits = 15;
  return !text.empty() && text.size() <= kMostDigits &&
         text.find_first_not_of("0123456789") == std::string_view::npos;
}

struct Range {
  std::string before, first, last, after;
};

std::optional<Range> find_range(const std::string& text) {
  constexpr std::array<std::array<std::string_view, 2>, 5> kBrackets = {
      {{"{", "}"}, {"_OP_", "_CL_"}, {"(", ")"}, {"[", "]"}, {"<", ">"}}};
  for (size_t dots = text.find(".."); dots != std::string::npos; dots = text.find("..", dots + 1)) {
    for (const auto& [open, close] : kBrackets) {
      const size_t start = text.rfind(open, dots), end = text.find(close, dots);
      if (start == std::string::npos || end == std::string::npos) continue;
      Range range{text.substr(0, start),
                  text.substr(start + open.size(), dots - start - open.size()),
                  text.substr(dots + 2, end - dots - 2), text.substr(end + close.size())};
      if (is_number(range.first) && is_number(range.last)) return range;
    }
  }
  return std::nullopt;
}

void expand_ranges(const std::string& text, std::vector<fs::path>& paths) {
  const std::optional<Range> range = find_range(text);
  if (!range || is_there(text)) {
    paths.emplace_back(text);
    return;
  }
  const int64_t first = leading_integer(range->first), last = leading_integer(range->last);
  const size_t digits = range->first.starts_with('0') ? range->first.size() : 1;
  for (int64_t number = first; number == first || number <= last; ++number) {
    if (last < first || std::ssize(paths) + last - number >= kMaxPatternFiles) {
      refuse("{}: a range must ascend, and may name {} files. Correct it.", text, kMaxPatternFiles);
    }
    expand_ranges(fmt::format("{}{:0{}}{}", range->before, number, digits, range->after), paths);
  }
}

void for_each_in(const fs::path& folder, const std::function<void(const fs::path&)>& visit) {
  for (const fs::path& path : io::list(folder)) {
    if (!path.filename().native().starts_with('.')) visit(path);
  }
}

}  // namespace

bool is_there(const fs::path& path) { return io::look_up(path).has_value(); }

bool is_folder(const fs::path& path) { return io::is_folder(path); }

fs::path folder_of(const fs::path& file) { return fs::absolute(file).parent_path(); }

std::vector<fs::path> expand_list(const fs::path& list) {
  if (list.empty() || is_there(list)) return {list};
  std::vector<fs::path> paths;
  std::istringstream parts(list.string());
  for (std::string part; std::getline(parts, part, ',');) expand_ranges(part, paths);
  if (is_there(paths.front())) return paths;
  paths.clear();
  expand_ranges(list.string(), paths);  // The comma may be part of a name.
  return paths;
}

std::vector<fs::path> contents_of_folder(const fs::path& folder) {
  std::vector<fs::path> paths;
  for_each_in(folder, [&](const fs::path& path) { paths.push_back(path); });
  std::sort(paths.begin(), paths.end(),
            [](const fs::path& a, const fs::path& b) { return a.native() < b.native(); });
  return paths;
}

std::optional<int64_t> number_in(std::string_view name, std::string_view prefix,
                                 std::string_view suffix) {
  if (name.ends_with(".gz")) name.remove_suffix(3);
  if (!name.starts_with(prefix)) return std::nullopt;
  name.remove_prefix(prefix.size());
  if (!name.ends_with(suffix)) return std::nullopt;
  name.remove_suffix(suffix.size());
  return is_number(name) ? std::optional(leading_integer(name)) : std::nullopt;
}

std::vector<fs::path> numbered_files(const fs::path& folder, std::string_view prefix,
                                     std::string_view suffix) {
  std::vector<std::pair<int64_t, fs::path>> numbered;
  for_each_in(folder, [&](const fs::path& path) {
    const auto number = number_in(path.filename().native(), prefix, suffix);
    if (number) numbered.emplace_back(*number, path);
  });
  std::sort(numbered.begin(), numbered.end());
  std::vector<fs::path> paths;
  for (size_t i = 0; i < numbered.size(); ++i) {
    // `gunzip -k` leaves the same shard twice.
    if (i == 0 || numbered[i].first != numbered[i - 1].first) paths.push_back(numbered[i].second);
  }
  return paths;
}

std::vector<fs::path> recipe_folders(const fs::path& listing_folder) {
  constexpr int kLevelsUp = 3;
  std::vector<fs::path> folders = {fs::current_path()};
  fs::path folder = folder_of((listing_folder / "any").lexically_normal()).lexically_normal();
  for (int level = 0; level <= kLevelsUp; ++level, folder = folder.parent_path()) {
    if (std::count(folders.begin(), folders.end(), folder) == 0) folders.push_back(folder);
  }
  return folders;
}

}  // namespace headroom::data
