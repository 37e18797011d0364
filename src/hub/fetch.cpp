#include "hub/fetch.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "formats/json_file.h"
#include "hub/download.h"
#include "io/names.h"

namespace headroom::hub {
namespace {

using FileNames = std::set<std::string>;

constexpr const char* kConfig = "config.json";
constexpr std::array kCompanions = {"generation_config.json",
                                    "preprocessor_config.json",
                                    "processor_config.json",
                                    "tokenizer.json",
                                    "tokenizer_config.json",
                                    "vocab.json",
                                    "merges.txt",
                                    "added_tokens.json",
                                    "special_tokens_map.json"};
constexpr std::array kWeights = {"model.safetensors", "model.safetensors.index.json",
                                 "pytorch_model.bin", "pytorch_model.bin.index.json"};

bool is_offline() {
  const std::string value = ascii_lower(variable("HF_HUB_OFFLINE"));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

bool is_plain_name(const std::string& file) {
  return stays_inside(file) && file.find('/') == std::string::npos;
}

// Calls `need` for each file that headroom reads of those that are `present`, and reads some of
// them in `folder` afterwards. Returns false if they make no model.
bool choose_files(const FileNames& present, const fs::path& folder,
                  const std::vector<std::string>& types,
                  const std::function<void(const std::string&)>& need) {
  const auto has = [&](const std::string& file) { return present.contains(file); };
  std::vector<std::string> archives;
  std::ranges::copy_if(present, std::back_inserter(archives),
                       [](const std::string& file) { return file.ends_with(".nemo"); });
  const auto* const weights = std::ranges::find_if(kWeights, has);
  if (has(kConfig) && weights != kWeights.end()) {
    need(kConfig);
    const std::string type =
        with_json_file(folder / kConfig, "the model's config",
                       [](const auto& json) { return json.value("model_type", ""); });
    if (std::ranges::count(types, type) > 0) {
      std::ranges::for_each(kCompanions, need);
      need(*weights);
      if (!std::string_view(*weights).ends_with(".json")) return true;
      with_json_file(folder / *weights, "the list of the weights' files", [&](const auto& index) {
        for (const std::string& shard :
             FileNames(index.at("weight_map").begin(), index.at("weight_map").end())) {
          if (!is_plain_name(shard))
            refuse("{}: it names a file outside its folder. Do not trust this model.", *weights);
          need(shard);
        }
      });
      return true;
    }
  }
  if (archives.size() != 1) return false;
  need(archives.front());
  return true;
}

class Fetcher {
 public:
  Fetcher(const fs::path& model, const std::vector<std::string>& types)
      : model_(model.native()), name_(model), cache_(name_), types_(types) {}

  fs::path folder() const {
    const std::optional<std::string> known = cache_.known_commit();
    const Holding held = known ? holding(*known) : Holding::kTooLittle;
    if (known && held == Holding::kAll && name_.is_pinned()) return cache_.snapshot(*known);
    try {
      if (!is_offline()) return cache_.snapshot(update(Client()));
    } catch (const Unreachable& error) {
      if (held == Holding::kTooLittle) {
        throw Unreachable(fmt::format(
            "{}: cannot download it: {}. Run this again, which goes on from here, or first on a "
            "host that reaches the hub and shares {}.",
            model_, error.what(), cache_.folder().parent_path().string()));
      }
      log::warn("{}, so the cached copy of {} is taken", error.what(), model_);
    }
    if (known && held != Holding::kTooLittle) return cache_.snapshot(*known);
    refuse("{}: it is not in {}, and HF_HUB_OFFLINE is set. Run this once without that.", model_,
           cache_.folder().string());
  }

 private:
  // kPerhapsAll: the weights are there, and it is not known whether the hub has more small files.
  enum class Holding { kTooLittle, kPerhapsAll, kAll };

  Holding holding(const std::string& commit) const {
    const std::vector<std::string> listed = cache_.files(commit);
    const FileNames present(listed.begin(), listed.end());
    Holding held = Holding::kAll;
    const auto check = [&](const std::string& file) {
      if (present.contains(file) || cache_.is_known_absent(commit, file)) return;
      const bool is_optional = std::ranges::count(kCompanions, file) > 0;
      held = std::min(held, is_optional ? Holding::kPerhapsAll : Holding::kTooLittle);
    };
    return choose_files(present, cache_.snapshot(commit), types_, check) ? held
                                                                         : Holding::kTooLittle;
  }

  // Returns the commit. It is noted last, so that the revision never stands for half a model.
  std::string update(const Client& client) const {
    FileNames present;
    const std::string commit = list_files(client, present);
    const auto need = [&](const std::string& file) {
      if (!present.contains(file)) return cache_.note_absent(commit, file);
      if (io::is_file(cache_.snapshot(commit) / file)) return;
      const RemoteFile remote = describe(client, commit, file);
      download(client, cache_, remote);
      cache_.link(commit, file, remote.hash);
    };
    if (!choose_files(present, cache_.snapshot(commit), types_, need)) {
      refuse(
          "{}: this repository has neither one .nemo file nor a Transformers model of the types "
          "{}. If it has another kind of checkpoint, download that and give its path.",
          model_, join(types_, ", "));
    }
    cache_.note_commit(commit);
    return commit;
  }

  // Returns the commit. Files in folders, and any with odd names, are left out.
  std::string list_files(const Client& client, FileNames& present) const {
    std::string body;
    const std::string path = fmt::format("/api/models/{}/revision/{}", name_.repository,
                                         Client::escaped(name_.revision));
    require_found(client, client.get(path, 0, [&](int64_t /*position*/, std::string_view bytes) {
      body += bytes;
      if (std::ssize(body) > 64 * kMiB) refuse_answer(client);
    }));
    try {
      const Json listing = Json::parse(body);
      for (const Json& file : listing.at("siblings")) {
        if (is_plain_name(file.at("rfilename"))) present.insert(file.at("rfilename"));
      }
      const std::string commit = listing.at("sha");
      if (is_hash(commit, kSha1Digits) && (!name_.is_pinned() || commit == name_.revision))
        return commit;
    } catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): it is refused below.
    }
    refuse_answer(client);
  }

