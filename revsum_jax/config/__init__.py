"""Typed, frozen experiment settings. A config file's `get_config()` returns a `Config`."""

from revsum_jax.config.loading import load_config
from revsum_jax.config.schema import (
    ClusterConfig,
    Config,
    DataConfig,
    ModelConfig,
    OptimizerConfig,
    RuntimeConfig,
    TeacherConfig,
    TrainConfig,
)

__all__ = [
    "ClusterConfig",
    "Config",
    "DataConfig",
    "ModelConfig",
    "OptimizerConfig",
    "RuntimeConfig",
    "TeacherConfig",
    "TrainConfig",
    "load_config",
]
