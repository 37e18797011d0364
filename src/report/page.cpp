#include "report/page.h"

#include <algorithm>
#include <array>

namespace headroom::report {

std::string page(std::string_view title, const Html& header, const std::vector<Section>& sections) {
  Html links;
  Html body;
  int number = 0;
  for (const Section& section : sections) {
    if (section.body.empty()) continue;
    links += Html::of(R"(<a href="#part-{}">{}</a>)", ++number, section.title);
    body += Html::of("<section id=\"part-{}\"><h2>{}</h2>\n{}</section>\n", number, section.title,
                     section.body);
  }
  return Html::of(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{} · headroom</title>
<link rel="icon" href="data:,">
<style>{}</style>
</head>
<body>
<nav><b>headroom</b>{}</nav>
<main>
<header>{}</header>
{}</main>
<script>{}</script>
</body>
</html>
)",
                  title, Html::trusted(kStyle), links, header, body, Html::trusted(kScript))
      .markup();
}

Html badge(std::string_view text, Tone tone) {
  constexpr std::array kClasses = {"plain", "good", "busy", "bad"};
  return Html::of(R"(<span class="badge {}">{}</span>)", kClasses.at(static_cast<size_t>(tone)),
                  text);
}

Html note(std::string_view text) { return Html::of(R"(<p class="note">{}</p>)", text); }
Html warning(std::string_view text) { return Html::of(R"(<p class="warning">{}</p>)", text); }

Html tile(std::string_view name, std::string_view value, std::string_view detail) {
  return Html::of(R"(<div class="tile"><span>{}</span><b>{}</b><span>{}</span></div>)", name, value,
                  detail);
}

Html tiles(const Html& each) { return Html::of(R"(<div class="tiles">{}</div>)", each); }

Html grid(const Html& cards) {
  return cards.empty() ? cards : Html::of("<div class=\"grid\">\n{}</div>", cards);
}

Html card(std::string_view title, const Html& body, bool wide) {
  return Html::of("<div class=\"card{}\"><h3>{}</h3>{}</div>\n", wide ? " wide" : "", title, body);
}

Html table(const std::vector<std::string>& headings, const std::vector<std::vector<Html>>& rows) {
  const auto alignment = [&](size_t column) {
    return headings.at(column).ends_with(' ') ? Html::of(R"( class="number")") : Html();
  };
  Html head;
  for (size_t column = 0; column < headings.size(); ++column)
    head += Html::of("<th{}>{}</th>", alignment(column), headings[column]);
  Html body;
  for (const std::vector<Html>& row : rows) {
    Html cells;
    for (size_t column = 0; column < row.size(); ++column)
      cells += Html::of("<td{}>{}</td>", alignment(column), row[column]);
    body += Html::of("<tr>{}</tr>\n", cells);
  }
  return Html::of(
      R"(<div class="scroll"><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>)",
      head, body);
}

Html meter(double filled, double mark) {
  const auto percent = [](double share) { return share > 0 ? 100 * std::min(share, 1.0) : 0; };
  return Html::of(R"(<div class="meter"><i style="width:{:.1f}%"></i>{}</div>)", percent(filled),
                  mark >= 0 ? Html::of(R"(<u style="left:{:.1f}%"></u>)", percent(mark)) : Html());
}

std::string with_commas(int64_t number) {
  std::string text = std::to_string(number);
  for (int at = static_cast<int>(text.size()) - 3; at > (number < 0 ? 1 : 0); at -= 3)
    text.insert(at, ",");
  return text;
}

}  // namespace headroom::report
