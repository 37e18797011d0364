#pragma once

#include <deque>

#include "data/corpus.h"
#include "data/source.h"
#include "plan/workload.h"
#include "train/config.h"

namespace headroom::train {

// What can be known of a run's data in seconds, without preparing it: stores are opened, but of a
// manifest only the lines are read, and a tokenizer that is yet to be learned is estimated.
// Silence is taken to stay, since only the audio tells how much trimming removes.
class Preview {
 public:
  explicit Preview(const Config& config);
  Preview(const Preview&) = delete;
  Preview& operator=(const Preview&) = delete;

  int vocabulary() const { return vocabulary_; }
  const plan::Workload& workload() const { return workload_; }

 private:
  // The utterances of the stores among some paths, and then those of the other sources.
  class Listing {
   public:
    // `weights` is empty, or has one for each path. `key` names the paths in messages.
    Listing(const Config& config, std::string_view key, const std::vector<fs::path>& paths,
            const std::vector<double>& weights);

    void scan(const plan::Workload::Visit& visit) const;
    bool is_waveforms(const Config& config) const;  // Once it is prepared.
    std::string id(int64_t index) const;
    const data::Mix& mix() const { return mix_; }
    int64_t longest_waveform() const { return longest_waveform_; }  // In samples.

   private:
    struct Listed {
      std::string id, text;
      int frames;
    };
    void read_manifest(const data::Source& source, const Config& config);

    std::unique_ptr<data::Corpus> stores_;
    std::deque<Listed> listed_;
    data::Mix mix_;
    int64_t longest_waveform_ = 0;
  };
  void describe(const Listing& listing, const Config& config);

  std::unique_ptr<data::Tokenizer> tokenizer_;
  std::unique_ptr<Listing> listing_;
  int vocabulary_;
  plan::Workload workload_;
};

}  // namespace headroom::train
