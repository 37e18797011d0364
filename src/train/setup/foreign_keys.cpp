#include "train/setup/foreign_keys.h"

#include <array>

#include "base/error.h"
#include "base/text.h"

namespace headroom::train {
namespace {

constexpr std::string_view kAccumulation =
    "Put the whole update's audio in batch.seconds; it runs in as many pieces as memory needs";

constexpr std::array<std::pair<std::string_view, std::string_view>, 11> kReplacements = {{
    {"batch_size",
     "Set batch.seconds, the audio in one update over all ranks: batch_size x the mean duration x "
     "GPUs"},
    {"batch_duration", "Set batch.seconds to batch_duration x GPUs: it counts all ranks"},
    {"max_duration",
     "If it is icefall's batch size, set batch.seconds to it x GPUs. If it is NeMo's filter, leave "
     "it out: long utterances are planned for"},
    {"max_tokens", "Set batch.seconds to max_tokens / the sample rate x GPUs"},
    {"max_sample_size", "Set data.crop_seconds to max_sample_size / the sample rate"},
    {"fused_batch_size", "Leave it out: the transducer loss never holds the joint's whole output"},
    {"accumulate_grad_batches", kAccumulation},
    {"update_freq", kAccumulation},
    {"sync_batchnorm",
     "Set batch.groups: BatchNorm takes its statistics over a group, on any number of ranks"},
    {"freeze_finetune_updates", "Set train.freeze_until=PATTERN@STEP"},
    {"max_epochs", "Set train.epochs"},
}};

}  // namespace

void refuse_foreign_keys(const Settings& settings) {
  for (const Setting& setting : settings) {
    std::string name = ascii_lower(setting.key.substr(setting.key.rfind('.') + 1));
    std::replace(name.begin(), name.end(), '-', '_');
    for (const auto& [foreign, replacement] : kReplacements) {
      if (name == foreign)
        refuse("{}: {} is another toolkit's key. {}.", setting.origin, setting.key, replacement);
    }
  }
}

}  // namespace headroom::train
