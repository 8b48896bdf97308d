"""DecSum's PreSumm-style baseline. It learns from any reviews that have summaries."""

from revsum_jax.config import Config, DataConfig, ModelConfig, OptimizerConfig, TrainConfig


def get_config() -> Config:
    return Config(
        data=DataConfig(dataset="music", split="paper", max_tokens=256, buckets=(46, 78, 126)),
        model=ModelConfig(name="extractor", pretrained="sentence-transformers/all-MiniLM-L6-v2"),
        optimizer=OptimizerConfig(
            learning_rate=1e-4, warmup_steps=50, decay_epochs=1, max_gradient_norm=1.0
        ),
        train=TrainConfig(batch_size=16, epochs=1, bucket_run=1, eval_every=250),
    )
