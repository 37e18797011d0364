#include "io/archive_writer.h"

#include <archive.h>
#include <archive_entry.h>

#include <new>

#include "base/error.h"
#include "base/units.h"
#include "io/byte_range.h"

namespace headroom::io {

ArchiveWriter::ArchiveWriter(fs::path path, Format format)
    : path_(std::move(path)), file_(path_), writer_(archive_write_new(), archive_write_free) {
  if (!writer_) throw std::bad_alloc();
  if (format == Format::kTar) {
    check(archive_write_set_format_pax_restricted(writer_.get()) == ARCHIVE_OK);
  } else {
    check(archive_write_set_format_zip(writer_.get()) == ARCHIVE_OK &&
          archive_write_zip_set_compression_store(writer_.get()) == ARCHIVE_OK);
  }
  const auto write = [](archive*, void* owner, const void* bytes, size_t size) -> la_ssize_t {
    ArchiveWriter& self = *static_cast<ArchiveWriter*>(owner);
    try {
      if (!self.failure_) self.file_.append({static_cast<const char*>(bytes), size});
    } catch (...) {
      self.failure_ = std::current_exception();
    }
    // Always report success, because libarchive leaks its buffers after a failed write.
    return static_cast<la_ssize_t>(size);
  };
  check(archive_write_set_bytes_in_last_block(writer_.get(), 1) == ARCHIVE_OK &&
        archive_write_open(writer_.get(), this, nullptr, write, nullptr) == ARCHIVE_OK);
}

void ArchiveWriter::begin(const std::string& name, int64_t size) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                       archive_entry_free);
  if (!entry) throw std::bad_alloc();
  archive_entry_set_pathname(entry.get(), name.c_str());
  archive_entry_set_size(entry.get(), size);
  archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
  check(archive_write_header(writer_.get(), entry.get()) == ARCHIVE_OK);
}

void ArchiveWriter::append(std::string_view bytes) {
  check(archive_write_data(writer_.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
}

void ArchiveWriter::add(const std::string& name, std::string_view contents) {
  begin(name, std::ssize(contents));
  append(contents);
}

void ArchiveWriter::add_file(const fs::path& file) {
  const ByteRange bytes(file, "missing file");
  begin("./" + file.filename().string(), bytes.size());
  for (int64_t done = 0; done < bytes.size(); done += kMiB) append(bytes.read(done, kMiB));
}

void ArchiveWriter::finish() {
  check(archive_write_close(writer_.get()) == ARCHIVE_OK);
  file_.sync_and_close();
}

void ArchiveWriter::check(bool succeeded) const {
  if (failure_) std::rethrow_exception(failure_);
  if (succeeded) return;
  const char* cause = archive_error_string(writer_.get());
  fail("cannot write {}: {}", path_.string(), cause != nullptr ? cause : "libarchive failed");
}

}  // namespace headroom::io
