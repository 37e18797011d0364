#include "tests/support/program/small_models.h"

#include "tests/support/program/program.h"

namespace headroom::test {

SmallModel small_model(const std::string& name) {
  if (name == "conformer") return {name, kSmallConformer, {"batch.seconds=6", "batch.groups=2"}};
  if (name == "quartznet")
    return {name, kSmallConformer, kToSmallQuartzNet + Words{"batch.seconds=6", "batch.groups=2"}};
  if (name == "zipformer") return {name, kSmallZipformer, {"batch.seconds=4", "batch.groups=2"}};
  if (name == "causal_zipformer") {
    return {name,
            kSmallZipformer,
            {"batch.seconds=4", "batch.groups=2", "model.zipformer.causal=true",
             "model.zipformer.chunk_sizes=[8,16,-1]", "model.zipformer.left_contexts=[16,-1]"}};
  }
  if (name == "causal_conformer") {
    return {name,
            kSmallConformer,
            {"batch.seconds=6", "batch.groups=2", "features.normalize=none",
             "augment.fill_with_mean=true", "model.encoder.causal_subsampling=true",
             "model.encoder.causal_conv=true", "model.encoder.conv_norm=layer",
             "model.encoder.attention=chunked_limited",
             "model.encoder.attention_context=[8,3,6,1,5,0]"}};
  }
  if (name == "cr_ctc") {
    return {name,
            kSmallZipformer,
            {"batch.seconds=2", "batch.groups=2", "loss.consistency.weight=0.2",
             "loss.consistency.warmup_steps=2", "augment.time_warp=8",
             "augment.time_total_share=0.375"}};
  }
  if (name == "whisper")
    return {name, kSmallWhisper, {"batch.seconds=4", "model.whisper.timestamps=0.5"}};
  // Flash attention takes heads of 64.
  if (name == "wide_whisper")
    return {name,
            kSmallWhisper,
            {"batch.seconds=4", "model.encoder.width=64", "model.encoder.heads=1"}};
  // cuDNN takes attention without dropout, in heads of a multiple of 8.
  const Words wav2vec2 = {"batch.seconds=4", "batch.groups=2", "model.encoder.heads=3",
                          "model.dropout.attention=0"};
  if (name == "wav2vec2") return {name, kSmallWav2vec2, wav2vec2 + Words{"model.head=ctc"}};
  EXPECT_EQ(name, "pretraining");
  return {name, kSmallWav2vec2, wav2vec2};
}

}  // namespace headroom::test
