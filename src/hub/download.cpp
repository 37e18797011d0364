#include "hub/download.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <sys/file.h>
#include <unistd.h>

#include <memory>
#include <thread>

#include "base/log.h"
#include "base/progress_bar.h"
#include "base/stopwatch.h"
#include "base/units.h"
#include "io/names.h"
#include "io/reader.h"
#include "io/writer.h"

namespace headroom::hub {
namespace {

constexpr int kFruitlessTries = 4;

// The lock that huggingface_hub takes too. A file system that has no locks gives none, and the
// checksum then catches what two writers have spoiled.
class BlobLock {
 public:
  BlobLock(const fs::path& path, const std::string& name) {
    make_folder(path.parent_path());
    io::insist("open", path, [&] {
      return io::code_of(descriptor_ = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0664));
    });
    for (int waits = 0; io::code_of(flock(descriptor_, LOCK_EX | LOCK_NB)) == EWOULDBLOCK;
         ++waits) {
      if (waits == 0) log::info("waiting for another process that is downloading {}", name);
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }
  ~BlobLock() { close(descriptor_); }
  BlobLock(const BlobLock&) = delete;
  BlobLock& operator=(const BlobLock&) = delete;

 private:
  int descriptor_ = -1;
};

std::string hash_of(const fs::path& path, bool as_git_does) {
  const io::Reader file(path);
  file.require_open("the download");
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(),
                                                                   EVP_MD_CTX_free);
  EVP_DigestInit_ex(context.get(), as_git_does ? EVP_sha1() : EVP_sha256(), nullptr);
  const std::string header = fmt::format("blob {}", file.size());
  if (as_git_does) EVP_DigestUpdate(context.get(), header.c_str(), header.size() + 1);
  std::vector<char> block(kMiB);
  for (int64_t at = 0, count = 0; (count = file.read(at, kMiB, block.data())) > 0; at += count)
    EVP_DigestUpdate(context.get(), block.data(), count);
  std::vector<unsigned char> digest(EVP_MD_CTX_size(context.get()));
  EVP_DigestFinal_ex(context.get(), digest.data(), nullptr);
  std::string digits;
  for (const unsigned char byte : digest) digits += fmt::format("{:02x}", byte);
  return digits;
}

class DownloadProgress {
 public:
  explicit DownloadProgress(const RemoteFile& file) : file_(file) {}

  void reach(int64_t bytes) {
    if (file_.bytes <= 0 || since_line_.seconds() < (log::is_terminal() ? 0.5 : 10)) return;
    since_line_ = {};
    bar_.show(static_cast<double>(bytes) / static_cast<double>(file_.bytes),
              fmt::format("downloading {}: {} of {}", file_.name, format_bytes(bytes),
                          format_bytes(file_.bytes)));
  }

 private:
  const RemoteFile& file_;
  ProgressBar bar_;
  Stopwatch since_line_;
};

void transfer(const Client& client, const RemoteFile& file, const fs::path& partial) {
  DownloadProgress progress(file);
  io::Writer writer(partial, io::Writer::Mode::kKeep);
  int64_t size = io::size_of(partial), furthest = size;
  const auto write = [&](int64_t position, std::string_view bytes) {
    if (file.bytes >= 0 && position + std::ssize(bytes) > file.bytes)
      refuse("{} sends more of {} than it announced. Check HF_ENDPOINT.", client.origin(),
             file.name);
    writer.write_at(position, bytes);
    progress.reach(size = position + std::ssize(bytes));
  };
  for (int failures = 0; size != file.bytes;) {
    try {
      const Response response = client.get(file.path, file.bytes > size ? size : 0, write);
      if (response.status / 100 == 2) break;
      refuse("{} answers with status {} for {}. Check that HF_TOKEN may read this model.",
             client.origin(), response.status, file.name);
    } catch (const Unreachable& error) {
      failures = size > furthest ? 0 : failures + 1;
      furthest = std::max(furthest, size);
      if (failures == kFruitlessTries) throw;
      log::warn("{}; going on with {} from {}", error.what(), file.name, format_bytes(size));
      std::this_thread::sleep_for(std::chrono::milliseconds(250 * failures * failures));
    }
  }
  writer.resize(size);
  writer.sync_and_close();
}

}  // namespace

void download(const Client& client, const Cache& cache, const RemoteFile& file) {
  const fs::path blob = cache.blob(file.hash), partial = blob.string() + ".incomplete";
  if (io::is_file(blob)) return;
  const BlobLock lock(cache.lock_file(file.hash), file.name);
  if (io::is_file(blob)) return;
  make_folder(blob.parent_path());
  if (file.bytes >= kMiB) log::info("downloading {} ({})", file.name, format_bytes(file.bytes));
  // What an earlier process left may be the damaged part, so the file then gets a second try.
  for (int tries = io::exists(partial) ? 2 : 1; tries > 0; --tries) {
    bool is_repeated = false;
    io::until_written(partial, [&] {
      if (std::exchange(is_repeated, true)) io::remove(partial);
      transfer(client, file, partial);
    });
    if (hash_of(partial, file.hash.size() == kSha1Digits) == file.hash)
      return rename_durably(partial, blob);
    io::remove(partial);
  }
  refuse(
      "{}: what {} sent does not have the checksum that it announced, and was discarded. Try "
      "again, or check HF_ENDPOINT and any proxy.",
      file.name, client.origin());
}

}  // namespace headroom::hub
