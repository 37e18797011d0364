#include "io/archive.h"

#include <archive.h>
#include <archive_entry.h>

#include <clocale>
#include <memory>
#include <new>

#include "base/bad_input.h"
#include "base/unicode.h"
#include "io/cursor.h"
#include "io/git_lfs.h"
#include "io/reader.h"
#include "io/temp_folder.h"
#include "io/unpack_limit.h"
#include "io/writer.h"

namespace headroom::io {
namespace {

constexpr int64_t kTarBlock = 512;

// Switches this thread to UTF-8, because libarchive converts names to the thread's character set.
class Utf8Locale {
 public:
  Utf8Locale() {
    static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    before_ = uselocale(utf8);
  }
  ~Utf8Locale() { uselocale(before_); }
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;

 private:
  locale_t before_;
};

std::string member_name(std::string_view written) {
  while (written.starts_with("./")) written.remove_prefix(2);
  return to_nfc(std::string(written));
}

[[noreturn]] void refuse_as_truncated(const fs::path& path) {
  refuse("{}: this archive is truncated. Copy it again.", path.string());
}

}  // namespace

// One pass over an archive's headers.
class Archive::Walk {
 public:
  explicit Walk(const ByteRange& file) : cursor_(file) {
    if (!reader_) throw std::bad_alloc();
    archive_read_support_filter_gzip(reader());
    archive_read_support_format_tar(reader());
    archive_read_support_format_zip_seekable(reader());
    archive_read_set_callback_data(reader(), this);
    archive_read_set_read_callback(
        reader(), [](archive*, void* self, const void** out) -> la_ssize_t {
          Walk& walk = *static_cast<Walk*>(self);
          *out = walk.block_.data();
          return walk.cursor_.read_for_library(walk.block_.data(), std::ssize(walk.block_));
        });
    archive_read_set_seek_callback(
        reader(), [](archive*, void* self, la_int64_t offset, int whence) -> la_int64_t {
          const int64_t position = static_cast<Walk*>(self)->cursor_.seek(offset, whence);
          return position < 0 ? ARCHIVE_FATAL : position;
        });
    archive_read_set_skip_callback(
        reader(), [](archive*, void* self, la_int64_t wanted) -> la_int64_t {
          Cursor& cursor = static_cast<Walk*>(self)->cursor_;
          const int64_t left = std::max<int64_t>(cursor.bytes().size() - cursor.position(), 0);
          cursor.seek(std::min(wanted, left), SEEK_CUR);
          return std::min(wanted, left);
        });
    check(archive_read_open1(reader()));
  }

  // Returns null after the last entry.
  archive_entry* next() {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(reader(), &entry);
    cursor_.raise_failure();
    if (status == ARCHIVE_EOF) return nullptr;
    if (status != ARCHIVE_WARN) check(status);  // libarchive warns of a name that is not UTF-8.
    check_unpacked(archive_filter_bytes(reader(), 0));
    return entry;
  }

  // Finds or unpacks the content of the entry that next() gave.
  Member take(archive_entry* entry) {
    Member member{.start = archive_filter_bytes(reader(), 0), .size = archive_entry_size(entry)};
    const bool is_zip = archive_format(reader()) == ARCHIVE_FORMAT_ZIP;
    const bool is_plain =
        archive_filter_count(reader()) == 1 && archive_entry_sparse_count(entry) == 0 &&
        archive_entry_is_encrypted(entry) == 0 &&
        (!is_zip || std::string_view(archive_format_name(reader())).ends_with("(uncompressed)"));
    if (!is_plain) return unpack();
    if (member.size > cursor_.bytes().size() - member.start) refuse_as_truncated(name());
    return member;
  }

  std::optional<ByteRange> finish() {
    if (!scratch_ || !unpacked_) return std::nullopt;
    unpacked_->close();
    return ByteRange(*scratch_ / "unpacked", "missing file");
  }

 private:
  archive* reader() const { return reader_.get(); }
  const std::string& name() const { return cursor_.bytes().name(); }

  void check(int64_t status) const {
    cursor_.raise_failure();
    if (status >= 0) return;
    const char* cause = archive_error_string(reader());
    refuse("{}: this is no tar or zip archive, or it is truncated or damaged ({}). Copy it again.",
           name(), cause != nullptr ? cause : "unreadable");
  }

