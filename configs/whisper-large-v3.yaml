# The shape of Whisper large-v3, for `plan` and `bench` on a host that has not downloaded it. To
# train that model, use `finetune` with model.init. For turbo, set model.whisper.decoder_blocks=4.
#
#   headroom plan whisper-large-v3 --card a10g
#   headroom plan whisper-large-v3 model.lora.rank=16 device=cuda memory.device=8GiB
model:
  family: whisper
  head: attention
  encoder: {width: 1280, blocks: 32, heads: 20, feed_forward: 5120}
  whisper: {decoder_blocks: 32, decoder_heads: 20, decoder_feed_forward: 5120, languages: 100}
features:
  kind: whisper
  mel_bins: 128
  fft_size: 400
  preemphasis: 0
  dither: 0
  normalize: none
tokenizer:
  kind: bpe
  vocabulary: 50257  # With the control tokens, 51,866.
augment:
  mask_prob: 0
loss:
  reduction: mean_volume
batch:
  seconds: 480
train:
  steps: 5000
optimizer:
  clip_norm: 1
schedule:
  learning_rate: 5.7e-6
  min_learning_rate: 2.8e-7
  warmup_steps: 500
