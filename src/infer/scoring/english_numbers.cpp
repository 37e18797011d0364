#include "infer/scoring/english_numbers.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

namespace headroom::scoring {
namespace {

enum class Form { kCardinal, kOrdinal, kDecade };

struct NumberNames {
  int64_t value;
  std::array<std::string_view, 3> by_form;
};

constexpr NumberNames kNumberNames[] = {{0, {"zero"}},
                                        {1, {"one", "first"}},
                                        {2, {"two", "second"}},
                                        {3, {"three", "third"}},
                                        {4, {"four", "fourth"}},
                                        {5, {"five", "fifth"}},
                                        {6, {"six", "sixth"}},
                                        {7, {"seven", "seventh"}},
                                        {8, {"eight", "eighth"}},
                                        {9, {"nine", "ninth"}},
                                        {10, {"ten", "tenth"}},
                                        {11, {"eleven", "eleventh"}},
                                        {12, {"twelve", "twelfth"}},
                                        {13, {"thirteen", "thirteenth"}},
                                        {14, {"fourteen", "fourteenth"}},
                                        {15, {"fifteen", "fifteenth"}},
                                        {16, {"sixteen", "sixteenth"}},
                                        {17, {"seventeen", "seventeenth"}},
                                        {18, {"eighteen", "eighteenth"}},
                                        {19, {"nineteen", "nineteenth"}},
                                        {20, {"twenty", "twentieth", "twenties"}},
                                        {30, {"thirty", "thirtieth", "thirties"}},
                                        {40, {"forty", "fortieth", "forties"}},
                                        {50, {"fifty", "fiftieth", "fifties"}},
                                        {60, {"sixty", "sixtieth", "sixties"}},
                                        {70, {"seventy", "seventieth", "seventies"}},
                                        {80, {"eighty", "eightieth", "eighties"}},
                                        {90, {"ninety", "ninetieth", "nineties"}},
                                        {100, {"hundred", "hundredth"}},
                                        {1'000, {"thousand", "thousandth"}},
                                        {1'000'000, {"million", "millionth"}},
                                        {1'000'000'000, {"billion", "billionth"}},
                                        {1'000'000'000'000, {"trillion", "trillionth"}}};

const std::map<std::string_view, std::string_view> kCurrencySigns = {
    {"dollar", "$"}, {"dollars", "$"}, {"pound", "£"},
    {"pounds", "£"}, {"euro", "€"},    {"euros", "€"}};

constexpr std::string_view kDigits = "0123456789";

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of(kDigits) == std::string_view::npos;
}

// Splits or joins a written number as it is spoken: "1,000" becomes "1000", "10:30" becomes "10
// 30", "10pm" becomes "10 pm", and "1980's" becomes "1980s".
void append_as_spoken(std::string word, std::vector<std::string>& words) {
  if (!is_digits(word.substr(0, 1))) return words.push_back(std::move(word));
  if (word.ends_with("0's")) word.erase(word.size() - 2, 1);
  const size_t end = std::min(word.find_first_not_of("0123456789.,:"), word.size());
  const std::string rest = word.substr(end);
  words.emplace_back();
  for (size_t i = 0; i < end; ++i) {
    const size_t digits = std::min(word.find_first_not_of(kDigits, i + 1), end) - i - 1;
    if (word.compare(i, 3, ":00") == 0 && digits == 2) {
      i += 2;
    } else if (word[i] == ':' || (word[i] == ',' && digits != 3)) {
      words.emplace_back();
    } else if (word[i] != ',') {
      words.back() += word[i];
    }
  }
  if (rest == "am" || rest == "pm") words.emplace_back();
  words.back() += rest;
}

// A whole number, and the index of the word after it.
struct Integer {
  int64_t value;
  Form form;
  size_t end;

  bool can_go_on() const { return form == Form::kCardinal; }
};

// Like Integer, but held as digits, so that it can have any size and a fraction.
struct Numeral {
  std::string whole, fraction;
  Form form;
  size_t end;

  bool is_plain() const { return form == Form::kCardinal && fraction.empty(); }

  std::string text() const {
    if (form == Form::kCardinal) return fraction.empty() ? whole : whole + "." + fraction;
    if (form == Form::kDecade) return whole + "s";
    constexpr std::array kEndings = {"th", "st", "nd", "rd"};
    const size_t last = whole.back() - '0';
    const bool is_teen = whole.size() > 1 && whole[whole.size() - 2] == '1';
    return whole + kEndings.at(is_teen || last > 3 ? 0 : last);
  }
};

// Each function reads the longest number of its kind that begins at the word `at`, if any.
class NumberReader {
 public:
  explicit NumberReader(const std::vector<std::string>& words) {
    for (const std::string& each : words) append_as_spoken(each, words_);
  }

  std::vector<std::string> all() const {
    std::vector<std::string> written;
    for (size_t at = 0; at < words_.size();) {
      if (const auto found = quantity(at)) {
        written.push_back(found->first);
        at = found->second;
        if ((word(at) == "a" || word(at) == "p") && word(at + 1) == "m") {
          written.push_back(words_[at] + "m");
          at += 2;
        }
      } else {
        written.push_back(word(at) == "%" ? "percent" : words_[at]);
        ++at;
      }
    }
    return written;
  }

 private:
  std::string_view word(size_t at) const {
    return at < words_.size() ? words_[at] : std::string_view();
  }
  size_t after_and(size_t at) const { return word(at) == "and" ? at + 1 : at; }

  // Reads a number of a single word. Digits count too, so that "30 second" and "thirty second" are
  // read alike.
  std::optional<Integer> named(size_t at, int64_t least, int64_t most) const {
    static const auto kByName = [] {
      std::map<std::string, std::pair<int64_t, Form>, std::less<>> names;
      for (const auto& [value, by_form] : kNumberNames) {
        for (size_t form = 0; form < by_form.size() && !by_form[form].empty(); ++form)
          names[std::string(by_form[form])] = {value, static_cast<Form>(form)};
      }
      for (int value = 0; value < 100; ++value)
        names[std::to_string(value)] = {value, Form::kCardinal};
      return names;
    }();
    const auto found = kByName.find(word(at));
    if (found == kByName.end()) return std::nullopt;
    const auto [value, form] = found->second;
    if (value < least || value > most) return std::nullopt;
    return Integer{value, form, at + 1};
  }
  std::optional<Integer> multiplier(size_t at) const { return named(at, 100, INT64_MAX); }

  std::optional<Integer> below_hundred(size_t at) const {
    const std::optional<Integer> tens = named(at, 1, 99);
    if (!tens || !tens->can_go_on() || tens->value < 20 || tens->value % 10 != 0) return tens;
    const std::optional<Integer> unit = named(tens->end, 1, 9);
    return unit ? Integer{tens->value + unit->value, unit->form, unit->end} : tens;
  }

  // Up to "ninety-nine hundred and ninety-nine". "A hundred" and "hundred" are "one hundred".
  std::optional<Integer> hundreds(size_t at, bool is_first) const {
    std::optional<Integer> count = below_hundred(at);
    const size_t after_article = word(at) == "a" ? at + 1 : at;
    if (is_first && multiplier(after_article)) count = {1, Form::kCardinal, after_article};
    if (!count || !count->can_go_on()) return count;
    const std::optional<Integer> hundred = named(count->end, 100, 100);
    if (!hundred) return count;
    const Integer round{100 * count->value, hundred->form, hundred->end};
    const std::optional<Integer> rest = below_hundred(after_and(round.end));
    // "One hundred and two hundred" is two numbers.
    if (!round.can_go_on() || !rest || named(rest->end, 100, 100)) return round;
    return Integer{round.value + rest->value, rest->form, rest->end};
  }

  std::optional<Integer> integer(size_t at) const {
    std::optional<Integer> total;
    for (int64_t last_scale = INT64_MAX; !total || total->can_go_on();) {
      const std::optional<Integer> part = hundreds(total ? after_and(total->end) : at, !total);
      if (!part) break;
      const int64_t so_far = total ? total->value : 0;
      const std::optional<Integer> scale = multiplier(part->end);
      if (!scale || !part->can_go_on()) return Integer{so_far + part->value, part->form, part->end};
      if (scale->value >= last_scale) break;
      last_scale = scale->value;
      total = {so_far + part->value * scale->value, scale->form, scale->end};
    }
    return total;
  }

  bool is_oh(size_t at) const { return word(at) == "oh" || word(at) == "o"; }

  // The digits that are read out after "point".
  void read_fraction(Numeral& number) const {
    for (size_t at = number.end + 1;; at = number.end) {
      const std::optional<Integer> part = below_hundred(at);
      if (part && part->can_go_on()) {
        number.fraction += std::to_string(part->value);
        number.end = part->end;
      } else if (is_oh(at) || named(at, 0, 0)) {
        number.fraction += '0';
        number.end = at + 1;
      } else {
        return;
      }
    }
  }

  // Reads the part of a number before any "point" or multiplier, in words or in digits.
  std::optional<Numeral> leading_part(size_t at) const {
    if (const auto found = integer(at))
      return Numeral{std::to_string(found->value), "", found->form, found->end};
    const std::string text(word(at) == "zero" ? "0" : word(at));
    const size_t point = text.find('.');
    Numeral number{text.substr(0, point), point == std::string::npos ? "" : text.substr(point + 1),
                   Form::kCardinal, at + 1};
    if (!is_digits(number.whole) || !(number.fraction.empty() || is_digits(number.fraction)))
      return std::nullopt;
    return number;
  }

  std::optional<Numeral> numeral(size_t at) const {
    std::optional<Numeral> number = leading_part(at);
    if (!number) return number;
    if (number->is_plain() && word(number->end) == "point") read_fraction(*number);
    if (number->is_plain() && word(number->end) == "and" && word(number->end + 1) == "a" &&
        word(number->end + 2) == "half") {
      number->fraction = "5";
      number->end += 3;
    }
    while (number->form == Form::kCardinal) {
      const std::optional<Integer> scale = multiplier(number->end);
      if (!scale) break;
      const size_t places = std::to_string(scale->value).size() - 1;
      number->fraction.resize(std::max(places, number->fraction.size()), '0');
      std::string whole = number->whole + number->fraction.substr(0, places);
      whole.erase(0, std::min(whole.find_first_not_of('0'), whole.size() - 1));
      number = {whole, number->fraction.substr(places), scale->form, scale->end};
    }
    return number;
  }

  // Numbers in a row, such as "nineteen oh five".
  std::optional<Numeral> digit_string(size_t at) const {
    std::optional<Numeral> number = numeral(at);
    while (number && number->is_plain()) {
      size_t next_at = number->end;
      while (is_oh(next_at)) ++next_at;
      std::optional<Numeral> next = numeral(next_at);
      if (!next || next->form == Form::kOrdinal) break;
      number->whole.append(next_at - number->end, '0').append(next->whole);
      next->whole = std::move(number->whole);
      number = std::move(next);
    }
    return number;
  }

  // Reads an amount such as "five cents", as a fraction of two digits: 0.05.
  std::optional<Numeral> cents(size_t at) const {
    const std::optional<Integer> count = below_hundred(at);
    if (!count || !count->can_go_on() ||
        (word(count->end) != "cent" && word(count->end) != "cents"))
      return std::nullopt;
    return Numeral{"0", std::to_string(100 + count->value).substr(1), Form::kCardinal,
                   count->end + 1};
  }

  // A number with its sign of money or percent, and the index of the word after it.
  std::optional<std::pair<std::string, size_t>> quantity(size_t at) const {
    if (const auto change = cents(at)) return std::pair{"$" + change->text(), change->end};
    std::string sign;
    if (word(at) == "$" || word(at) == "£" || word(at) == "€") sign = word(at);
    std::optional<Numeral> number = sign.empty() ? digit_string(at) : numeral(at + 1);
    if (!number) return std::nullopt;
    if (number->form != Form::kCardinal) return std::pair{sign + number->text(), number->end};
    if (word(number->end) == "%") return std::pair{sign + number->text() + "%", number->end + 1};
    if (const auto named_sign = kCurrencySigns.find(word(number->end));
        named_sign != kCurrencySigns.end()) {
      sign = named_sign->second;
      ++number->end;
    }
    if (!sign.empty() && number->fraction == "00") number->fraction.clear();
    if (const auto change = cents(after_and(number->end));
        change && !sign.empty() && number->is_plain()) {
      number->fraction = change->fraction;
      number->end = change->end;
    }
    return std::pair{sign + number->text(), number->end};
  }

  std::vector<std::string> words_;
};

}  // namespace

std::vector<std::string> with_numbers_in_digits(const std::vector<std::string>& words) {
  return NumberReader(words).all();
}

}  // namespace headroom::scoring
