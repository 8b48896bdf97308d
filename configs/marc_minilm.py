"""English MARC with MiniLM, a pretrained encoder of 23 million parameters."""

from revsum_jax.config import Config, DataConfig, ModelConfig, OptimizerConfig, TrainConfig


def get_config() -> Config:
    return Config(
        # With three special tokens, each bucket is a multiple of 8.
        data=DataConfig(
            dataset="marc",
            max_tokens=128,
            max_summary_words=12,
            buckets=(13, 21, 29, 37, 45, 61, 85),
        ),
        model=ModelConfig(
            name="encoder",
            pretrained="sentence-transformers/all-MiniLM-L6-v2",
            summary_dropout=0.15,
        ),
        optimizer=OptimizerConfig(
            learning_rate=1.5e-4,
            warmup_steps=100,
            decay_epochs=1,
            weight_decay=0.05,
            max_gradient_norm=1.0,
        ),
        train=TrainConfig(
            batch_size=64, microbatches=2, epochs=1, bucket_run=1, calibrate=True, eval_every=1200
        ),
    )
