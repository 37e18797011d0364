#include "data/sources/tarred_set.h"

#include <algorithm>

#include "base/unicode.h"
#include "data/sources/paths.h"
#include "data/sources/source_context.h"

namespace headroom::data {
namespace {

constexpr const char* kShardedManifests = "sharded_manifests";

// Further spans of name.wav are listed as name-sub1.wav, name-sub2.wav and so on.
std::string without_span_number(const std::string& name) {
  const size_t mark = name.rfind("-sub");
  if (mark == std::string::npos) return name;
  const size_t end = std::min(name.find('.', mark), name.size());
  if (!number_in(std::string_view(name).substr(mark, end - mark), "-sub", "")) return name;
  return name.substr(0, mark) + name.substr(end);
}

}  // namespace

std::vector<fs::path> tarred_manifests_in(const fs::path& folder) {
  // A set that has been added to has a manifest for each version, which includes the earlier ones.
  const auto versions = numbered_files(folder, "tarred_audio_manifest_version_", ".json");
  if (!versions.empty()) return {versions.back()};
  if (fs::path whole = folder / "tarred_audio_manifest.json"; is_there(whole)) return {whole};
  if (is_folder(folder / kShardedManifests)) {
    return numbered_files(folder / kShardedManifests, "manifest_", ".json");
  }
  std::vector<fs::path> manifests = numbered_files(folder, "manifest_", ".json");
  for (const fs::path& bucket : numbered_files(folder, "bucket", "")) {
    const std::vector<fs::path> own = tarred_manifests_in(bucket);
    if (own.empty()) refuse("{}: this bucket has no manifest. Copy it again.", bucket.string());
    manifests.insert(manifests.end(), own.begin(), own.end());
  }
  return manifests;
}

TarredSet::TarredSet(const fs::path& manifest, SourceContext& context, FindLines find_lines)
    : context_(context), find_lines_(std::move(find_lines)), folder_(folder_of(manifest)) {
  if (folder_.lexically_normal().string().ends_with(kShardedManifests)) {
    folder_ = folder_.lexically_normal().parent_path();
  }
  tars_ = numbered_files(folder_, "audio_", ".tar");
  for (const fs::path& tar : tars_) {
    numbers_.push_back(number_in(tar.filename().native(), "audio_", ".tar").value_or(0));
  }
}

AudioPlace TarredSet::place_of(const std::string& name, std::optional<int64_t> shard,
                               int64_t line) const {
  fs::path tar = tars_.front();
  if (shard) {
    const auto number = std::lower_bound(numbers_.begin(), numbers_.end(), *shard);
    tar = number != numbers_.end() && *number == *shard
              ? tars_[number - numbers_.begin()]
              : folder_ / fmt::format("audio_{}.tar", *shard);
    context_.check_archive(tar);
  } else if (!checked_all_.exchange(true)) {
    for (const fs::path& each : tars_) context_.check_archive(each);
  }
  return {tar, [=, this](AudioReader& reader, AudioSpan span) {
            const Choice choice = choose(name, shard, tar, line);
            io::ByteRange bytes = choice.archive->open(*choice.member);
            span.path = fmt::format("{}:{}", bytes.name(), choice.member->start);
            return reader.read(span, [&] { return bytes; });
          }};
}

std::vector<TarredSet::Choice> TarredSet::members_called(const std::string& name,
                                                         const fs::path& tar) const {
  const auto archive = context_.archive(tar, kMissingAudio);
  const io::Archive::Member* last = archive->find(name);
  if (last == nullptr) last = archive->find(without_span_number(name));
  if (last == nullptr) return {};
  if (!archive->has_repeated_names()) return {{archive, last}};
  std::vector<Choice> all;
  for (const io::Archive::Member& member : archive->members()) {
    if (member.name == last->name) all.push_back({archive, &member});
  }
  return all;
}

std::set<size_t> TarredSet::tars_that_may_hold(const std::string& name) const {
  const auto hash_of = [](const std::string& path) {
    return std::hash<std::string>()(path.substr(path.rfind('/') + 1));
  };
  const std::lock_guard lock(mutex_);
  if (!tars_by_name_) {
    std::vector<std::pair<size_t, size_t>> all;
    for (size_t index = 0; index < tars_.size(); ++index) {
      try {
        const auto archive = context_.archive(tars_[index], kMissingAudio);
        for (const io::Archive::Member& member : archive->members())
          all.emplace_back(hash_of(member.name), index);
      } catch (const BadInput& problem) {
        unreadable_ = problem;
      }
    }
    std::ranges::sort(all);
    tars_by_name_ = std::move(all);
  }
  std::set<size_t> found;
  for (const std::string& spelling : {name, std::string(without_span_number(name))}) {
    const std::pair<size_t, size_t> first{hash_of(to_nfc(spelling)), 0};
    for (auto at = std::ranges::lower_bound(*tars_by_name_, first);
         at != tars_by_name_->end() && at->first == first.first; ++at)
      found.insert(at->second);
  }
  return found;
}

std::vector<int64_t> TarredSet::lines_with(const std::string& name,
                                           std::optional<int64_t> shard) const {
  const auto lines =
      lines_.get(std::to_string(shard.value_or(-1)), [&] { return find_lines_(shard); });
  const auto found = lines->find(name);
  return found != lines->end() ? found->second : std::vector<int64_t>();
}

TarredSet::Choice TarredSet::choose(const std::string& name, std::optional<int64_t> shard,
                                    const fs::path& tar, int64_t line) const {
  std::vector<Choice> members;
  if (shard) {
    members = members_called(name, tar);
    if (members.empty())
      reject(kMissingAudio, "{} has no member {:.300}. Check `shard_id`.", tar.string(), name);
  } else {
    for (const size_t index : tars_that_may_hold(name))
      std::ranges::copy(members_called(name, tars_[index]), std::back_inserter(members));
    if (members.empty() && unreadable_) throw BadInput(*unreadable_);
    if (members.empty()) {
      reject(kMissingAudio, "{:.300} is not in {}, nor in any of its tars. Check the path.", name,
             folder_.string());
    }
  }
  if (members.size() == 1) return members.front();
  // NeMo writes the lines and the members in the same order.
  const std::vector<int64_t> lines = lines_with(name, shard);
  if (lines.size() == members.size() && std::ranges::count(lines, line) == 1)
    return members[std::ranges::find(lines, line) - lines.begin()];
  reject("repeated member",
         "{} members of {} are called {:.300}, and {} lines name it, so it is not known which is "
         "meant. Make the tars again, with a name of its own for each member.",
         members.size(), shard ? tar.string() : "the tars", name,
         std::max<size_t>(lines.size(), 1));
}

}  // namespace headroom::data
