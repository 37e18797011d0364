# Zipformer, large: 148M parameters. The recipe is icefall's for LibriSpeech, on 4 cards of 1,000 s,
# to its result after 30 epochs.
#
# Where it differs:
# - An epoch of icefall's holds every utterance at three speeds, so it is three of train.epochs.
#   Here each visit draws its speed, and the lengths are 0.9, 1 and 1.1 times the recorded one, for
#   icefall's 0.91, 1 and 1.11. Eden's rate falls after every pass, and not every third.
# - augment.noise needs a corpus. icefall adds MUSAN, as the last line under `augment` would.
# - icefall drops utterances under 1 s and over 20 s, and its batch's seconds include padding.
# - docs/zipformer.md has the differences within the model, and the keys for 8 kHz audio.
#
# Changing the speed needs waveforms. For icefall's own features, which hold the three speeds, set
#   augment.speed.prob=0 train.epochs=30 schedule.decay_epochs=3.5
model:
  family: zipformer
  head: rnnt
  zipformer:
    factors: [1, 2, 4, 8, 4, 2]
    layers: [2, 2, 4, 5, 4, 2]
    widths: [192, 256, 512, 768, 512, 256]
    unmasked_widths: [192, 192, 256, 320, 256, 192]
    feed_forward: [512, 768, 1536, 2048, 1536, 768]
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
  speed: {prob: 1, min_speed_rate: 0.9, max_speed_rate: 1.1, num_rates: 3}
  mask_prob: 0.9
  time_warp: 80
  time_masks: 10
  time_total_share: 0.15
  # noise: {prob: 0.5, manifest_path: musan.jsonl, min_snr_db: 10, max_snr_db: 20}
loss:
  reduction: sum
  ctc_weight: 0.1667  # With model.head=hybrid_rnnt: a fifth of the transducer's weight.
  pruning: {range: 5}
batch:
  seconds: 4000
train:
  epochs: 90
optimizer:
  kind: scaled_adam
schedule:
  kind: eden
  learning_rate: 0.045
  warmup_steps: 500
  decay_epochs: 10.5
average:
  kind: running
  start: 0.7  # The last 9 of 30 epochs.
  every_steps: 200
