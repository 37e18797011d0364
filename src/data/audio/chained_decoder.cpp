#include "data/audio/chained_decoder.h"

#include <algorithm>

#include "base/bad_input.h"
#include "data/audio/sndfile_decoder.h"

namespace headroom::data {
namespace {

// Only one link is open at a time, since a recording of a radio stream may have thousands.
class ChainedDecoder : public AudioDecoder {
 public:
  explicit ChainedDecoder(std::vector<io::ByteRange> links) : links_(std::move(links)) {
    for (const io::ByteRange& bytes : links_) {
      const std::unique_ptr<AudioDecoder> link = open_with_sndfile(bytes);
      if (starts_.size() == 1) sample_rate = link->sample_rate, channels = link->channels;
      if (link->sample_rate != sample_rate || link->channels != channels || !link->frames ||
          *link->frames > INT64_MAX / 4 - starts_.back()) {
        reject("unsupported audio",
               "{} joins Ogg streams that differ in their rate or channels. Convert it to FLAC.",
               bytes.name());
      }
      starts_.push_back(starts_.back() + *link->frames);
      truncated = link->truncated;
      if (truncated) break;
    }
    frames = starts_.back();
    open(0);
  }

  bool seek(int64_t frame) override {
    open(std::upper_bound(starts_.begin(), starts_.end() - 1, frame) - starts_.begin() - 1);
    return frame == starts_[current_] || link_->seek(frame - starts_[current_]);
  }

  int64_t read(float* interleaved, int64_t count) override {
    while (true) {
      const int64_t got = link_->read(interleaved, count);
      if (got != 0 || current_ + 2 == starts_.size()) return got;
      open(current_ + 1);
    }
  }

 private:
  void open(size_t link) {
    link_ = open_with_sndfile(links_[link]);
    current_ = link;
  }

  std::vector<io::ByteRange> links_;
  // The first frame of each link, followed by the total number of frames.
  std::vector<int64_t> starts_{0};
  size_t current_ = 0;
  std::unique_ptr<AudioDecoder> link_;
};

}  // namespace

std::unique_ptr<AudioDecoder> open_chained(std::vector<io::ByteRange> links) {
  return std::make_unique<ChainedDecoder>(std::move(links));
}

}  // namespace headroom::data