  void check_unpacked(int64_t bytes) const {
    if (!exceeds_unpack_limit(bytes, cursor_.bytes().size())) return;
    refuse(
        "{}: an archive may unpack to {} times its size, and this one goes beyond. Check that it "
        "is the right file, and pack it without compression.",
        name(), kMaxUnpackedRatio);
  }

  Member unpack() {
    Writer& file = unpacked_ ? *unpacked_ : unpacked_.emplace(scratch_.emplace() / "unpacked");
    Member member{.start = unpacked_bytes_, .unpacked = true};
    std::string bytes(size_t{1} << 16, '\0');
    while (const la_ssize_t got = archive_read_data(reader(), bytes.data(), bytes.size())) {
      check(got);
      check_unpacked(unpacked_bytes_ += got);
      file.append({bytes.data(), static_cast<size_t>(got)});
    }
    cursor_.raise_failure();
    member.size = unpacked_bytes_ - member.start;
    return member;
  }

  Utf8Locale locale_;
  Cursor cursor_;
  std::string block_ = std::string(4096, '\0');
  std::unique_ptr<archive, int (*)(archive*)> reader_{archive_read_new(), archive_read_free};
  std::optional<TempFolder> scratch_;
  std::optional<Writer> unpacked_;
  int64_t unpacked_bytes_ = 0;
};

void Archive::check_ends(const fs::path& path) {
  const Reader file(path);
  if (!file.is_plain()) return;
  std::string block(kTarBlock, '\0');
  const int64_t head_bytes = file.read(0, kTarBlock, block.data());
  if (is_lfs_pointer(block)) refuse("{} {}", path.string(), kLfsAdvice);
  if (head_bytes == 0) refuse_as_truncated(path);
  // libarchive does not notice a tar that is cut off between two members. A complete tar ends in a
  // block of zeros.
  constexpr size_t kTarSignatureAt = 257;
  if (block.compare(kTarSignatureAt, 5, "ustar") != 0 || block.starts_with("PK\x03\x04")) return;
  const int64_t size = file.size();
  file.read(std::max<int64_t>(size - kTarBlock, 0), kTarBlock, block.data());
  if (size % kTarBlock != 0 || block.find_first_not_of('\0') != std::string::npos) {
    refuse_as_truncated(path);
  }
}

Archive::Archive(fs::path path, const char* reason) : path_(std::move(path)), reason_(reason) {
  check_ends(path_);
  list_members(ByteRange(path_, reason_));
}

Archive::Archive(const ByteRange& file, int64_t most_members)
    : path_(file.name()), most_members_(most_members), held_(file) {
  list_members(file);
}

void Archive::list_members(const ByteRange& file) {
  until_written(fmt::format("what is unpacked of {} in $TMPDIR", path_.string()),
                [&] { list_members_once(file); });
}

void Archive::list_members_once(const ByteRange& file) {
  members_.clear();
  by_name_.clear();
  Walk walk(file);
  for (int64_t entries = 1; archive_entry* entry = walk.next(); ++entries) {
    if (entries > most_members_) {
      refuse("{}: an archive may have {} members. Split it.", path_.string(), most_members_);
    }
    const char* name = archive_entry_pathname(entry);
    const char* link = archive_entry_hardlink(entry);
    const Member* linked = link != nullptr ? find(link) : nullptr;
    if (name == nullptr || (linked == nullptr && archive_entry_filetype(entry) != AE_IFREG)) {
      continue;
    }
    Member member = linked != nullptr ? *linked : walk.take(entry);
    member.name = member_name(name);
    by_name_[member.name] = members_.size();
    members_.push_back(std::move(member));
  }
  unpacked_ = walk.finish();
}

const Archive::Member* Archive::find(const std::string& name) const {
  const auto found = by_name_.find(member_name(name));
  return found == by_name_.end() ? nullptr : &members_[found->second];
}

ByteRange Archive::open(const Member& member) const {
  const std::optional<ByteRange>& open_file = member.unpacked ? unpacked_ : held_;
  const ByteRange file = open_file ? *open_file : ByteRange(path_, reason_);
  return file.part(member.start, member.size, fmt::format("{} in {}", member.name, path_.string()));
}

}  // namespace headroom::io
