#pragma once

#include <string>
#include <string_view>
#include <vector>

// Configs of each family that train in seconds on Program's corpus.
namespace headroom::test {

inline constexpr std::string_view kSmallConformer = R"(
model:
  head: hybrid_tdt
  encoder: {width: 24, blocks: 2, heads: 2, feed_forward: 48, subsampling_factor: 4, subsampling_channels: 4}
  transducer: {predictor_width: 12, joint_width: 12}
features: {sample_rate: 8000, mel_bins: 24, window: 200, hop: 80, fft_size: 256}
augment: {frequency_width: 6, time_masks: 2}
loss: {sigma: 0.02, omega: 0.2}
batch: {seconds: 16, groups: 6}
train: {steps: 20, threads: 1}
optimizer: {clip_norm: 5}
schedule: {learning_rate: 3e-3, warmup_steps: 5}
device: cpu
)";

// On top of kSmallConformer.
inline const std::vector<std::string> kToSmallQuartzNet = {"model.family=quartznet",
                                                           "model.head=ctc",
                                                           "model.quartznet.channels=[16,24,24,32]",
                                                           "model.quartznet.taps=[5,7,5,1]",
                                                           "model.quartznet.units=2",
                                                           "optimizer.kind=novograd"};

inline constexpr std::string_view kSmallZipformer = R"(
model:
  family: zipformer
  head: hybrid_rnnt
  zipformer: {factors: [1, 4, 2], layers: [1], widths: [16, 24, 20], unmasked_widths: [16],
              feed_forward: [32], heads: [2], taps: [5], key_width: 8, encoding_width: 8,
              front_channels: [2, 4, 8]}
  transducer: {predictor: stateless, predictor_width: 16, joint_width: 16, activation: tanh}
features: {kind: fbank, sample_rate: 8000, mel_bins: 23, window: 200, hop: 80, fft_size: 256,
           normalize: none}
augment: {frequency_width: 5, fill_with_mean: true}
loss: {pruning: {range: 3, warmup_steps: 10}}
batch: {seconds: 9, groups: 3}
train: {steps: 20, ramp_seconds: 0.02, threads: 1}
optimizer: {kind: scaled_adam}
schedule: {kind: eden, learning_rate: 0.02, warmup_steps: 5}
device: cpu
)";

inline constexpr std::string_view kSmallWav2vec2 = R"(
model:
  family: wav2vec2
  head: contrastive
  encoder: {width: 24, blocks: 2, heads: 2, feed_forward: 48}
  wav2vec2: {conv_channels: [8, 16, 16], conv_taps: [20, 8, 5], conv_strides: [10, 4, 4],
             position_taps: 8, position_groups: 2, codebook_entries: 8, code_width: 8, contrast_width: 8}
  dropout: {activation: 0.1, layer: 0.3, head: 0.1, quantizer: 0.1}
  masking: {time: {probability: 0.5, length: 3}, channels: {probability: 0.2, length: 2}}
features: {kind: waveform, sample_rate: 8000, mel_bins: 1, hop: 1}
loss: {contrastive: {negatives: 10, gumbel_decay: 0.8}}
batch: {seconds: 6, groups: 3}
train: {steps: 6, threads: 1}
device: cpu
)";

inline constexpr std::string_view kSmallWhisper = R"(
model:
  family: whisper
  head: attention
  encoder: {width: 24, blocks: 2, heads: 3, feed_forward: 48}
  whisper: {decoder_blocks: 2, decoder_heads: 1, decoder_feed_forward: 32, encoder_positions: 100,
            decoder_positions: 24, languages: 3, timestamp_tokens: 101, language: en}
  dropout: {encoder: 0.1, activation: 0.1}
features: {kind: whisper, mel_bins: 24, fft_size: 400, preemphasis: 0, dither: 0, normalize: none,
           padded_frames: 200}
tokenizer: {kind: bpe, vocabulary: 270}
augment: {frequency_width: 6, time_masks: 2}
loss: {reduction: mean_volume, label_smoothing: 0.1}
batch: {seconds: 6}
train: {steps: 10, threads: 1}
optimizer: {clip_norm: 1}
schedule: {learning_rate: 3e-3, warmup_steps: 3}
memory: {assumed_seconds: 1}
device: cpu
)";

// A family's small config, with the overrides that finish it.
struct SmallModel {
  std::string name;
  std::string_view config;
  std::vector<std::string> overrides;
};
// "conformer", "quartznet", "zipformer", "cr_ctc", "wav2vec2", "pretraining", "whisper",
// "wide_whisper", "causal_zipformer" or "causal_conformer".
SmallModel small_model(const std::string& name);

}  // namespace headroom::test
