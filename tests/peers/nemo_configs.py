"""The small NeMo models of interchange.py."""

from dataclasses import dataclass
from typing import Any

Config = dict[str, Any]
LETTERS = list(" abcdefghijklmnopqrstuvwxyz'")
WIDTH = 32


@dataclass
class Case:
    model_class: str
    config: Config
    heads: list[str]
    pieces: str = ""  # SentencePiece's model type; none for letters.
    in_transformers: bool = False


def module(name: str, **options: Any) -> Config:
    return {"_target_": f"nemo.collections.asr.modules.{name}", **options}


def front_end(**options: Any) -> Config:
    usual = {"window_size": 0.025, "features": 80, "n_fft": 512, "pad_to": 0}
    return {
        "sample_rate": 16000,
        "labels": LETTERS,
        "preprocessor": module("AudioToMelSpectrogramPreprocessor", **usual | options),
        "spec_augment": module("SpectrogramAugmentation", freq_masks=2, time_masks=10),
    }


def conformer(**options: Any) -> Config:
    fast = {"subsampling": "dw_striding", "subsampling_factor": 8, "conv_kernel_size": 9}
    sizes = {"feat_in": "${preprocessor.features}", "n_layers": 2, "d_model": WIDTH, "n_heads": 2}
    usual = {"subsampling_conv_channels": 8, "att_context_size": [-1, -1], "dropout_emb": 0.0}
    return {"encoder": module("ConformerEncoder", **fast | sizes | usual | options)}


def quartznet() -> Config:
    def block(filters: int, taps: int, **options: Any) -> Config:
        plain = {"stride": [1], "dilation": [1], "repeat": 1, "residual": False, "separable": True}
        return {"filters": filters, "kernel": [taps], "dropout": 0.0} | plain | options

    residual = [block(*size, repeat=3, residual=True) for size in [(16, 7)] * 2 + [(24, 9)] * 2]
    last = [block(24, 13, dilation=[2]), block(WIDTH, 1, separable=False)]
    blocks = [block(16, 11, stride=[2]), *residual, *last]
    return {"encoder": module("ConvASREncoder", feat_in=64, activation="relu", jasper=blocks)}


def ctc(labels: list[str] | None = None) -> Config:
    return {"decoder": module("ConvASRDecoder", feat_in=WIDTH, num_classes=-1, vocabulary=labels)}


def transducer(durations: list[int], layers: int = 1, dropout: float = 0.2) -> Config:
    loss = {"loss_name": "tdt", "tdt_kwargs": {"durations": durations, "sigma": 0.02, "omega": 0.1}}
    return {
        "model_defaults": {"enc_hidden": WIDTH, "pred_hidden": 24},
        "decoder": module(
            "RNNTDecoder",
            prednet={"pred_hidden": 24, "pred_rnn_layers": layers, "dropout": dropout},
        ),
        "joint": module(
            "RNNTJoint",
            jointnet={"joint_hidden": 24, "activation": "relu", "dropout": dropout},
            num_extra_outputs=len(durations),
        ),
        "decoding": {"strategy": "greedy_batch", "greedy": {"max_symbols": 3}, "beam": {}}
        | ({"model_type": "tdt", "durations": durations} if durations else {}),
        "loss": loss if durations else {"loss_name": "default"},
    }


def limited(**attention: Any) -> Case:
    return Case("EncDecCTCModel", front_end() | conformer(**attention) | ctc(LETTERS), ["ctc"])


BOTH = ["transducer", "ctc"]
AUXILIARY = {"aux_ctc": ctc() | {"ctc_loss_weight": 0.3}}


def streaming(context: list[Any], **options: Any) -> Case:
    causal = {"causal_downsampling": True, "conv_context_size": "causal"}
    chunks = {"att_context_size": context, "att_context_style": "chunked_limited"}
    encoder = conformer(conv_norm_type="layer_norm", **causal | chunks | options)
    config = front_end(normalize="NA") | encoder | transducer([]) | AUXILIARY
    return Case("EncDecHybridRNNTCTCBPEModel", config, BOTH, pieces="bpe")


CASES = {
    "fastconformer-hybrid": Case(
        "EncDecHybridRNNTCTCBPEModel",
        front_end() | conformer() | transducer([]) | AUXILIARY,
        BOTH,
        pieces="unigram",
        in_transformers=True,
    ),
    "fastconformer-tdt": Case(
        "EncDecRNNTBPEModel",
        front_end(features=128)
        | conformer(use_bias=False, xscaling=False)
        | transducer([0, 1, 2, 3, 4], layers=2),
        ["transducer"],
        pieces="bpe",
        in_transformers=True,
    ),
    "fastconformer-hybrid-tdt": Case(
        "EncDecHybridRNNTCTCBPEModel",
        front_end() | conformer() | transducer([0, 1, 3], dropout=0) | AUXILIARY,
        BOTH,
        pieces="bpe",
    ),
    "quartznet": Case(
        "EncDecCTCModel",
        front_end(window_size=0.02, features=64, pad_to=16) | quartznet() | ctc(LETTERS),
        ["ctc"],
    ),
    "band": limited(att_context_size=[4, 2]),
    "chunks": limited(att_context_size=[6, 2], att_context_style="chunked_limited"),
    "local": limited(
        att_context_size=[4, 4], self_attention_model="rel_pos_local_attn", global_tokens=1
    ),
    "streaming-80ms": streaming([6, 0]),
    "streaming-160ms": streaming([6, 1]),
    "streaming-560ms": streaming([14, 6]),
    # Only the first can be drawn, so that a step of training is comparable.
    "streaming-several": streaming([[8, 3], [8, 1], [8, 0]], att_context_probs=[1, 0, 0]),
    "streaming-dense": streaming([8, 3], subsampling="striding", subsampling_factor=4),
    "conformer-ctc": Case(
        "EncDecCTCModel",
        front_end(normalize="all_features", preemph=None)
        | conformer(subsampling="striding", subsampling_factor=4, conv_norm_type="layer_norm")
        | ctc(LETTERS),
        ["ctc"],
    ),
}
