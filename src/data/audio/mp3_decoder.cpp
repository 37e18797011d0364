#include "data/audio/mp3_decoder.h"

#include <mpg123.h>

#include <new>
#include <vector>

#include "base/bad_input.h"
#include "base/memo.h"
#include "base/units.h"
#include "io/cursor.h"

namespace headroom::data {
namespace {

// A frame may use bits stored in earlier frames (the bit reservoir). At the lowest bit rates they
// reach back this many frames.
constexpr int kFramesBeforeSeek = 24;
constexpr int kSeekPoints = 256;
constexpr int64_t kLongFileBytes = kMiB;
constexpr size_t kLongFilesKept = 1 << 14;

// What a pass over all the frames' headers finds.
struct Mp3Survey {
  int64_t samples = 0;
  bool ends_in_mid_frame = false;
  std::vector<off_t> seek_points;
  off_t frames_between_points = 0;
};

class Mp3Decoder : public AudioDecoder {
 public:
  explicit Mp3Decoder(const io::ByteRange& bytes) : cursor_(bytes) {
    if (!stream_) throw std::bad_alloc();
    mpg123_param(stream(), MPG123_ADD_FLAGS, MPG123_QUIET | MPG123_FORCE_FLOAT | MPG123_SKIP_ID3V2,
                 0);
    mpg123_param(stream(), MPG123_PREFRAMES, kFramesBeforeSeek, 0);
    mpg123_param(stream(), MPG123_INDEX_SIZE, kSeekPoints, 0);
    mpg123_replace_reader_handle(
        stream(),
        [](void* cursor, void* out, size_t count) -> ssize_t {
          return static_cast<io::Cursor*>(cursor)->read_for_library(out,
                                                                    static_cast<int64_t>(count));
        },
        [](void* cursor, off_t offset, int whence) -> off_t {
          return static_cast<io::Cursor*>(cursor)->seek(offset, whence);
        },
        nullptr);
    long rate = 0;
    check(mpg123_open_handle(stream(), &cursor_));
    check(mpg123_getformat(stream(), &rate, &channels, nullptr));
    sample_rate = static_cast<int>(rate);

    // Cache the scan of a long file, because any thread may open it again for another span.
    static Memo<Mp3Survey> surveys(16, kLongFilesKept);
    Mp3Survey found = bytes.size() < kLongFileBytes
                          ? survey()
                          : *surveys.get(bytes.identity(), [this] { return survey(); });
    check(mpg123_set_index(stream(), found.seek_points.data(), found.frames_between_points,
                           found.seek_points.size()));
    frames = found.samples;
    truncated = found.ends_in_mid_frame;
    mpg123_seek(stream(), 0, SEEK_SET);
    cursor_.raise_failure();
  }

  bool seek(int64_t frame) override {
    const int64_t reached = mpg123_seek(stream(), frame, SEEK_SET);
    cursor_.raise_failure();
    return reached == frame;
  }

  int64_t read(float* interleaved, int64_t count) override {
    const size_t frame_bytes = channels * sizeof(float);
    size_t bytes = 0;
    const int status = mpg123_read(stream(), interleaved, count * frame_bytes, &bytes);
    cursor_.raise_failure();
    if (status != MPG123_OK && status != MPG123_DONE) return -1;
    return static_cast<int64_t>(bytes / frame_bytes);
  }

 private:
  mpg123_handle* stream() const { return stream_.get(); }

  void check(int status) const {
    cursor_.raise_failure();
    if (status == MPG123_OK) return;
    reject("corrupt audio", "cannot decode {} as MP3. Copy it again, or convert it to FLAC.",
           cursor_.bytes().name());
  }

  Mp3Survey survey() {
    long encoder_delay = -1;  // Set only if the file has a header that states its length.
    mpg123_getstate(stream(), MPG123_ENC_DELAY, &encoder_delay, nullptr);
    const int64_t stated_frames = encoder_delay >= 0 ? mpg123_framelength(stream()) : 0;
    check(mpg123_scan(stream()));
    const int64_t found_frames = mpg123_framelength(stream());
    // Some encoders count the frame that holds the header.
    if (found_frames < stated_frames - 1) {
      reject("corrupt audio", "{} is truncated: it has {} of its {} MP3 frames. Copy it again.",
             cursor_.bytes().name(), found_frames, stated_frames);
    }
    Mp3Survey found{.samples = std::max<int64_t>(mpg123_length(stream()), 0)};
    off_t* points = nullptr;
    size_t count = 0;
    check(mpg123_index(stream(), &points, &found.frames_between_points, &count));
    found.seek_points.assign(points, points + count);

    mpg123_seek_frame(stream(), std::max<int64_t>(found_frames - 2, 0), SEEK_SET);
    int64_t end = cursor_.bytes().size();
    while (mpg123_framebyframe_next(stream()) == MPG123_OK) end = cursor_.position();
    cursor_.raise_failure();
    found.ends_in_mid_frame = starts_mp3_frame(cursor_.bytes().read(end, 2));
    return found;
  }

  io::Cursor cursor_;
  std::unique_ptr<mpg123_handle, void (*)(mpg123_handle*)> stream_{mpg123_new(nullptr, nullptr),
                                                                   mpg123_delete};
};

}  // namespace

bool starts_mp3_frame(std::string_view bytes) {
  // Eleven bits of synchronisation, then a layer other than AAC's 0.
  return bytes.size() >= 2 && bytes[0] == '\xFF' && (bytes[1] & 0xE0) == 0xE0 &&
         (bytes[1] & 6) != 0;
}

std::unique_ptr<AudioDecoder> open_mp3(const io::ByteRange& bytes) {
  return std::make_unique<Mp3Decoder>(bytes);
}

}  // namespace headroom::data
