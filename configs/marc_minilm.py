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
            teacher_weight=0.5,  # In marc_best, where hub:stars teaches it.
        ),
        optimizer=OptimizerConfig(
            learning_rate=2e-4,
            warmup_steps=100,
            decay_epochs=2,
            weight_decay=0.05,
            max_gradient_norm=1.0,
        ),
        # The microbatches save a CPU's memory. As in marc_best, only the last step is scored.
        train=TrainConfig(microbatches=8, epochs=2, bucket_run=1, calibrate=True, eval_every=0),
    )
