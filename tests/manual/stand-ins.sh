# shellcheck shell=bash disable=SC2154
# What the manual's commands find around them: a copy of $program whose recipes take three short
# steps, and small data and models under the names that the pages use. All of it is in $scratch.

stock=$scratch/stock
mkdir -p "$stock" "$scratch/build/share/configs"
cp "$program" "$scratch/build/headroom"
cp -R slurm "$scratch/build/share"
for recipe in configs/*.yaml; do
  sed -E 's/\b(steps|epochs): [0-9_]+/steps: 3/; s/\bseconds: [0-9_]+/seconds: 5/' "$recipe" |
    cat - <(echo 'checkpoint.every_steps: 1') >"$scratch/build/share/$recipe"
done
# `submit` must not reach a real queue.
printf '#!/bin/sh\necho Submitted batch job 1\n' >"$scratch/build/sbatch"
chmod +x "$scratch/build/sbatch"
PATH=$scratch/build:$PATH

head -n 12 launch/demo-data/train.jsonl |
  sed "s|\"train.opus\"|\"$stock/train.opus\"|" >"$stock/train.jsonl"
cp launch/demo-data/train.opus "$stock"

new_folder() {
  rm -rf "$scratch/here"
  mkdir -p "$scratch/here/docs"
  ln -s "$scratch"/build{,/share/configs,/share/slurm} "$HEADROOM_ROOT/launch" "$scratch/here"
}

# exported NAME FORMAT CONFIG [key=value...]
exported() {
  headroom train "${@:3}" data.train=train.jsonl train.steps=1 --out "$1.run" &&
    headroom export "$1.run" --format "$2" --out "$1"
}

# Makes $stock/NAME. Does nothing for a word that names no stand-in.
make_stand_in() {
  local parakeet=(features.normalize=per_feature model.encoder.{width=8,heads=2,feed_forward=16}
    model.transducer.{predictor,joint}_width=8)
  local whisper=(features.padded_frames=3000 model.whisper.{encoder_positions=1500,decoder_positions=200}
    model.encoder.{width=8,heads=1,feed_forward=8} model.whisper.decoder_{heads=1,feed_forward=8})
  local learning=(train.steps=150 schedule.warmup_steps=20 augment.mask_prob=0 checkpoint.every_steps=0)
  case $1 in
    labelled.jsonl) sed 's/}$/, "confidence": 0.95}/' train.jsonl >"$1" ;;
    *.jsonl) cp train.jsonl "$1" ;;
    *.wav | *.flac) cp "$HEADROOM_ROOT/launch/demo-data/held-out.opus" "$1" ;;
    train.store) headroom prepare train.jsonl --out "$1" ;;
    domain.arpa) printf '%s\n' "\\data\\" 'ngram 1=1' '\1-grams:' '-1 added' "\\end\\" >"$1" ;;
    names.txt) echo thank you >"$1" ;;
    # It has heard the clips often enough to find their words.
    ctc-run) headroom train tiny-ctc data.train=train.jsonl "${learning[@]}" --out "$1" ;;
    streaming-run) headroom train tiny-zipformer-streaming data.train=train.jsonl --out "$1" ;;
    hosts) echo localhost slots=2 >hosts ;;
    run)
      headroom train tiny-tdt data.{train,valid}=train.jsonl drill.nan=0@2 memory.max_skipped=1 --out run ;;
    runs/first) stock_up run && mkdir -p runs && cp -a run "$1" ;;
    scaling.json) headroom bench scaling tiny-tdt --repeats 1 --rounds 1 --project 4 --json >"$1" ;;
    comm.json) mpirun -n 2 headroom bench comm --repeats 1 --largest 1 --json >"$1" ;;
    parakeet-folder | parakeet-ctc-0.6b) exported "$1" hf tiny-ctc "${parakeet[@]}" model.encoder.blocks=24 ;;
    parakeet-tdt.nemo) exported "$1" nemo tiny-tdt "${parakeet[@]}" ;;
    wav2vec2-base-960h) exported "$1" hf tiny-wav2vec2 model.head=ctc data.text_case=upper ;;
    whisper-small) exported "$1" hf tiny-whisper "${whisper[@]}" ;;
    wav2vec2-large-lv60) exported "$1" hf tiny-wav2vec2 ;;
  esac
}

stock_up() {
  [[ -e $stock/$1 ]] || (cd "$stock" && make_stand_in "$1") </dev/null &>"$scratch/log" ||
    die "cannot make the stand-in for $1: $(<"$scratch/log")"
}

# Supplies each input of a command that no earlier one of its block has made.
supply_what_is_named() {
  local word previous='' words
  # The items of a quoted list count as words.
  read -ra words <<<"$(tr "[],'" ' ' <<<"${1%% #*}")"
  for word in "${words[@]}"; do
    word=${word#*=} word=${word%/best}
    if [[ $previous != --out && $previous != '>' && $word =~ ^(runs/)?[[:alnum:]][[:alnum:]_.-]*$ &&
      ! -e $scratch/here/$word ]]; then
      stock_up "$word"
      if [[ -e $stock/$word ]]; then (cd "$stock" && cp -a --parents "$word" "$scratch/here"); fi
    fi
    previous=$word
  done
}
