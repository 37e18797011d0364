#include "train/setup/tuning_cache.h"

#include "base/checksum.h"
#include "base/log.h"
#include "formats/json_file.h"
#include "io/names.h"

namespace headroom::train {
namespace {

// As the XDG Base Directory Specification has it.
fs::path user_cache_folder() {
  const char *cache = std::getenv("XDG_CACHE_HOME"), *home = std::getenv("HOME");
  if (cache != nullptr && *cache == '/') return cache;
  return home != nullptr && *home == '/' ? fs::path(home) / ".cache" : fs::path();
}

std::string program_identity() {
  const std::optional<struct stat> program = io::look_up("/proc/self/exe");
  return program ? fmt::format("{} {}", program->st_size, program->st_mtime) : "";
}

}  // namespace

TuningCache::TuningCache(const std::string& subject) {
  if (const fs::path folder = user_cache_folder(); !folder.empty())
    file_ = folder / "headroom" / "tuning" /
            fmt::format("{:016x}.json", checksum(program_identity() + subject));
}

std::optional<KernelChoices> TuningCache::load() const {
  try {
    if (!io::is_file(file_)) return std::nullopt;
    return with_json_file(
        file_, "the choice of kernels",
        [](const nlohmann::json& json) -> std::optional<KernelChoices> {
          // cuBLASLt trusts the bits of an algorithm, so a file that has been changed is not used.
          const nlohmann::json& body = json.at("choices");
          if (json.at("checksum") != checksum(body.dump())) return std::nullopt;
          KernelChoices choices{body.at("declined")};
          for (const nlohmann::json& each : body.at("products"))
            choices.products.push_back({each.at("kind"), each.at("sizes"), each.at("algorithm")});
          return choices;
        });
  } catch (const Error&) {
    log::warn("cannot use {}, so the kernels are timed again", file_.string());
    return std::nullopt;
  }
}

void TuningCache::save(const KernelChoices& choices) const {
  if (file_.empty()) return;
  nlohmann::json body = {{"declined", choices.declined}, {"products", nlohmann::json::array()}};
  for (const auto& [kind, sizes, algorithm] : choices.products)
    body["products"].push_back({{"kind", kind}, {"sizes", sizes}, {"algorithm", algorithm}});
  try {
    make_folder(file_.parent_path());
    write_file(file_,
               nlohmann::json{{"choices", body}, {"checksum", checksum(body.dump())}}.dump());
  } catch (const Error&) {
    log::info(
        "cannot write {}, so the next start times the kernels again. XDG_CACHE_HOME can name "
        "another folder",
        file_.string());
  }
}

}  // namespace headroom::train
