#!/usr/bin/env python3
"""Holds headroom's Zipformer against icefall's, with k2's losses. The status is 1 if they differ.

icefall saves a small random model, and headroom imports it. In training, icefall is given the
uniform numbers that headroom drew and applies its own rates to them, so the schedules, skips, masks
and gradient modifiers are compared too. For CR-CTC it is also given headroom's two masked views. It
needs requirements-icefall.txt and the target zipformer_pass.
"""

import argparse
import copy
import importlib
import itertools
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import k2
import sentencepiece
import torch
from lhotse.dataset.signal_transforms import time_warp
from safetensors.torch import load_file, save_file

LIMIT = 1e-3
BINS, OUTPUTS = 80, 30
COUNTS_PER_STEP = 2
MASKED_SCORE = -1000
STACKS = {
    "downsampling_factor": (1, 2, 4, 8, 4, 2),
    "num_encoder_layers": (2, 1, 1, 2, 1, 1),
    "encoder_dim": (24, 32, 40, 56, 40, 32),
    "encoder_unmasked_dim": (24, 24, 32, 32, 32, 24),
    "num_heads": (2, 2, 2, 4, 2, 2),
    "feedforward_dim": (48, 64, 80, 96, 80, 64),
    "cnn_module_kernel": (15, 15, 7, 7, 7, 15),
}
# The op that draws in headroom, for each function that calls random.random in icefall.
CHANCES = {
    "Balancer.forward": "balancer",
    "Whiten.forward": "whitening",
    "BiasNorm.forward": "bias norm",
    "BypassModule._get_bypass_scale": "bypass",
}
SHARPENED = ("joiner", "self_attn_weights", "out_proj", "ctc_output")
WITH_BLANK = ("decoder.embedding", "joiner.output_linear", "simple_", "ctc_output")

# The ops' names in headroom.
LOSSES = {
    "simple_loss": "simple transducer loss",
    "pruned_loss": "transducer loss",
    "ctc_loss": "CTC loss",
    "cr_loss": "consistency loss",
}
NO_MASKS = ["augment.time_masks=0", "augment.frequency_masks=0"]

Tensors = dict[str, Any]


@dataclass
class Losses:
    """With the names of icefall's options, and the steps at which to compare."""

    name: str
    steps: tuple[int, ...]
    use_transducer: bool
    ctc_loss_scale: float
    cr_loss_scale: float = 0
    chunks: tuple[int, int] | None = None  # A causal model's chunk size and left context.

    @property
    def views(self) -> int:
        return 2 if self.cr_loss_scale else 1

    @property
    def total_scale(self) -> float:
        """headroom's weights of the transducer and of CTC add up to 1."""
        return self.use_transducer + self.ctc_loss_scale

    def settings(self) -> list[str]:
        return [
            f"loss.ctc_weight={self.ctc_loss_scale / self.total_scale}",
            f"loss.consistency.weight={self.cr_loss_scale / self.ctc_loss_scale}",
            *(["augment.time_total_share=0.375"] if self.cr_loss_scale else NO_MASKS),
        ]


CASES = [
    Losses("hybrid", (0, 1, 2, 400, 700, 1000, 1500, 1900, 3000, 7000), True, 0.2),
    Losses("hybrid with CR-CTC", (0, 1, 700, 3000), True, 0.1, 0.02),
    Losses("CR-CTC", (0, 1, 700, 3000), False, 1, 0.2),
    *(
        Losses(f"causal {chunks}", (0, 1, 700, 3000), True, 0.2, chunks=chunks)
        for chunks in [(8, 32), (16, 64), (32, -1), (-1, -1)]
    ),
]


def supply_swoosh() -> None:
    """The k2 on PyPI predates these. Later ones round the derivative to 8 bits, at random."""
    for side, knee, offset in (("l", 4.0, 0.035), ("r", 1.0, 0.313261687)):

        def value(x: Any, knee: float = knee, offset: float = offset) -> Any:
            return torch.nn.functional.softplus(x - knee) - 0.08 * x - offset

        def with_slope(x: Any, knee: float = knee, f: Callable[[Any], Any] = value) -> Any:
            return f(x), torch.sigmoid(x - knee) - 0.08

        setattr(k2, f"swoosh_{side}", value)
        setattr(k2, f"swoosh_{side}_forward", value)
        setattr(k2, f"swoosh_{side}_forward_and_deriv", with_slope)


