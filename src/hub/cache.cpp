#include "hub/cache.h"

#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "hub/client.h"
#include "io/names.h"

namespace headroom::hub {

Cache::Cache(const Name& name) : name_(name) {
  const std::string root = variable("HF_HUB_CACHE");
  std::string repository = name.repository;
  repository.replace(repository.find('/'), 1, "--");
  folder_ = fs::absolute(root.empty() ? home_folder() + "/hub" : root) / ("models--" + repository);
}

fs::path Cache::lock_file(const std::string& hash) const {
  return folder_.parent_path() / ".locks" / folder_.filename() / (hash + ".lock");
}

std::optional<std::string> Cache::known_commit() const {
  if (name_.is_pinned()) return name_.revision;
  const fs::path file = folder_ / "refs" / name_.revision;
  if (!io::is_file(file)) return std::nullopt;
  const std::string commit(trim(read_file(file, "the cache's note of a commit", kMiB)));
  return is_hash(commit, kSha1Digits) ? std::optional(commit) : std::nullopt;
}

void Cache::note_commit(const std::string& commit) const {
  if (known_commit() == commit) return;
  const fs::path file = folder_ / "refs" / name_.revision;
  make_folder(file.parent_path());
  write_file(file, commit);
}

std::vector<std::string> Cache::files(const std::string& commit) const {
  std::vector<std::string> names;
  if (!io::is_folder(snapshot(commit))) return names;
  for (const fs::path& path : io::list(snapshot(commit))) {
    if (io::is_file(path)) names.push_back(path.filename());
  }
  return names;
}

void Cache::link(const std::string& commit, const std::string& file,
                 const std::string& hash) const {
  const fs::path path = snapshot(commit) / file, target = fs::path("../../blobs") / hash;
  make_folder(snapshot(commit));
  if (io::link_target(path) != target) io::remove(path);
  io::insist("make the link", path, [&] {
    const int code = io::code_of(symlink(target.c_str(), path.c_str()));
    return code == EEXIST ? 0 : code;
  });
}

bool Cache::is_known_absent(const std::string& commit, const std::string& file) const {
  return io::is_file(folder_ / ".no_exist" / commit / file);
}

void Cache::note_absent(const std::string& commit, const std::string& file) const {
  if (is_known_absent(commit, file)) return;
  make_folder(folder_ / ".no_exist" / commit);
  write_file(folder_ / ".no_exist" / commit / file, "");
}

}  // namespace headroom::hub
