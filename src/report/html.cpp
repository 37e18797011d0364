#include "report/html.h"

#include "base/unicode.h"

namespace headroom::report {

Html::Html(std::string_view text) {
  constexpr char32_t kReplacement = 0xFFFD;
  for (const char32_t point : code_points(text)) {
    switch (point) {
      case '&': markup_ += "&amp;"; break;
      case '<': markup_ += "&lt;"; break;
      case '>': markup_ += "&gt;"; break;
      case '"': markup_ += "&quot;"; break;
      case '\'': markup_ += "&#39;"; break;
      case '\r': break;
      default:
        const bool is_control = point < ' ' && point != '\n' && point != '\t';
        markup_ += to_utf8(is_control ? kReplacement : point);
    }
  }
}

}  // namespace headroom::report
