"""The pointer-generator at See et al.'s sizes. It takes any reviews that have summaries."""

from revsum_jax.config import Config, DataConfig, ModelConfig, OptimizerConfig, TrainConfig


def get_config() -> Config:
    return Config(
        data=DataConfig(dataset="marc"),
        model=ModelConfig(name="pointer_generator", embedding_size=128, coverage_after_epochs=3),
        optimizer=OptimizerConfig(
            learning_rate=3e-3, warmup_steps=100, decay_epochs=4, max_gradient_norm=2.0
        ),
        train=TrainConfig(epochs=4, eval_every=1000),
    )
