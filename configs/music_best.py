"""Musical Instruments, fine-tuned from a finished run of `marc_best`."""

from revsum_jax.config import Config, DataConfig, OptimizerConfig, TrainConfig, load_config


def get_config() -> Config:
    return Config(
        data=DataConfig(dataset="music", split="paper", buckets=(64, 128)),
        model=load_config("marc_best").model,
        optimizer=OptimizerConfig(
            learning_rate=3e-4,
            warmup_steps=30,
            decay_epochs=3,
            max_gradient_norm=1.0,
            average_steps=50,
        ),
        train=TrainConfig(
            start_from="runs/marc_best",
            batch_size=64,
            epochs=3,
            bucket_run=1,
            calibrate=True,
            eval_every=65,
        ),
    )
