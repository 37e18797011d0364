# What launch/demo trains: a small transducer, for a quarter of an hour of telephone prompts.
model:
  head: hybrid_tdt
  encoder:
    width: 96
    blocks: 4
    heads: 4
    feed_forward: 384
    subsampling_factor: 4
    subsampling_channels: 32
  transducer:
    predictor_width: 64
    joint_width: 96
  dropout: {subsampling: 0.1, encoder: 0.1, attention: 0.1, predictor: 0.3, joint: 0.1}
features:  # Audio at any other rate is resampled.
  sample_rate: 8000
  mel_bins: 40
  window: 200
  hop: 80
  fft_size: 256
  normalize: all_features
tokenizer:
  kind: character
augment:
  frequency_masks: 2
  frequency_width: 10
  time_masks: 3
  time_share: 0.08
batch:
  seconds: 28
train:
  steps: 2100
optimizer:
  weight_decay: 0.01
  clip_norm: 5
schedule:
  learning_rate: 3e-3
  min_learning_rate: 1e-5
  warmup_steps: 200
validation:
  every_steps: 100
drill:
  oom: 1@100  # An allocation really fails on rank 1, in the backward pass of step 100.
