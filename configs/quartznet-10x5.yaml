# QuartzNet 10x5, with characters. The recipe is NeMo's quartznet_15x5.yaml.
#
# Where it differs:
# - model.quartznet.copies is 2, and 3 in 15x5.
# - batch.seconds: the file has 32 utterances for a card, and the published model had eight cards.
#   In LibriSpeech that is about 3,000 s.
# - train.epochs: the file's 5 are a placeholder.
# - BatchNorm's statistics are over groups of about 60 s, and in NeMo over one card's batch.
# - NeMo drops utterances of over 16.7 s. Here they are planned for.
#
# Trimming needs waveforms: for a store of features, set augment.trim_silence=false. The published
# model also had its speed changed, which the file leaves out: augment.speed.prob=1 adds that.
model:
  family: quartznet
  head: ctc
  quartznet:
    channels: [256, 256, 256, 512, 512, 512, 512, 1024]
    taps: [33, 33, 39, 51, 63, 75, 87, 1]
    copies: 2
    units: 5
  dropout: {encoder: 0}
features:
  mel_bins: 64
  window: 320
tokenizer:
  kind: character
augment:
  trim_silence: true
  frequency_masks: 0
  time_masks: 0
  rect_masks: 5
  rect_freq: 50
  rect_time: 120
batch:
  seconds: 3000
train:
  epochs: 300
optimizer:
  kind: novograd
  beta1: 0.8
  beta2: 0.5
  weight_decay: 1e-3
schedule:
  learning_rate: 1e-2
