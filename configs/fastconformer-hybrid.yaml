# FastConformer Large with TDT and CTC heads on one encoder: 116M parameters. The recipe is NeMo's
# fastconformer_hybrid_tdt_ctc_bpe.yaml, which takes its batch from
# fast-conformer_transducer_bpe.yaml.
#
# Where it differs:
# - batch.seconds: NeMo's rate is for 2,048 utterances a step, which in LibriSpeech are about 25,000
#   s. Any number of cards can take that, in pieces. With a smaller batch, lower the rate.
# - BatchNorm's statistics are over groups of about 60 s, and in NeMo over one batch of every card.
# - loss.omega is drawn for each utterance, and in NeMo for every four.
# - NeMo drops utterances of over 40 s. Here they are planned for.
# - NeMo keeps its five best checkpoints, which can be averaged afterwards. `average.kind=running
#   average.start=0.99` averages the last five epochs.
model:
  head: hybrid_tdt
  encoder:
    width: 512
    blocks: 17
    heads: 8
    feed_forward: 2048
features:
  mel_bins: 128
tokenizer:
  kind: unigram
  vocabulary: 1024
loss:
  sigma: 0.02
  omega: 0.1
  ctc_weight: 0.3
batch:
  seconds: 25000
train:
  epochs: 500
optimizer:
  weight_decay: 1e-3
  clip_norm: 1
schedule:
  kind: noam
  learning_rate: 5
  min_learning_rate: 1e-6
  warmup_steps: 10000