def make_masks_exact() -> None:
    """icefall's uniform attention leaves out keys whose weight is 0, which is meant for masks. It
    also leaves out those whose weight has underflowed, and headroom does not. And its masks are a
    score of -1000, so masked keys win where these random weights give even lower scores."""
    zipformer: Any = importlib.import_module("zipformer")
    plain = zipformer.softmax

    def softmax(x: Any, dim: int) -> Any:
        masked = x == MASKED_SCORE
        return plain(x.masked_fill(masked, -torch.inf), dim) + 1e-30 * ~masked

    zipformer.softmax = softmax


def penalize_only_seen_scores() -> None:
    """icefall penalizes large attention scores before it masks them. headroom never computes the
    masked ones."""
    zipformer: Any = importlib.import_module("zipformer")
    plain = zipformer.penalize_abs_values_gt

    def penalize(scores: Any, **options: Any) -> Any:
        hidden = sys._getframe(1).f_locals["attn_mask"]
        return plain(scores if hidden is None else scores.masked_fill(hidden, 0), **options)

    zipformer.penalize_abs_values_gt = penalize


def causal_options(losses: Losses) -> dict[str, Any]:
    if not losses.chunks:
        return {}
    return {"chunk_size": losses.chunks[:1], "left_context_frames": losses.chunks[1:]}


def build_model(losses: Losses) -> Any:
    """Its weights are moved off their starting values, so that every limit and bound is met."""
    part, transducer = importlib.import_module, losses.use_transducer
    shape = STACKS | causal_options(losses) | {"causal": bool(losses.chunks)}
    dropout = part("scaling").ScheduledFloat((0.0, 0.3), (20000.0, 0.1))
    model = part("model").AsrModel(
        encoder_embed=part("subsampling").Conv2dSubsampling(BINS, 24, 4, 8, 16, dropout=dropout),
        encoder=part("zipformer").Zipformer2(query_head_dim=8, pos_dim=16, **shape),
        decoder=part("decoder").Decoder(OUTPUTS, 20, blank_id=0, context_size=2)
        if transducer
        else None,
        joiner=part("joiner").Joiner(56, 20, 28, OUTPUTS) if transducer else None,
        encoder_dim=56,
        decoder_dim=20,
        vocab_size=OUTPUTS,
        use_transducer=transducer,
        use_ctc=True,
    )
    model.ctc_output[0].p = 0.0
    with torch.no_grad():
        for name, weight in model.named_parameters():
            gain = 6 if any(each in name for each in SHARPENED) else 1
            weight.mul_(gain).add_(torch.randn_like(weight) * (0.4 if "scale" in name else 0.03))
        if transducer:
            model.joiner.output_linear.bias[:3] += 2  # The blank and <unk> should win at times.
    model.unk_id = 2
    return model


def save(model: Any, losses: Losses, folder: Path) -> Path:
    """As the recipe's train.py and train_bpe_model.py do."""
    (folder / "exp").mkdir()
    lang = folder / f"data/lang_bpe_{OUTPUTS}"
    lang.mkdir(parents=True)
    words = ["".join(random.choices("ABCDEFGH", k=random.randint(2, 5))) for _ in range(60)]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(" ".join(random.choices(words, k=8)) for _ in range(200)),
        model_prefix=str(lang / "bpe"),
        vocab_size=OUTPUTS,
        user_defined_symbols=["<blk>", "<sos/eos>"],
        unk_id=2,
        bos_id=-1,
        eos_id=-1,
        minloglevel=2,
    )
    lists = STACKS | causal_options(losses)
    options = {name: ",".join(map(str, values)) for name, values in lists.items()}
    path = folder / "exp/epoch-1.pt"
    importlib.import_module("icefall.checkpoint").save_checkpoint(
        path,
        model,
        model_avg=copy.deepcopy(model).double(),
        params=options | {"exp_dir": path.parent, "feature_dim": BINS, "pos_head_dim": "4"},
        optimizer=importlib.import_module("optim").ScaledAdam(list(model.named_parameters())),
    )
    return path


def run_ours(
    program: Path, model: Path, step: int, features: Any, labels: Any, more: list[str]
) -> Tensors:
    batch = {f"features {i}": each.flatten().clone() for i, each in enumerate(features)}
    batch |= {f"tokens {i}": torch.tensor(each) - 1.0 for i, each in enumerate(labels)}
    save_file(batch, model.parent / "batch.safetensors")
    settings = ["loss.pruning.range=5", "model.dropout.head=0", "loss.reduction=sum"]
    settings += [f"batch.seconds={600 * COUNTS_PER_STEP}"]
    settings += [f"model.init={model}", "train.finished_ramps=off", *more]
    subprocess.run([program, model, model.parent, str(step), *settings], check=True)
    return dict(load_file(model.parent / "pass.safetensors"))


