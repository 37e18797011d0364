# FastConformer Large with a TDT head: 114M parameters. The recipe is NeMo's
# fast-conformer_transducer_bpe.yaml, and the TDT loss of its fastconformer_hybrid_tdt_ctc_bpe.yaml.
#
# Where it differs:
# - batch.seconds: NeMo's rate is for 2,048 utterances a step, which in LibriSpeech are about 25,000
#   s. Any number of cards can take that, in pieces. With a smaller batch, lower the rate.
# - BatchNorm's statistics are over groups of about 60 s, and in NeMo over one batch of every card.
# - loss.omega is drawn for each utterance, and in NeMo for every four.
# - NeMo drops utterances of over 16.7 s. Here they are planned for.
# - NeMo keeps its five best checkpoints, which can be averaged afterwards. `average.kind=running
#   average.start=0.99` averages the last five epochs.
model:
  head: tdt
  encoder:
    width: 512
    blocks: 17
    heads: 8
    feed_forward: 2048
tokenizer:
  kind: unigram
  vocabulary: 1024
loss:
  reduction: mean_volume
  sigma: 0.02
  omega: 0.1
batch:
  seconds: 25000
train:
  epochs: 500
optimizer:
  weight_decay: 1e-3
schedule:
  kind: cosine
  learning_rate: 5e-3
  min_learning_rate: 5e-4
  warmup_steps: 15000
