# Fine-tunes a model, which supplies the architecture, the front end and the tokenizer:
#   headroom train finetune model.init=MODEL data.train=DATA data.valid=DATA --out RUN
# The batch, the run's length, the learning rate, its warm-up and the validation interval follow
# from the model and the corpus, unless you give them. The log prints them with their reasons.
model:
  init: null
  init_dropout: usual
