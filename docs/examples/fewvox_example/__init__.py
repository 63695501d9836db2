"""A plugin of several parts. Each hook returns its parts by the names that recipes use."""

from pathlib import Path

import fewvox
from fewvox_example.best_impostor import BestImpostor
from fewvox_example.d_vector import DVector
from fewvox_example.log_mel import LogMel
from fewvox_example.square_root import SquareRoot

FEWVOX_INTERFACE = 1


@fewvox.hookimpl
def fewvox_features():
    return {"log-mel": LogMel}


@fewvox.hookimpl
def fewvox_models():
    return {"d-vector": DVector}


@fewvox.hookimpl
def fewvox_scorers():
    return {"best-impostor": BestImpostor}


@fewvox.hookimpl
def fewvox_mixture_rules():
    return {"square-root": SquareRoot}


@fewvox.hookimpl
def fewvox_recipes():
    return {"example": Path(__file__).with_name("example.toml")}
