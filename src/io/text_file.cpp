#include "io/text_file.h"

#include <iconv.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "base/activity.h"
#include "base/bad_input.h"
#include "base/checksum.h"
#include "base/text.h"
#include "base/unicode.h"
#include "io/git_lfs.h"
#include "io/names.h"
#include "io/unpack_limit.h"

namespace headroom::io {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Returns iconv's name for the encoding that the byte-order mark indicates, or null for UTF-8.
const char* encoding_of(std::string_view head) {
  using namespace std::string_view_literals;
  if (head.starts_with("\xFF\xFE\0\0"sv) || head.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32";
  return head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF") ? "UTF-16" : nullptr;
}

void refuse_unless_text(const fs::path& path, std::string_view head) {
  if (is_lfs_pointer(head)) refuse("{} {}", path.string(), kLfsAdvice);
  if (head.starts_with("PK\x03\x04")) {
    refuse("{}: this is a zip file or a workbook. Unpack it, or save it as CSV.", path.string());
  }
  const bool is_bzip2 =
      head.starts_with("BZh") && head.size() > 3 && head[3] >= '1' && head[3] <= '9';
  if (is_bzip2 || head.starts_with("\xFD\x37zXZ") || head.starts_with("\x28\xB5\x2F\xFD")) {
    refuse("{}: this is compressed, but not by gzip. Unpack it.", path.string());
  }
  if (encoding_of(head) == nullptr && head.substr(0, 2).find('\0') != std::string::npos) {
    refuse(
        "{}: this is not UTF-8 text. If it is UTF-16, it lacks the byte-order mark: save it as "
        "UTF-8.",
        path.string());
  }
  if (encoding_of(head) == nullptr && head.find(std::string(2, '\0')) != std::string::npos)
    refuse("{}: this is not UTF-8 or UTF-16 text. Give the file that lists the utterances.",
           path.string());
}

}  // namespace

void Line::check() const {
  if (too_long) {
    reject("line too long", "a line may have {}. Put each utterance on a line of its own.",
           format_bytes(kMaxLineBytes));
  }
  if (!is_utf8(text)) reject("bad UTF-8", "this line is not valid UTF-8. Save the file as UTF-8.");
}

bool Line::is_blank() const { return !too_long && trim(text).empty(); }

TextFile::TextFile(const fs::path& path)
    : path_(path), file_(nullptr, gzclose), converter_(nullptr, iconv_close) {
  const Activity activity("opening " + path.string());
  if (const auto status = look_up(path); status && !S_ISREG(status->st_mode)) {
    refuse("{}: this is a folder or a pipe. Give a file.", path.string());
  }
  if (const int code = attempt("open", path, [&] { return open_at_position(); }); code != 0)
    refuse("{}: cannot read it: {}. Check the path.", path.string(), std::strerror(code));

  std::string bytes = read_block();
  const std::string head = bytes.substr(0, 512);
  refuse_unless_text(path, head);
  if (const char* encoding = encoding_of(head)) {
    iconv_t opened = iconv_open("UTF-8", encoding);
    if (reinterpret_cast<intptr_t>(opened) == -1)
      refuse("{}: this system cannot convert {}. Save the file as UTF-8.", path.string(), encoding);
    converter_.reset(opened);
  }
  take_block(std::move(bytes));
  if (block_.starts_with(kByteOrderMark)) next_ = kByteOrderMark.size();
}

std::optional<Line> TextFile::next_line() {
  if (peek() == EOF) return std::nullopt;
  Line line{.number = line_};
  while (peek() != EOF && peek() != '\n') {
    const size_t end = std::min(block_.find('\n', next_), block_.size());
    line.too_long |= line.text.size() + end - next_ > kMaxLineBytes;
    if (!line.too_long) line.text.append(block_, next_, end - next_);
    next_ = end;
  }
  get();
  // Concatenated files have byte-order marks in the middle too.
  if (line.text.starts_with(kByteOrderMark)) line.text.erase(0, kByteOrderMark.size());
  return line;
}

std::optional<Line> TextFile::next_filled_line() {
  while (peek() == '\n') get();
  std::optional<Line> line = next_line();
  while (line && line->is_blank()) line = next_line();
  return line;
}

uint64_t TextFile::checksum(uint64_t seed) {
  for (; peek() != EOF; next_ = block_.size()) {
    seed = headroom::checksum(block_.data() + next_, block_.size() - next_, seed);
  }
  return seed;
}

int TextFile::open_at_position() {
  errno = 0;
  file_.reset(gzopen(path_.c_str(), "rbe"));  // zlib reads uncompressed files as they are.
  if (!file_) return errno != 0 ? errno : ENOMEM;
  // zlib defers the seek to the next read.
  if (position_ > 0) gzseek(file_.get(), position_, SEEK_SET);
  return 0;
}

// zlib does not go on after a read that failed, so the next try opens the file again.
int TextFile::try_reading(std::string& bytes) {
  if (const int code = file_ ? 0 : open_at_position(); code != 0) return code;
  bytes.resize(size_t{1} << 16);
  errno = 0;
  bytes.resize(std::max(gzread(file_.get(), bytes.data(), bytes.size()), 0));
  const int code = errno != 0 ? errno : EIO;
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status != Z_ERRNO) return 0;
  file_.reset();
  return code;
}

std::string TextFile::read_block() {
  const Activity activity("reading " + path_.string());
  std::string bytes;
  insist("read", path_, [&] { return try_reading(bytes); });
  position_ += std::ssize(bytes);
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status != Z_OK) {
    refuse("{}: this gzip file is {}. Copy it again.", path_.string(),
           status == Z_BUF_ERROR ? "truncated" : "damaged");
  }
  if (exceeds_unpack_limit(gztell(file_.get()), gzoffset(file_.get()))) {
    refuse(
        "{}: a gzip file may unpack to {} times its size, and this one goes beyond. Check that "
        "it is the right file, and unpack it yourself.",
        path_.string(), kMaxUnpackedRatio);
  }
  return bytes;
}

std::string TextFile::converted(const std::string& bytes) {
  unconverted_ += bytes;
  std::string text(2 * unconverted_.size(), '\0');
  char *from = unconverted_.data(), *to = text.data();
  size_t left = unconverted_.size(), room = text.size();
  const bool stopped = iconv(converter_.get(), &from, &left, &to, &room) == static_cast<size_t>(-1);
  text.resize(text.size() - room);
  if (stopped && (errno != EINVAL || bytes.empty())) {
    refuse(
        "{}:{}: this is not valid text in the encoding that the file's byte-order mark names. Save "
        "it as UTF-8.",
        path_.string(), line_ + std::ranges::count(text, '\n'));
  }
  unconverted_.erase(0, unconverted_.size() - left);
  return text;
}

bool TextFile::take_block(std::string bytes) {
  if (bytes.empty() && unconverted_.empty()) return false;
  block_ = converter_ ? converted(bytes) : std::move(bytes);
  next_ = 0;
  if (!after_return_ && block_.find('\r') == std::string::npos) return true;
  size_t kept = 0;
  for (const char byte : block_) {
    if (byte != '\n' || !after_return_) block_[kept++] = byte == '\r' ? '\n' : byte;
    after_return_ = byte == '\r';
  }
  block_.resize(kept);
  return true;
}

}  // namespace headroom::io
