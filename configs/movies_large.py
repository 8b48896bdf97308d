"""Movies & TV at a batch that fills 32 chips. The optimiser follows rules of thumb, untuned."""

from revsum_jax.config import Config, DataConfig, ModelConfig, OptimizerConfig, TrainConfig


def get_config() -> Config:
    return Config(
        data=DataConfig(dataset="movies", split="paper"),
        model=ModelConfig(heads=2),
        optimizer=OptimizerConfig(
            learning_rate=1.7e-3,  # The paper's, times the square root of the batch's growth.
            warmup_steps=200,
            decay_epochs=10,
            decay_shape="cosine",
            max_gradient_norm=1.0,
        ),
        # An epoch has only 414 steps, so runs of one bucket are kept short.
        train=TrainConfig(batch_size=4096, bucket_run=2),
    )
