# Fine-tunes wav2vec 2.0 Large with CTC. The recipe is fairseq's vox_960h.yaml, for 960 hours.
#
# Where it differs:
# - batch.seconds is fairseq's 1,280,000 samples on each of 24 cards, but those include padding.
# - An utterance keeps all its masks. fairseq thins them to the fewest in the batch.
# - fairseq trains in fp16. Here precision is auto.
#
# Start from a pre-trained model, since the feature extractor is frozen:
#   headroom train configs/wav2vec2-large.yaml model.init=MODEL data.train=DATA --out RUN
model:
  family: wav2vec2
  head: ctc
  encoder: {width: 1024, blocks: 24, heads: 16, feed_forward: 4096}
  wav2vec2: {conv_biases: true, conv_norm: layer, norm_first: true}
  dropout: {subsampling: 0, encoder: 0, attention: 0, activation: 0.1, layer: 0.1, head: 0}
  masking:
    time: {probability: 0.5, length: 10, minimum: 2}
    channels: {probability: 0.25, length: 64}
features:
  kind: waveform
  mel_bins: 1
  hop: 1
  normalize: all_features
  dither: 0
tokenizer:
  kind: character
batch:
  seconds: 1920
train:
  steps: 320000
  freeze: [wav2vec2.feature_extractor]
  freeze_until: [wav2vec2@10000]  # Until then the head learns alone.
optimizer:
  beta1: 0.9
  beta2: 0.98
  weight_decay: 0
  clip_norm: 0
schedule:
  kind: tri_stage
  learning_rate: 3e-5
