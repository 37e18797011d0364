#include "hub/name.h"

#include <algorithm>
#include <cctype>

#include <array>
#include "base/error.h"
#include "base/printable.h"

namespace headroom::hub {

Name::Name(const fs::path& model) {
  const std::string text = model.native().substr(kScheme.size());
  const size_t mark = text.find('@');
  repository = text.substr(0, mark);
  if (repository.ends_with('/')) repository.pop_back();
  revision = mark == std::string::npos ? "main" : text.substr(mark + 1);
  if (is_repository(repository) && stays_inside(revision)) return;
  refuse("{:.200}: this is no name of a model. Write hf://OWNER/NAME, or hf://OWNER/NAME@REVISION.",
         printable(model.native()));
}

bool Name::is_pinned() const { return is_hash(revision, kSha1Digits); }

std::string Name::at(const std::string& commit) const {
  return fmt::format("{}{}@{}", kScheme, repository, commit);
}

// Two hyphens stand for the slash in the cache, so no name may have them.
bool is_repository(std::string_view text) {
  return std::ranges::count(text, '/') == 1 && stays_inside(text) && !text.starts_with('.') &&
         text.find("--") == std::string_view::npos;
}

bool is_hash(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool stays_inside(std::string_view path) {
  constexpr size_t kLongest = 200;
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("-_./+=").find(c) != std::string_view::npos;
  };
  const std::string parts = fmt::format("/{}/", path);
  return path.size() <= kLongest && std::ranges::all_of(path, is_plain) &&
         std::ranges::none_of(std::array{"//", "/./", "/../"}, [&](const char* bad) {
           return parts.find(bad) != std::string::npos;
         });
}

}  // namespace headroom::hub
