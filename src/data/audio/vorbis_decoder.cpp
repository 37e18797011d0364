#include "data/audio/vorbis_decoder.h"

#define OV_EXCLUDE_STATIC_CALLBACKS
#include <vorbis/vorbisfile.h>

#include "base/bad_input.h"
#include "data/audio/containers.h"
#include "io/cursor.h"

namespace headroom::data {
namespace {

class VorbisDecoder : public AudioDecoder {
 public:
  explicit VorbisDecoder(const io::ByteRange& bytes) : cursor_(bytes) {
    const ov_callbacks calls{
        .read_func = [](void* out, size_t size, size_t count, void* cursor) -> size_t {
          return static_cast<io::Cursor*>(cursor)->read_for_library(
                     out, static_cast<int64_t>(size * count)) /
                 size;
        },
        .seek_func = [](void* cursor, ogg_int64_t offset, int whence) -> int {
          return static_cast<io::Cursor*>(cursor)->seek(offset, whence) < 0 ? -1 : 0;
        },
        .tell_func = [](void* cursor) -> long {
          return static_cast<io::Cursor*>(cursor)->position();
        }};
    const int status = ov_open_callbacks(&cursor_, &file_, nullptr, 0, calls);
    if (status == 0) opened_.reset(&file_);
    cursor_.raise_failure();
    if (status != 0) {
      reject("corrupt audio", "cannot decode {} as Vorbis. Copy it again, or convert it to FLAC.",
             bytes.name());
    }
    sample_rate = static_cast<int>(std::min<long>(ov_info(&file_, 0)->rate, INT32_MAX));
    channels = ov_info(&file_, 0)->channels;
    frames = std::clamp<int64_t>(ov_pcm_total(&file_, -1), 0, INT64_MAX / 4);
    truncated = is_cut_short(bytes, 0);
  }
  VorbisDecoder(const VorbisDecoder&) = delete;
  VorbisDecoder& operator=(const VorbisDecoder&) = delete;

  bool seek(int64_t frame) override {
    const int status = ov_pcm_seek(&file_, frame);
    cursor_.raise_failure();
    return status == 0;
  }

  int64_t read(float* interleaved, int64_t count) override {
    float** planes = nullptr;
    const int64_t got = ov_read_float(&file_, &planes, static_cast<int>(count), nullptr);
    cursor_.raise_failure();
    // The streams of a chained file may differ in their rate or channels.
    const vorbis_info& now = *ov_info(&file_, -1);
    if (got < 0 || now.channels != channels || now.rate != sample_rate) return -1;
    for (int64_t frame = 0; frame < got; ++frame) {
      for (int channel = 0; channel < channels; ++channel) *interleaved++ = planes[channel][frame];
    }
    return got;
  }

 private:
  io::Cursor cursor_;
  OggVorbis_File file_{};
  std::unique_ptr<OggVorbis_File, int (*)(OggVorbis_File*)> opened_{nullptr, ov_clear};
};

}  // namespace

bool is_vorbis(const io::ByteRange& bytes) {
  constexpr int64_t kFirstPacketAt = 28;
  return bytes.read(kFirstPacketAt, 7) == "\x01vorbis";
}

std::unique_ptr<AudioDecoder> open_vorbis(const io::ByteRange& bytes) {
  return std::make_unique<VorbisDecoder>(bytes);
}

}  // namespace headroom::data