class Draws:
    """Stands in for icefall's three sources of randomness."""

    def __init__(self, ours: Tensors) -> None:
        def numbered(kind: str) -> Iterator[Any]:
            return iter([ours[name] for name in sorted(ours) if name.startswith(kind)])

        self.masks, self.tables = numbered("draw "), numbered("positions ")
        self.second_mask: list[Any] = []
        self.chances = {kind: ours[f"chance 0 {kind}"].tolist() for kind in CHANCES.values()}
        # A layer has three uses of its attention, of which the first two draw.
        self.chances["Zipformer2EncoderLayer.forward"] = ours["chance 0 attention"][::3].tolist()
        omissions = ours.get("chance 0 omission")
        pairs = torch.stack([omissions, ours["chance 1 attention"][1::3]], dim=1)
        self.chances["RelPositionMultiheadAttentionWeights.forward"] = pairs.flatten().tolist()

    def chance(self) -> float:
        frame: Any = sys._getframe(1)
        if frame.f_code.co_name == "limit_param_value":
            frame = frame.f_back
        caller = frame.f_code.co_qualname
        left = self.chances.get(CHANCES.get(caller, caller))
        if left is None or "attn_weights" in frame.f_locals and caller.startswith("Rel"):
            return 1.0  # It only decides whether to log.
        return float(left.pop(0))

    def rand(self, *shape: Any, **_: Any) -> Any:
        if self.second_mask:
            return self.second_mask.pop()
        shape = shape[0] if isinstance(shape[0], tuple) else shape
        if sys._getframe(1).f_code.co_name != "get_feature_masks":
            return next(self.masks).reshape(shape)
        both = next(self.masks).reshape(*shape[:2], 2)
        self.second_mask.append(both[..., 1:])
        return both[..., :1]

    def dropout(self, x: Any, p: float, *_: Any, **__: Any) -> Any:
        if p == 0:
            return x
        return x * (next(self.tables).reshape(x.shape).flip(1) != 0) / (1 - p)

    def all_used(self) -> bool:
        return next(self.masks, None) is None and not any(self.chances.values())


def by_view(values: Any, utterances: int, views: int) -> Any:
    """headroom keeps an utterance's views side by side, and icefall has all first ones first."""
    return values.reshape(utterances, views, -1).transpose(0, 1).flatten()


def their_loss(
    model: Any, losses: Losses, step: int, features: Any, labels: Any, masked: Any
) -> Any:
    """By the recipe's own train.py, with its default options."""
    train = importlib.import_module("train")
    params = train.get_params()
    params.update(vars(train.get_parser().parse_args([])))
    params.update(vars(losses), use_ctc=True, use_cr_ctc=losses.views == 2)
    params.update(batch_idx_train=step, spec_aug_time_warp_factor=0)
    count, frames, _ = features.shape
    supervisions = {
        "text": labels,
        "num_frames": torch.full((count,), frames),
        "start_frame": torch.zeros(count, dtype=torch.int64),
        "sequence_idx": torch.arange(count),
    }
    return train.compute_loss(
        params,
        model,
        sp=SimpleNamespace(encode=lambda texts, out_type: texts),
        batch={"inputs": features, "supervisions": supervisions},
        is_training=True,
        spec_augment=mock.Mock(time_warp_factor=0, return_value=masked.reshape(-1, frames, BINS)),
    )


def run_theirs(model: Any, losses: Losses, step: int, *batch: Any) -> Tensors:
    results: Tensors = {}
    for module in model.modules():
        if hasattr(module, "batch_count"):
            module.batch_count = (step - 1) * COUNTS_PER_STEP
    model.encoder.register_forward_hook(lambda _, __, out: results.update(encoded=out[0]))
    choose = k2.get_rnnt_prune_ranges

    def noting_ranges(**arguments: Any) -> Any:
        return results.setdefault("starts", choose(**arguments))

    with mock.patch("k2.get_rnnt_prune_ranges", noting_ranges):
        loss, parts = their_loss(model, losses, step, *batch)
    results["losses"] = loss / losses.total_scale
    results["losses"].backward()
    results["encoded"] = results["encoded"].transpose(0, 1)
    if losses.use_transducer:
        results["starts"] = results["starts"][..., 0]
    # icefall reports the mean of the views' losses.
    results |= {
        op: torch.tensor(parts[name] * losses.views) for name, op in LOSSES.items() if name in parts
    }
    for name, weight in model.named_parameters():
        if weight.grad is not None:
            results[name] = weight.grad.roll(-1, 0) if name.startswith(WITH_BLANK) else weight.grad
    return results


