# A causal Zipformer transducer of about a million parameters, which decodes in chunks of 320 ms. It
# learns a small vocabulary, such as spoken digits, in minutes on two cores.
model:
  family: zipformer
  head: rnnt
  zipformer:
    factors: [1, 2, 4, 2]
    layers: [1]
    widths: [64, 96, 96, 96]
    unmasked_widths: [64]
    feed_forward: [128, 192, 192, 192]
    heads: [2]
    taps: [15, 9, 5, 9]
    key_width: 16
    encoding_width: 24
    front_channels: [8, 16, 32]
    causal: true
    chunk_sizes: [16, 8, 32, -1]  # In frames of 20 ms.
    left_contexts: [64, 128, -1]
  transducer:
    predictor: stateless
    predictor_width: 64
    joint_width: 96
    activation: tanh
    max_symbols: 1
  dropout: {joint: 0}
features:  # Audio at any other rate is resampled.
  kind: fbank
  sample_rate: 8000
  mel_bins: 40
  window: 200
  hop: 80
  fft_size: 256
  normalize: none  # A stream has no statistics of the whole utterance.
tokenizer:
  kind: bpe  # With long pieces, one label on a frame is enough, as sherpa-onnx expects.
  vocabulary: 64
augment:
  # A stream has silence around its words, and sherpa-onnx pads it with zeros.
  silence: {prob: 0.5, max_start_silence_secs: 0.6, max_end_silence_secs: 0.6}
  fill_with_mean: true
  frequency_masks: 2
  frequency_width: 10
  time_masks: 3
  time_share: 0.15
loss:
  pruning: {range: 5, warmup_steps: 300}
batch:
  seconds: 28
train:
  steps: 2000
  ramp_seconds: 2  # The schedules are made for runs a thousand times as long.
optimizer:
  kind: scaled_adam
schedule:
  kind: eden
  learning_rate: 0.03
  warmup_steps: 100
  decay_steps: 300
  decay_epochs: 5
