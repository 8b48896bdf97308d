"""Musical Instruments, a 2 MB download in the paper's layout, with a small model chosen on dev."""

from revsum_jax.config import Config, DataConfig, ModelConfig, OptimizerConfig, TrainConfig


def get_config() -> Config:
    return Config(
        data=DataConfig(dataset="music", split="paper", vocab_size=4000, buckets=(48, 96, 160)),
        model=ModelConfig(embedding_size=128, hidden_size=64, dropout=0.5),
        optimizer=OptimizerConfig(
            learning_rate=5e-3, warmup_steps=50, decay_epochs=4, max_gradient_norm=1.0
        ),
        train=TrainConfig(batch_size=32, epochs=4, bucket_run=1, select_by="mae", eval_every=50),
    )
