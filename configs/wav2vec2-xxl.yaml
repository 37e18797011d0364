# A wav2vec 2.0 of 6.5 billion parameters, trained with CTC. Its weights and gradients alone take
# 39 GB, so on smaller cards the planner shards them; eight cards of 22 GiB are enough.
#
# It is wav2vec2-large, twice as wide and with 128 blocks. No published model has this shape, and the
# recipe has not been trained to the end, so take its schedule as a first guess. Nothing is frozen,
# and there is no LayerDrop, which would save no time here. To pre-train, set model.head=contrastive.
#
#   headroom plan wav2vec2-xxl --card a10g --ranks 8
#   headroom submit wav2vec2-xxl data.train=DATA --out RUN --nodes 4 --gpus-per-node 8
model:
  family: wav2vec2
  head: ctc
  encoder: {width: 2048, blocks: 128, heads: 16, feed_forward: 8192}
  wav2vec2: {conv_biases: true, conv_norm: layer, norm_first: true}
  dropout: {subsampling: 0, encoder: 0, attention: 0, activation: 0.1, layer: 0, head: 0}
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
optimizer:
  beta1: 0.9
  beta2: 0.98
  weight_decay: 0
  clip_norm: 1
schedule:
  kind: tri_stage
  learning_rate: 3e-5