def errors_of(ours: Tensors, theirs: Tensors) -> dict[str, float]:
    """A gradient that is zero but for rounding is measured against a thousandth of the largest."""
    floor = 1e-3 * max(float(theirs[name].abs().max()) for name in theirs if "." in name)
    errors: dict[str, float] = defaultdict(float)
    for name, expected in theirs.items():
        found = ours[name].sum() if "loss" in name else ours[name].reshape(expected.shape)
        size = max(float(expected.abs().max()), floor if "." in name else 1)
        kind = "gradients" if "." in name else "losses" if "loss" in name else name
        errors[kind] = max(errors[kind], float((found - expected).abs().max()) / size)
    return errors


def searches_agree(model: Any, ours: Tensors, features: Any, beam_must_matter: bool) -> bool:
    """It would show little if the beam changed nothing, or if nothing was found."""
    search = importlib.import_module("beam_search")
    lengths = torch.full((len(features),), features.shape[1])
    with torch.no_grad():
        encoded = model.eval().forward_encoder(features, lengths)
        found = {
            1: search.greedy_search_batch(model, *encoded),
            4: search.modified_beam_search(model, *encoded, beam=4),
        }
    shows_enough = found[1] != found[4] if beam_must_matter else any(found[1])
    return shows_enough and all(
        [token - 1 for each in hypotheses for token in [*each, 0]] == ours[f"beam {beam}"].tolist()
        for beam, hypotheses in found.items()
    )


def compare(program: Path, path: Path, original: Any, losses: Losses, step: int) -> bool:
    """The utterances are equally long in frames and labels, as icefall's statistics see padding."""
    model = copy.deepcopy(original).train(step > 0)
    features = torch.randn(5, random.randint(120, 190), BINS) * 3 - 6
    labels = torch.randint(3, OUTPUTS, (5, random.randint(6, 14))).tolist()
    ours = run_ours(program, path, step, features, labels, losses.settings())
    for name in {"masked", "encoded", "starts"} & ours.keys():
        ours[name] = by_view(ours[name], len(labels), losses.views)
    arguments = (model, losses, step, features, labels, ours["masked"])
    if step == 0:
        with mock.patch("random.random", lambda: 1.0):  # Its modifiers act outside training too.
            theirs, in_step = run_theirs(*arguments), True
    else:
        draws = Draws(ours)
        with (
            mock.patch("random.random", draws.chance),
            mock.patch("torch.rand", draws.rand),
            mock.patch("torch.nn.functional.dropout", draws.dropout),
        ):
            theirs, in_step = run_theirs(*arguments), draws.all_used()
    errors = errors_of(ours, theirs)
    checks = {"same draws": in_step}
    if losses.views == 1:
        fresh = copy.deepcopy(original)
        checks["same searches"] = searches_agree(fresh, ours, features, not losses.chunks)
    else:
        checks["views differ"] = float(theirs["consistency loss"]) > 1
    figures = ", ".join(f"{kind} {error:.1e}" for kind, error in errors.items())
    print(f"{losses.name}, step {step}: {figures}; {checks}")
    return all(checks.values()) and errors["starts"] == 0 and max(errors.values()) <= LIMIT


def compare_warps(program: Path, path: Path) -> bool:
    """Each of headroom's warps must be one of those that Lhotse can draw."""
    frames, reach = 40, 5
    features = torch.randn(8, frames, BINS)
    settings = [*NO_MASKS, f"augment.time_warp={reach}"]
    ours = run_ours(program, path, 0, features, [[3]] * len(features), settings)["masked"]
    errors = []
    for original, warped in zip(features, ours.reshape(features.shape), strict=True):
        distances = []
        for centre, shift in itertools.product(
            range(reach + 1, frames - reach), range(-reach, reach + 1)
        ):
            with mock.patch("numpy.random.randint", side_effect=[centre, centre + shift]):
                distances.append(float((time_warp(original, reach) - warped).abs().max()))
        errors.append(min(distances))
    print(f"time warp: {max(errors):.1e}")
    return max(errors) <= LIMIT and not torch.equal(ours, features.flatten())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("icefall", type=Path, help="a checkout of icefall")
    parser.add_argument("--build", type=Path, default=Path("build"))
    given = parser.parse_args()
    sys.path[:0] = [str(given.icefall / "egs/librispeech/ASR/zipformer"), str(given.icefall)]
    random.seed(1)
    torch.manual_seed(1)
    torch.set_num_threads(1)
    supply_swoosh()
    make_masks_exact()
    penalize_only_seen_scores()
    program = given.build / "tests/zipformer_pass"
    passed = []
    for losses in CASES:
        model = build_model(losses)
        with tempfile.TemporaryDirectory() as folder:
            path = save(model, losses, Path(folder))
            passed += [compare(program, path, model, losses, step) for step in losses.steps]
            if not losses.use_transducer:
                passed.append(compare_warps(program, path))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
