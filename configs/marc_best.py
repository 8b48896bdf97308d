"""The review-centric BiLSTM on English MARC, distilled from MiniLM and the hub's star model."""

from revsum_jax.config import (
    Config,
    DataConfig,
    ModelConfig,
    OptimizerConfig,
    TeacherConfig,
    TrainConfig,
)


def get_config() -> Config:
    return Config(
        data=DataConfig(dataset="marc", max_review_words=128, buckets=(16, 32, 64)),
        model=ModelConfig(
            embedding_size=256,
            embeddings_from="sentence-transformers/all-MiniLM-L6-v2",
            hidden_size=64,
            layers=3,
            heads=2,
            dropout=0.1,
            summary_dropout=0.1,
            teacher_weight=1.0,
            teacher_temperature=2.0,
        ),
        teacher=TeacherConfig(
            config=("marc_minilm", "hub:stars"), augmented_copies=7, short_copies=300_000
        ),
        optimizer=OptimizerConfig(
            learning_rate=5e-3,
            warmup_steps=100,
            decay_epochs=4,
            weight_decay=0.05,
            max_gradient_norm=1.0,
            average_steps=500,
        ),
        # Only the last step is scored, since dev's accuracy would pick among the others by luck.
        train=TrainConfig(batch_size=512, epochs=4, calibrate=True, eval_every=0),
    )
