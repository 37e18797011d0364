#include "data/prepare/staging.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "io/names.h"
#include "io/reader.h"

namespace headroom::data {
namespace {

constexpr const char* kBusy = "another import is writing here";
constexpr const char* kBusyRemedy = "Wait for it to end, or choose another folder.";
// This file lists the staged shards' names in the store's order, one per line, so that an
// interrupted publish() can be undone.
constexpr const char* kOrderFile = "order";

void move_if_there(const fs::path& from, const fs::path& to) {
  if (io::exists(from)) io::rename(from, to);
}

bool is_store_part(const fs::path& path) {
  const std::string name = path.filename().string();
  return (name.starts_with("shard-") && name.ends_with(".h5")) || name == kRejectsFile ||
         name == kStampsFile || name.starts_with(kCatalogFile);
}

}  // namespace

void Staging::withdraw(const fs::path& store) {
  io::remove(store / kStagingFolder);
  make_folder(store / kStagingFolder);
  io::remove(store / kCatalogFile);
  io::remove(store / kStampsFile);
}

Staging::Staging(fs::path store) : store_(std::move(store)), folder_(store_ / kStagingFolder) {
  store_existed_ = io::look_up(store_).has_value();
  left_over();  // Refuse someone else's folder before anything is written to it.
  make_folder(folder_);
  lease_.emplace(folder_, Lease::Refusal{kBusy, kBusyRemedy});
  if (is_store(store_)) refuse("{}: {}. {}", store_.string(), kBusy, kBusyRemedy);
  size_t number = 0;
  io::for_each_line(folder_ / kOrderFile, [&](std::string_view shard) {
    move_if_there(store_ / shard_file(number++), folder_ / fs::path(trim(shard)).filename());
  });
  move_if_there(store_ / kStampsFile, folder_ / kStampsFile);
  for (const fs::path& path : left_over()) io::remove(path);
  io::remove(folder_ / kOrderFile);
  io::remove(folder_ / kRejectsFile);
}

Staging::~Staging() {
  std::error_code ignored;
  const auto is_of_use = [&](const fs::path& path) {
    return is_part_record(path) || (path.filename() == kRejectsFile && io::size_of(path) > 0);
  };
  bool remove = false;
  try {
    remove = is_store(store_) || std::ranges::none_of(io::list(folder_), is_of_use);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): what cannot be seen may be of use.
  }
  if (remove) io::discard(folder_);
  lease_.reset();
  if (!remove) return;
  // Try again now that the lease is closed: NFS cannot remove a folder while a file in it is open.
  fs::remove(folder_, ignored);
  if (!store_existed_) fs::remove(store_, ignored);
}

std::vector<fs::path> Staging::left_over() const {
  const auto status = io::look_up(store_);
  if (!status) return {};
  const bool is_folder = S_ISDIR(status->st_mode);
  std::vector<fs::path> contents = is_folder ? io::list(store_) : std::vector<fs::path>();
  const bool was_cut_short = std::erase(contents, folder_) > 0;
  if (!is_folder || !(was_cut_short ? std::all_of(contents.begin(), contents.end(), is_store_part)
                                    : contents.empty())) {
    refuse("{}: something else is here already. Choose a new or empty folder for the store.",
           store_.string());
  }
  return contents;
}

std::vector<ImportPart> Staging::parts() const {
  std::vector<ImportPart> parts;
  for (const fs::path& file : io::list(folder_)) {
    if (auto part = ImportPart::load(file)) parts.push_back(std::move(*part));
  }
  std::sort(parts.begin(), parts.end(),
            [](const ImportPart& a, const ImportPart& b) { return a.record < b.record; });
  return parts;
}

std::vector<ImportPart> Staging::keep_only(
    const std::function<bool(const ImportPart&)>& keeps) const {
  std::vector<ImportPart> kept;
  std::set<fs::path> files = {folder_ / Lease::kLockName, folder_ / Lease::kNoteName,
                              folder_ / kStampsFile, folder_ / kRejectsFile};
  for (ImportPart& part : parts()) {
    if (!keeps(part)) continue;
    files.insert({part.record, part.shard()});
    kept.push_back(std::move(part));
  }
  for (const fs::path& file : io::list(folder_)) {
    if (!files.contains(file)) io::discard(file);
  }
  return kept;
}

void Staging::publish(const std::vector<ImportPart>& parts, Catalog catalog) const {
  std::vector<fs::path> shards;
  std::string order;
  for (const ImportPart& part : parts) {
    if (part.summary.utterances == 0) continue;
    catalog.shards.push_back({shard_file(shards.size()), part.shard_checksum, part.entries});
    shards.push_back(part.shard());
    order += part.shard().filename().string() + "\n";
  }
  write_file(folder_ / kOrderFile, order);
  for (size_t i = 0; i < shards.size(); ++i) io::rename(shards[i], store_ / shard_file(i));
  io::rename(folder_ / kStampsFile, store_ / kStampsFile);
  if (catalog.summary.skipped + catalog.summary.filtered > 0)
    move_if_there(folder_ / kRejectsFile, store_ / kRejectsFile);
  sync_to_disk(store_);
  write_catalog(store_, catalog);
}

}  // namespace headroom::data
