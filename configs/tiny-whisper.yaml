# A Whisper of under a million parameters, which learns a small vocabulary, such as spoken digits,
# from scratch in minutes on two cores. It takes 3 s of audio at once, where Whisper takes 30.
model:
  family: whisper
  head: attention
  encoder: {width: 128, blocks: 2, heads: 2, feed_forward: 256}
  whisper:
    decoder_blocks: 2
    decoder_heads: 2
    decoder_feed_forward: 256
    encoder_positions: 150
    decoder_positions: 64
    timestamp_tokens: 151
    language: en  # Of audio that has no `lang`.
  dropout: {encoder: 0.1}
features:  # Audio at any other rate is resampled.
  kind: whisper
  mel_bins: 80
  fft_size: 400
  preemphasis: 0
  dither: 0
  normalize: none
  padded_frames: 300
tokenizer:
  kind: bpe
  vocabulary: 320  # Bytes are 256 of them. The control tokens come on top.
augment:
  frequency_masks: 2
  frequency_width: 12
  time_masks: 2
  time_share: 0.15
loss: {reduction: mean_volume, label_smoothing: 0.1}
batch:
  seconds: 14
train:
  steps: 1500
optimizer:
  weight_decay: 0.01
  clip_norm: 1
schedule:
  learning_rate: 1.5e-3
  min_learning_rate: 1e-5
  warmup_steps: 150
memory:
  assumed_seconds: 1
