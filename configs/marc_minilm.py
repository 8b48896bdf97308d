"""English MARC with MiniLM, a pretrained encoder of 23 million parameters."""

from revsum_jax.config import Config, DataConfig, ModelConfig, OptimizerConfig, TrainConfig


def get_config() -> Config:
    return Config(
        data=DataConfig(dataset="marc", max_tokens=176, buckets=(21, 37, 61, 93)),
        model=ModelConfig(
            name="encoder",
            pretrained="sentence-transformers/all-MiniLM-L6-v2",
            dropout=0.1,
            summary_dropout=0.15,
        ),
        optimizer=OptimizerConfig(
            learning_rate=1.5e-4,
            warmup_steps=150,
            decay_epochs=3,
            weight_decay=0.05,
            max_gradient_norm=1.0,
        ),
        train=TrainConfig(epochs=3, bucket_run=2, calibrate=True, eval_every=500),
    )