  RemoteFile describe(const Client& client, const std::string& commit,
                      const std::string& file) const {
    const std::string path =
        fmt::format("/{}/resolve/{}/{}", name_.repository, commit, Client::escaped(file));
    const Response response = client.head(path);
    require_found(client, response);
    // For a large file, the hub redirects to its storage, and describes the file that is linked.
    const bool is_linked = response.status / 100 == 3;
    std::string hash = response.header("x-linked-etag");
    if (hash.empty()) hash = response.header("etag");
    if (hash.starts_with("W/")) hash.erase(0, 2);
    std::erase(hash, '"');
    if (!is_hash(hash, kSha1Digits) && !is_hash(hash, kSha256Digits)) refuse_answer(client);
    const double bytes =
        parse_number(response.header(is_linked ? "x-linked-size" : "content-length")).value_or(-1);
    return {file, path, hash, bytes >= 0 && bytes < 1e15 ? static_cast<int64_t>(bytes) : -1};
  }

  void require_found(const Client& client, const Response& response) const {
    if (response.status < 400) return;
    if (response.header("x-error-code") == "RevisionNotFound")
      refuse("{}: this model has no revision {}. Check the part after the @.", model_,
             name_.revision);
    refuse(
        "{}: {} does not have it, or does not give it out (status {}). Check the name. For a "
        "private or gated model, {}.",
        model_, client.origin(), response.status,
        client.has_token() ? "check that your token's account has access" : "set HF_TOKEN");
  }

  [[noreturn]] void refuse_answer(const Client& client) const {
    refuse("{}: {} does not answer as the hub does. Check HF_ENDPOINT and any proxy.", model_,
           client.origin());
  }

  std::string model_;
  Name name_;
  Cache cache_;
  const std::vector<std::string>& types_;
};

struct Fetched {
  std::mutex mutex;
  std::map<fs::path, fs::path> folders;

  static Fetched& all() {
    static Fetched fetched;
    return fetched;
  }
  void add(const fs::path& model, const fs::path& folder) {
    folders[model] = folders[Name(model).at(folder.filename())] = folder;
  }
};

}  // namespace

fs::path fetch(const fs::path& model, const std::vector<std::string>& types) {
  Fetched& fetched = Fetched::all();
  const std::lock_guard lock(fetched.mutex);
  if (!fetched.folders.contains(model)) fetched.add(model, Fetcher(model, types).folder());
  return fetched.folders.at(model);
}

fs::path model_in(const fs::path& folder, const std::vector<std::string>& types) {
  FileNames present;
  for (const fs::path& file : io::list(folder)) present.insert(file.filename());
  std::string last;
  choose_files(present, folder, types, [&](const std::string& file) { last = file; });
  return last.ends_with(".nemo") ? folder / last : folder;
}

void adopt(const fs::path& model, const fs::path& folder) {
  const std::lock_guard lock(Fetched::all().mutex);
  if (io::is_folder(folder)) Fetched::all().add(model, folder);
}

}  // namespace headroom::hub
