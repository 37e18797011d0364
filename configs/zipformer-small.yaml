# Zipformer, small: 23M parameters.
# icefall's LibriSpeech recipe. It takes 1,000 s for each of four cards; for 8 kHz audio, see
# docs/zipformer.md.
model:
  family: zipformer
  head: rnnt
  zipformer:
    factors: [1, 2, 4, 8, 4, 2]
    layers: [2]
    widths: [192, 256, 256, 256, 256, 256]
    unmasked_widths: [192]
    feed_forward: [512, 768, 768, 768, 768, 768]
    heads: [4, 4, 4, 8, 4, 4]
    taps: [31, 31, 15, 15, 15, 31]
  transducer:
    predictor: stateless
    predictor_width: 512
    joint_width: 512
    activation: tanh
    max_symbols: 1
  dropout: {joint: 0, head: 0.1}  # The encoder's rates follow schedules of their own.
features:
  kind: fbank
  dither: 0
  normalize: none
tokenizer:
  kind: unigram
  vocabulary: 499  # 500 with the blank.
augment:
  time_share: 0.03  # Ten spans mask 15% on average.
  fill_with_mean: true
loss:
  reduction: sum
  ctc_weight: 0.1667  # With model.head=hybrid_rnnt: a fifth of the transducer's weight.
  pruning: {range: 5}
batch:
  seconds: 1000
train:
  epochs: 30
optimizer:
  kind: scaled_adam
schedule:
  kind: eden
  learning_rate: 0.04
  warmup_steps: 500
