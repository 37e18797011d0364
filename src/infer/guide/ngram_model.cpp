#include "infer/guide/ngram_model.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "base/bad_input.h"
#include "base/text.h"
#include "base/unicode.h"
#include "base/units.h"
#include "io/names.h"
#include "io/text_file.h"

namespace headroom::infer {
namespace {

// ARPA files give <s>, and anything else that cannot occur, a log-probability of -99.
constexpr double kArpaNever = -99;

std::vector<std::string_view> arpa_fields(std::string_view line) {
  std::vector<std::string_view> fields;
  for (size_t end = 0, first = 0; (first = line.find_first_not_of(" \t", end)) != line.npos;) {
    end = std::min(line.find_first_of(" \t", first), line.size());
    fields.push_back(line.substr(first, end - first));
  }
  return fields;
}

class ArpaReader {
 public:
  ArpaReader(const fs::path& path, NgramModel& model) : path_(path), file_(path), model_(model) {}

  void read() {
    const std::vector<int64_t> counts = read_counts();
    // <unk> and </s> may have to be added.
    model_.ngrams = TreeBuilder<kernels::Ngram>(std::reduce(counts.begin(), counts.end()) + 2);
    for (size_t order = 1; order <= counts.size(); ++order) {
      expect(fmt::format("\\{}-grams:", order));
      for (int64_t i = 0; i < counts[order - 1]; ++i) {
        advance();
        if (line_.text.starts_with('\\'))
          complain(fmt::format("the header promises {} {}-grams, and there are {}",
                               counts[order - 1], order, i));
        add(order, order == counts.size());
      }
      advance();
    }
    expect("\\end\\");
    model_.unknown_word =
        add_if_missing(model_.words.contains("<UNK>") ? "<UNK>" : "<unk>", rarest_);
    model_.end_word = add_if_missing("</s>", 0);
    if (model_.words.contains("<s>"))
      model_.first_context = model_.ngrams.tree().child(kernels::kRoot, model_.words.at("<s>"));
  }

 private:
  [[noreturn]] void complain(std::string_view cause) const {
    refuse("{}:{}: {}. Copy this ARPA file again, or make it anew.", path_.string(), line_.number,
           printable(cause));
  }

  void advance() {
    std::optional<io::Line> line = file_.next_filled_line();
    if (!line) complain("the file ends before \\end\\");
    line_ = std::move(*line);
    line_.text = trim(line_.text);
    if (line_.too_long) complain("this line is too long");
    if (!is_utf8(line_.text))
      refuse("{}:{}: this line is not UTF-8. Convert the file with iconv.", path_.string(),
             line_.number);
  }

  void expect(const std::string& text) const {
    if (line_.text != text) complain(text + " should be here, after what the header has counted");
  }

  std::vector<int64_t> read_counts() {
    constexpr int kLinesTried = 1000;
    for (std::optional<io::Line> line; !line || trim(line->text) != "\\data\\";) {
      line = file_.next_filled_line();
      if (line && line->number <= kLinesTried) continue;
      refuse(
          "{}: this is not an ARPA file, which begins with \\data\\. Give the file that lmplz "
          "writes, and not a binary one.",
          path_.string());
    }
    // Even a compressed file takes a byte for each n-gram.
    auto room = static_cast<double>(std::min(io::size_of(path_), NgramModel::kMostNgrams));
    std::vector<int64_t> counts;
    for (advance(); line_.text.starts_with("ngram "); advance()) {
      const double count =
          parse_number(trim(line_.text.substr(line_.text.find('=') + 1))).value_or(-1);
      if (count < 0) complain("this is no count of n-grams");
      room -= count;
      if (room < 0) {
        refuse(
            "{}: it counts more n-grams than it can hold, or than the limit of {}. Copy it again, "
            "or prune it.",
            path_.string(), NgramModel::kMostNgrams);
      }
      counts.push_back(static_cast<int64_t>(count));
    }
    if (counts.empty() || counts.front() == 0) complain("the header counts no words");
    return counts;
  }

  float natural_log(std::string_view field) const {
    const std::optional<double> value = field == "-inf" ? kArpaNever : parse_number(field);
    if (!value || *value > -kArpaNever)
      complain(fmt::format("`{:.40}` is no log-probability", field));
    return static_cast<float>(std::max(*value, kArpaNever) * std::numbers::ln10);
  }

  void add(size_t order, bool is_longest) {
    const std::vector<std::string_view> fields = arpa_fields(line_.text);
    if (fields.size() != order + 1 && fields.size() != order + 2)
      complain(fmt::format("this is no {}-gram", order));
    if (order == 1) model_.words.emplace(fields[1], model_.words.size());
    int32_t context = kernels::kRoot;
    for (size_t i = 1; i < order; ++i) {
      context = model_.ngrams.tree().child(context, id_of(fields[i]));
      if (context < 0) complain("this n-gram's first words have no entry of their own");
    }
    const auto [id, is_new] = model_.ngrams.add(context, id_of(fields[order]));
    if (!is_new) complain("this n-gram is there twice");
    kernels::Ngram& ngram = model_.ngrams[id];
    ngram.log_probability = natural_log(fields.front());
    if (fields.size() > order + 1 && !is_longest) ngram.backoff = natural_log(fields.back());
    model_.ngrams.link_to_suffix(id);
    if (order == 1 && ngram.log_probability > kArpaNever)
      rarest_ = std::min(rarest_, ngram.log_probability);
  }

  int32_t id_of(std::string_view word) const {
    const auto found = model_.words.find(std::string(word));
    if (found == model_.words.end()) complain(fmt::format("`{:.60}` has no unigram", word));
    return found->second;
  }

  int32_t add_if_missing(const char* word, float log_probability) {
    const auto [place, is_new] = model_.words.emplace(word, model_.words.size());
    if (is_new) {
      model_.ngrams[model_.ngrams.add(kernels::kRoot, place->second).first].log_probability =
          log_probability;
    }
    return place->second;
  }

  fs::path path_;
  io::TextFile file_;
  NgramModel& model_;
  io::Line line_;
  float rarest_ = 0;
};

}  // namespace

NgramModel::NgramModel(const fs::path& arpa) { ArpaReader(arpa, *this).read(); }

std::vector<float> NgramModel::scores(std::span<const std::string> sentence) const {
  std::vector<float> all;
  int32_t context = first_context;
  for (const std::string& word : sentence) {
    const int32_t id = words.contains(word) ? words.at(word) : unknown_word;
    all.push_back(kernels::score_word(ngrams.tree(), context, id));
  }
  all.push_back(kernels::score_word(ngrams.tree(), context, end_word));
  return all;
}

float NgramModel::unigram(int32_t word) const {
  int32_t context = kernels::kRoot;
  return kernels::score_word(ngrams.tree(), context, word);
}

}  // namespace headroom::infer
