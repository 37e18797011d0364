#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/html.h"

// The parts that every page is made of.
namespace headroom::report {

// page.css and page.js.
extern const std::string_view kStyle, kScript;

struct Section {
  std::string title;
  Html body;  // A section with an empty body is left out.
};

// Returns a self-contained HTML file.
std::string page(std::string_view title, const Html& header, const std::vector<Section>& sections);

enum class Tone { kPlain, kGood, kBusy, kBad };
Html badge(std::string_view text, Tone tone);
Html note(std::string_view text);
Html warning(std::string_view text);

// A headline figure. `tiles` and `grid` set tiles and cards side by side.
Html tile(std::string_view name, std::string_view value, std::string_view detail);
Html tiles(const Html& each);
Html grid(const Html& cards);
Html card(std::string_view title, const Html& body, bool wide);

// A heading that ends in a space marks a column of numbers.
Html table(const std::vector<std::string>& headings, const std::vector<std::vector<Html>>& rows);

// A bar within a table cell, with a mark across it unless `mark` is negative. `filled` and `mark`
// are fractions of the bar's full width.
Html meter(double filled, double mark = -1);

std::string with_commas(int64_t number);

}  // namespace headroom::report
