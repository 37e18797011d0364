#include "data/prepare/findings.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "formats/json.h"

namespace headroom::data {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxListed = 50;

// Paths need not be UTF-8.
std::string line_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string line_of(const BadEntry& bad) {
  return line_of(Json{
      {"file", bad.file}, {"line", bad.line}, {"reason", bad.reason}, {"message", bad.message}});
}

}  // namespace

std::string Findings::to_text() const {
  std::string text;
  for (const BadEntry& each : bad) text += line_of(each);
  for (const auto& [words, remark] : remarks) {
    text +=
        line_of(Json{{"remark", words}, {"count", remark.count}, {"first", remark.first_place}});
  }
  return text;
}

Findings Findings::parse(std::string_view text, const fs::path& origin) {
  Findings findings;
  try {
    for (size_t start = 0; start < text.size();) {
      const size_t end = std::min(text.find('\n', start), text.size());
      const Json line = Json::parse(text.substr(start, end - start));
      start = end + 1;
      if (line.contains("remark")) {
        Remark& remark = findings.remarks[line.at("remark").get<std::string>()];
        if (remark.count == 0) remark.first_place = line.at("first");
        remark.count += line.at("count").get<int64_t>();
      } else {
        findings.bad.push_back(
            {line.at("file"), line.at("line"), line.at("reason"), line.at("message")});
      }
    }
  } catch (const Json::exception& error) {
    refuse("{}: this file is damaged ({}). Remove it.", origin.string(), error.what());
  }
  return findings;
}

Report::Report(fs::path rejects_file) : rejects_file_(std::move(rejects_file)) {
  if (!rejects_file_.empty()) rejects_ = std::make_unique<io::Journal>(rejects_file_, 0);
}

void Report::add(const Findings& findings) {
  for (const BadEntry& bad : findings.bad) {
    if (rejects_) rejects_->append(line_of(bad));
    ++(bad.is_filtered() ? filtered_ : rejected_);
    ++(bad.is_filtered() ? filters_ : reasons_)[bad.reason];
    if (bad.is_filtered()) continue;
    if (rejects_file_.empty() || kept_.bad.size() < kMaxListed) kept_.bad.push_back(bad);
  }
  for (const auto& [words, remark] : findings.remarks) {
    const auto [total, is_new] = kept_.remarks.emplace(words, remark);
    if (!is_new) total->second.count += remark.count;
  }
}

int64_t Report::remarked(const std::string& words) const {
  const auto remark = kept_.remarks.find(words);
  return remark != kept_.remarks.end() ? remark->second.count : 0;
}

void Report::close_file() {
  if (rejects_) rejects_->sync();
  rejects_.reset();
}

std::string Report::count_by_reason() const {
  std::vector<std::string> counts;
  counts.reserve(reasons_.size());
  for (const auto& [reason, count] : reasons_)
    counts.push_back(fmt::format("{} {}", count, reason));
  return fmt::format("{} bad {} ({})", rejected_, rejected_ == 1 ? "entry" : "entries",
                     join(counts, ", "));
}

std::string Report::count_by_filter() const {
  std::vector<std::string> counts;
  counts.reserve(filters_.size());
  for (const auto& [key, count] : filters_) counts.push_back(fmt::format("{} by {}", count, key));
  return join(counts, ", ");
}

std::string Report::listing() const {
  std::string lines = count_by_reason() + ":";
  for (const BadEntry& bad : kept_.bad) {
    lines += fmt::format("\n  {}:{}: {}", bad.file, bad.line, bad.message);
  }
  if (!listing_is_complete()) {
    lines += fmt::format("\n  and {} more. {} lists them all.", rejected_ - std::ssize(kept_.bad),
                         rejects_file_.string());
  }
  return lines;
}

void Report::refuse_bad_entries(bool any_usable, std::string_view note) const {
  refuse("the data has {}\n{}{}", listing(),
         any_usable ? "Fix them, or leave them out with data.on_bad=skip."
                    : "Fix them: no usable entry is left.",
         note);
}

void Report::log_remarks() const {
  for (const auto& [words, remark] : kept_.remarks) {
    log::warn("{} of the utterances {} (the first is at {})", remark.count, words,
              remark.first_place);
  }
}

}  // namespace headroom::data
