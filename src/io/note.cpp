#include "io/note.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "base/text.h"
#include "io/writer.h"

namespace headroom {
namespace {

constexpr int kNoteBytes = 512;

}  // namespace

void write_note(const fs::path& path, std::string_view text, io::Patience patience) {
  std::string line(text.substr(0, kNoteBytes - 1));
  line.resize(kNoteBytes - 1, ' ');
  line += '\n';
  const auto overwrite = [&] {
    io::Writer file(path, io::Writer::Mode::kKeep);
    file.append(line);
    file.close();
  };
  io::until_written(path, overwrite, patience);
}

std::string read_note(const fs::path& path, io::Patience patience) {
  std::string text(kNoteBytes, '\0');
  ssize_t bytes = 0;
  const auto open_and_read = [&] {
    bytes = 0;
    const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) return io::means_absent(errno) || io::means_denied(errno) ? 0 : errno;
    bytes = read(file, text.data(), kNoteBytes);
    const int code = io::code_of(bytes);
    close(file);
    return code;
  };
  io::insist("read", path, open_and_read, patience);
  text.resize(std::min<size_t>(bytes, text.find('\n')));
  return std::string(trim(text));
}

}  // namespace headroom
