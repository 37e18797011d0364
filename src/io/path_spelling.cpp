#include "io/path_spelling.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>

#include "io/names.h"

namespace headroom {
namespace {

// Composes accents, and replaces look-alikes of ASCII characters with ASCII. A name that is not
// UTF-8 is left unchanged.
std::string look_of(const std::string& name) {
  constexpr auto kOptions = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_LUMP);
  utf8proc_uint8_t* mapped = nullptr;
  const auto bytes = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(name.data()),
                                  std::ssize(name), &mapped, kOptions);
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(mapped, std::free);
  return bytes < 0 ? name : std::string(mapped, mapped + bytes);
}

using NamesByLook = std::multimap<std::string, fs::path>;

// Caches the listings of large folders, because a manifest may spell every file in one differently
// from the disk.
std::shared_ptr<const NamesByLook> names_in(const fs::path& folder) {
  constexpr size_t kLargeFolder = 1000, kFoldersKept = 16;
  static std::mutex mutex;
  static std::map<fs::path, std::shared_ptr<const NamesByLook>> kept;
  const std::lock_guard lock(mutex);
  if (const auto known = kept.find(folder); known != kept.end()) return known->second;
  auto names = std::make_shared<NamesByLook>();
  try {
    for (const fs::path& entry : io::list(folder))
      names->emplace(look_of(entry.filename()), entry.filename());
  } catch (const IoError& error) {
    // A refusal only means that the folder is missing or forbidden.
    if (error.status() != ExitStatus::kRefused) throw;
  }
  if (names->size() < kLargeFolder) return names;
  if (kept.size() == kFoldersKept) kept.clear();
  return kept[folder] = names;
}

fs::path name_in(const fs::path& folder, const fs::path& name) {
  const auto is_ascii = [](unsigned char byte) { return byte < 0x80; };
  if (std::ranges::all_of(name.native(), is_ascii) || io::look_up(folder / name)) return name;
  const auto names = names_in(fs::absolute(folder / "."));
  const std::string look = look_of(name);
  return names->count(look) == 1 ? names->find(look)->second : name;
}

}  // namespace

fs::path as_spelt_on_disk(const fs::path& path) {
  fs::path found;
  for (const fs::path& part : path) found /= name_in(found, part);
  return found;
}

}  // namespace headroom
