# A cache-aware FastConformer Large with RNN-T and CTC heads. The recipe is NeMo's
# fastconformer_hybrid_transducer_ctc_bpe_streaming.yaml, with the four contexts that it suggests:
# chunks of 1,120, 560, 160 and 80 ms, after 5.6 s of the past.
#
# Where it differs:
# - batch.seconds is that of the other FastConformers, where NeMo gives only one card's batch. With
#   a smaller batch, lower the rate.
# - A context is drawn for each step, and in NeMo for each card's batch.
# - NeMo drops utterances of over 20 s. Here they are planned for.
model:
  head: hybrid_rnnt
  encoder:
    width: 512
    blocks: 17
    heads: 8
    feed_forward: 2048
    causal_subsampling: true
    causal_conv: true
    conv_norm: layer
    attention: chunked_limited
    attention_context: [70, 13, 70, 6, 70, 1, 70, 0]
features:
  mel_bins: 80
  normalize: none  # A stream has no statistics of the whole utterance.
tokenizer:
  kind: unigram
  vocabulary: 1024
loss:
  ctc_weight: 0.3
  fastemit: 5e-3
batch:
  seconds: 25000
train:
  epochs: 1000
optimizer:
  weight_decay: 1e-3
  clip_norm: 1
schedule:
  kind: noam
  learning_rate: 5
  min_learning_rate: 1e-6
  warmup_steps: 10000
