"""English MARC, with the paper's architecture and sizes. The optimiser was chosen on dev."""

from revsum_jax.config import Config, DataConfig, ModelConfig, OptimizerConfig, TrainConfig


def get_config() -> Config:
    return Config(
        data=DataConfig(dataset="marc"),
        model=ModelConfig(heads=2),
        optimizer=OptimizerConfig(
            learning_rate=3e-3, warmup_steps=100, decay_epochs=2, max_gradient_norm=1.0
        ),
        train=TrainConfig(epochs=2, eval_every=250),
    )
