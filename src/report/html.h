#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace headroom::report {

// HTML markup. Tags can come only from string literals in the code, so text from users is always
// escaped.
class Html {
 public:
  Html() = default;
  explicit Html(std::string_view text);

  // Fills a pattern's braces with markup, numbers or text, which is escaped.
  template <size_t kSize, class... Parts>
  static Html of(const char (&pattern)[kSize], const Parts&... parts) {
    Html html;
    html.markup_ = fmt::format(fmt::runtime(pattern), as_markup(parts)...);
    return html;
  }
  // For the page's own style sheet and script.
  static Html trusted(std::string_view markup) {
    Html html;
    html.markup_ = markup;
    return html;
  }

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }
  friend Html operator+(Html left, const Html& right) { return std::move(left += right); }

  bool empty() const { return markup_.empty(); }
  const std::string& markup() const { return markup_; }

 private:
  template <class Part>
  static auto as_markup(const Part& part) {
    if constexpr (std::is_arithmetic_v<Part>) {
      return part;
    } else {
      return Html(part).markup_;
    }
  }

  std::string markup_;
};

}  // namespace headroom::report
