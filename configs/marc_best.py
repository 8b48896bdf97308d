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
        data=DataConfig(dataset="marc", max_review_words=128, buckets=(16, 24, 32, 48, 64, 96)),
        model=ModelConfig(
            embedding_size=256,
            embeddings_from="sentence-transformers/all-MiniLM-L6-v2",
            hidden_size=128,
            heads=2,
            dropout=0.1,
            summary_dropout=0.15,
        ),
        teacher=TeacherConfig(config="marc_minilm"),
        optimizer=OptimizerConfig(
            learning_rate=3e-3,
            warmup_steps=100,
            decay_epochs=2,
            weight_decay=0.05,
            max_gradient_norm=1.0,
            average_steps=500,
        ),
        train=TrainConfig(epochs=2, select_by="mae", calibrate=True, eval_every=1200),
    )
