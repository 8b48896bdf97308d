"""The review-centric BiLSTM on English MARC, distilled from a pretrained encoder."""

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
        data=DataConfig(dataset="marc", max_review_words=128, buckets=(16, 32, 48, 80)),
        model=ModelConfig(
            embedding_size=256,
            embeddings_from="sentence-transformers/all-MiniLM-L6-v2",
            hidden_size=256,
            heads=2,
            dropout=0.1,
            summary_dropout=0.15,
        ),
        teacher=TeacherConfig(config="marc_minilm", augmented_copies=4),
        optimizer=OptimizerConfig(
            learning_rate=3e-3,
            warmup_steps=100,
            decay_epochs=6,
            weight_decay=0.05,
            max_gradient_norm=1.0,
            average_steps=500,
        ),
        train=TrainConfig(batch_size=512, epochs=6, bucket_run=2, calibrate=True, eval_every=500),
    )
