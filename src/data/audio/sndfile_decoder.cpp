#include "data/audio/sndfile_decoder.h"

#include <sndfile.h>

#include <mutex>
#include <vector>

#include "base/bad_input.h"
#include "data/audio/containers.h"
#include "io/cursor.h"

namespace headroom::data {
namespace {

io::Cursor& cursor_at(void* address) { return *static_cast<io::Cursor*>(address); }

class SndfileDecoder : public AudioDecoder {
 public:
  explicit SndfileDecoder(const io::ByteRange& bytes) : cursor_(bytes) {
    if (is_shorten(bytes)) {
      reject("unsupported audio",
             "{} is SPHERE compressed with shorten. Convert it with sph2pipe, or have a wav.scp "
             "run that.",
             bytes.name());
    }
    const std::optional<WavData> data = find_wav_data(bytes);
    const bool goes_on = data && has_unstated_samples(bytes, *data);
    open();
    // A WAV file written to a pipe may say that it has no samples. They run to the file's end.
    if (goes_on) repair = "had more samples than their WAV header states; all were read";
    if (data && (info_.frames == 0 || goes_on)) {
      sound_.reset();
      cursor_ = io::Cursor(bytes.from(data->start));
      info_.format = SF_FORMAT_RAW | SF_ENDIAN_LITTLE | (info_.format & SF_FORMAT_SUBMASK);
      open();
    }
    sample_rate = info_.samplerate;
    channels = info_.channels;
    if (info_.frames < SF_COUNT_MAX / 2) frames = info_.frames;
    const int subtype = info_.format & SF_FORMAT_SUBMASK;
    stores_floats = subtype == SF_FORMAT_FLOAT || subtype == SF_FORMAT_DOUBLE;
    truncated = is_cut_short(bytes, info_.frames);
  }

  bool seek(int64_t frame) override {
    // After a seek, Opus needs more than libsndfile's 80 ms of pre-roll to converge on the samples
    // that sequential decoding gives.
    const bool is_opus = (info_.format & SF_FORMAT_SUBMASK) == SF_FORMAT_OPUS;
    const int64_t lead_in = is_opus ? std::min<int64_t>(frame, sample_rate / 2) : 0;
    const int64_t reached = sf_seek(sound_.get(), frame - lead_in, SEEK_SET);
    cursor_.raise_failure();
    if (reached != frame - lead_in) return false;
    frame_ = reached;
    std::vector<float> unwanted(lead_in * channels);
    return lead_in == 0 || read(unwanted.data(), lead_in) == lead_in;
  }

  int64_t read(float* interleaved, int64_t count) override {
    const int64_t got = sf_readf_float(sound_.get(), interleaved, count);
    cursor_.raise_failure();
    if (sf_error(sound_.get()) != SF_ERR_NO_ERROR) return -1;
    frame_ += got;
    if (frame_ == frames && (info_.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_FLAC)
      reject_if_another_flac_follows(cursor_.bytes(), cursor_.position());
    return got;
  }

 private:
  void open() {
    SF_VIRTUAL_IO calls{
        .get_filelen = [](void* cursor) -> sf_count_t { return cursor_at(cursor).bytes().size(); },
        .seek = [](sf_count_t offset, int whence, void* cursor) -> sf_count_t {
          return cursor_at(cursor).seek(offset, whence);
        },
        .read = [](void* out, sf_count_t count, void* cursor) -> sf_count_t {
          return cursor_at(cursor).read_for_library(out, count);
        },
        .tell = [](void* cursor) -> sf_count_t { return cursor_at(cursor).position(); }};
    static std::mutex mutex;  // libsndfile keeps the reason for a failed open in a global.
    const std::lock_guard lock(mutex);
    sound_.reset(sf_open_virtual(&calls, SFM_READ, &info_, &cursor_));
    cursor_.raise_failure();
    if (!sound_) {
      reject("corrupt audio", "cannot decode {} ({}). Copy it again, or convert it to WAV or FLAC.",
             cursor_.bytes().name(), sf_strerror(nullptr));
    }
  }

  io::Cursor cursor_;
  SF_INFO info_{};
  int64_t frame_ = 0;  // The next frame to be read.
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> sound_{nullptr, sf_close};
};

}  // namespace

std::unique_ptr<AudioDecoder> open_with_sndfile(const io::ByteRange& bytes) {
  return std::make_unique<SndfileDecoder>(bytes);
}

}  // namespace headroom::data
