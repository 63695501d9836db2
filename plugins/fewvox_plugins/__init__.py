"""Every built-in part, registered through the same hooks and API as anyone's plugin."""

from pathlib import Path

from fewvox import (
    Clusterer,
    Detector,
    EnergyDetector,
    Feature,
    MixtureRule,
    Model,
    Scorer,
    Transform,
    hookimpl,
)
from fewvox_plugins.clusterers.agglomerative import Agglomerative
from fewvox_plugins.clusterers.spectral import Spectral
from fewvox_plugins.clusterers.vbx import Vbx
from fewvox_plugins.detectors.neural import NeuralDetector
from fewvox_plugins.features.fft_cepstra import FftCepstra
from fewvox_plugins.features.mfcc import Mfcc
from fewvox_plugins.features.network import SpeakerNetwork
from fewvox_plugins.features.timbre import Timbre
from fewvox_plugins.mixture_rules import Fixed, Linear, Nonlinear
from fewvox_plugins.models.chmm import ContinuousHmm
from fewvox_plugins.models.cosine import Cosine
from fewvox_plugins.models.dhmm import DiscreteHmm
from fewvox_plugins.models.dtw import Dtw
from fewvox_plugins.models.frame_match import FrameMatch
from fewvox_plugins.models.gmm import BicGmm, Gmm
from fewvox_plugins.models.gmm_ubm import GmmUbm
from fewvox_plugins.models.hmvqm import Hmvqm
from fewvox_plugins.models.plda import Plda
from fewvox_plugins.models.supervector import Supervector
from fewvox_plugins.models.vq import MultisectionVq, Vq
from fewvox_plugins.networks.compact import Compact
from fewvox_plugins.networks.ecapa import Ecapa
from fewvox_plugins.networks.xvector import XVector
from fewvox_plugins.scorers.calibration import Calibration
from fewvox_plugins.scorers.fusion import Fusion
from fewvox_plugins.scorers.normalisation import AdaptiveSNorm, SNorm, Standardise, TNorm, ZNorm
from fewvox_plugins.transforms.ivector import IVector
from fewvox_plugins.transforms.length_norm import LengthNorm
from fewvox_plugins.transforms.projections import Lda, Wccn

FEWVOX_INTERFACE = 1
FEWVOX_SELF_CONTAINED = True

HERE = Path(__file__).parent


@hookimpl
def fewvox_detectors() -> dict[str, type[Detector]]:
    return {"energy": EnergyDetector, "neural": NeuralDetector}


@hookimpl
def fewvox_features() -> dict[str, type[Feature]]:
    return {
        "compact": Compact,
        "ecapa": Ecapa,
        "fft-cepstra": FftCepstra,
        "mfcc": Mfcc,
        "network": SpeakerNetwork,
        "timbre": Timbre,
        "xvector": XVector,
    }


@hookimpl
def fewvox_transforms() -> dict[str, type[Transform]]:
    return {"ivector": IVector, "lda": Lda, "length-norm": LengthNorm, "wccn": Wccn}


@hookimpl
def fewvox_models() -> dict[str, type[Model]]:
    return {
        "chmm": ContinuousHmm,
        "cosine": Cosine,
        "dhmm": DiscreteHmm,
        "dtw": Dtw,
        "frame-match": FrameMatch,
        "gmm": Gmm,
        "gmm-bic": BicGmm,
        "gmm-ubm": GmmUbm,
        "hmvqm": Hmvqm,
        "multisection-vq": MultisectionVq,
        "plda": Plda,
        "supervector": Supervector,
        "vq": Vq,
    }


@hookimpl
def fewvox_scorers() -> dict[str, type[Scorer]]:
    return {
        "as-norm": AdaptiveSNorm,
        "calibration": Calibration,
        "fusion": Fusion,
        "s-norm": SNorm,
        "standardise": Standardise,
        "t-norm": TNorm,
        "z-norm": ZNorm,
    }


@hookimpl
def fewvox_mixture_rules() -> dict[str, type[MixtureRule]]:
    return {"fixed": Fixed, "linear": Linear, "nonlinear": Nonlinear}


@hookimpl
def fewvox_clusterers() -> dict[str, type[Clusterer]]:
    return {"agglomerative": Agglomerative, "spectral": Spectral, "vbx": Vbx}


@hookimpl
def fewvox_recipes() -> dict[str, Path]:
    return {path.stem: path for path in HERE.glob("recipes/*.toml")}


@hookimpl
def fewvox_backgrounds() -> dict[str, Path]:
    return {path.stem: path for path in HERE.glob("backgrounds/*.safetensors")}


@hookimpl
def fewvox_priors() -> dict[str, Path]:
    return {path.stem: path for path in HERE.glob("priors/*.toml")}


@hookimpl
def fewvox_defaults() -> dict[str, str]:
    return {
        "detector": "neural",
        "clusterer": "vbx",
        "feature": "mfcc",
        "embedding_model": "cosine",
        "speech_recipe": "voice-neural",
        "phrase_recipe": "phrase-neural",
        "offline_speech_recipe": "voice",
        "offline_phrase_recipe": "phrase",
        "mixture_recipe": "gmm-linear",
        "constant_rule": "fixed",
        "linear_rule": "linear",
    }
