# FastConformer XL with a CTC head: 609M parameters. The recipe is NeMo's
# fast-conformer_ctc_bpe.yaml, with its row for XLarge. For a corpus of about 1,000 hours and not
# 10,000, it recommends tokenizer.vocabulary=128 or 256.
#
# Where it differs:
# - batch.seconds: NeMo's rate is for 2,048 utterances a step, which in LibriSpeech are about 25,000
#   s. Any number of cards can take that, in pieces. With a smaller batch, lower the rate.
# - BatchNorm's statistics are over groups of about 60 s, and in NeMo over one batch of every card.
# - NeMo drops utterances of over 16.7 s. Here they are planned for.
# - NeMo keeps its five best checkpoints, which can be averaged afterwards. `average.kind=running
#   average.start=0.995` averages the last five epochs.
model:
  head: ctc
  encoder:
    width: 1024
    blocks: 24
    heads: 8
    feed_forward: 4096
    scale_input: false  # The published Parakeet-CTC 0.6B has true.
tokenizer:
  kind: unigram
  vocabulary: 1024
loss:
  reduction: mean_volume
batch:
  seconds: 25000
train:
  epochs: 1000
optimizer:
  weight_decay: 1e-3
schedule:
  kind: cosine
  learning_rate: 1e-3
  min_learning_rate: 1e-4
  warmup_steps: 15000
