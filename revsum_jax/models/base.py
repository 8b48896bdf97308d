"""What the trainer asks of any model, and the two ways in which a model reads text."""

from typing import Any, ClassVar, Literal, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, Scalar, Shaped

from revsum_jax.batch import FILLER_ROW, Batch, Tokens
from revsum_jax.config import Config, ModelConfig
from revsum_jax.errors import UserError
from revsum_jax.kernels import Inputs, Lengths, States
from revsum_jax.kernels.compute import Compute
from revsum_jax.kernels.cpu import encoder as native
from revsum_jax.kernels.interface import as_array
from revsum_jax.layers import Tree
from revsum_jax.layers.bilstm import PANELS, BiLSTM
from revsum_jax.layers.dropout import RowDropout
from revsum_jax.layers.embedding import Embedding
from revsum_jax.layers.transformer import Architecture, Encoder, with_ends
from revsum_jax.tokens.vocabulary import Vocabulary

Text = Literal["review", "summary", "joint"]
# Scales each token's embedding. Integrated gradients moves it from 0 to 1.
Presence = Float[Array, "batch _time"] | None


def tokens_of(batch: Batch, text: Text) -> Tokens:
    """The "joint" text is the review followed at once by the summary."""
    return joined(batch.review, batch.summary) if text == "joint" else getattr(batch, text)


def joined(first: Tokens, second: Tokens) -> Tokens:
    """Each row's two texts, with no padding between them."""
    both = jnp.concatenate([first.ids, second.ids], axis=1)
    places, ends = jnp.arange(both.shape[1]), first.lengths[:, None]
    places = jnp.where(places < ends, places, places - ends + first.ids.shape[1])
    ids = jnp.take_along_axis(both, places, axis=1, mode="clip")
    return Tokens(ids, first.lengths + second.lengths)


class Objective(NamedTuple):
    """Per review, so that a batch can be cut anywhere."""

    loss: Float[Array, " batch"]
    reported: dict[str, Shaped[Array, " batch"]]  # Averaged into the training log.


class Model(nn.Module):
    """A model has two bases: `Recurrent` or `Pretrained`, and the one that its task asks for."""

    config: ModelConfig
    embedding: Embedding
    compute: Compute

    options: ClassVar[frozenset[str]] = frozenset({"model.name", "model.dropout"})  # All it reads.
    reported: ClassVar[tuple[str, ...]] = ()  # The keys of `Objective.reported`.
    predicts_natively: ClassVar[bool] = False  # Whether `Compute.native_encoder` suits it.
    reads_pairs: ClassVar[bool] = False  # Whether it cuts its one text to `pair_width`.
    separates_texts: ClassVar[bool] = True  # For a transformer: with an end token between them.

    @nn.nowrap
    def apply(self, *arguments: Any, **options: Any) -> Any:
        with self.compute.products():
            return super().apply(*arguments, **options)

    @classmethod
    def check(cls, config: Config) -> None:
        """Refuses options that don't go together, before any data is read."""

    @classmethod
    def sized_for(cls, config: ModelConfig, vocabulary: Vocabulary) -> dict[str, Any]:
        """The fields that follow from the vocabulary."""
        raise NotImplementedError

    @classmethod
    def frozen_parts(cls, config: ModelConfig) -> tuple[str, ...]:
        """The parameters that training never sees. It is given each `Batch.encoding` instead."""
        return ()

    @property
    def layers(self) -> int:
        raise NotImplementedError

    @property
    def padding_is_free(self) -> bool:
        """Whether a batch takes as long at any width, so that one compiled program serves all."""
        return False

    def objective(self, batch: Batch, epochs_done: Scalar) -> Objective:
        """In training mode."""
        raise NotImplementedError

    def predict(self, batch: Batch) -> Shaped[Array, "batch ..."]:
        """For the model's task to score."""
        raise NotImplementedError


class Recurrent(Model):
    """Reads its texts with BiLSTMs, over a token table of its own."""

    options = Model.options | {
        *("model.embedding_size", "model.embeddings_from", "model.freeze_vectors", "data.vectors"),
        *("model.hidden_size", "model.layers"),
    }
    default_layers: ClassVar[int] = 1

    @classmethod
    def check(cls, config: Config) -> None:
        if config.model.embeddings_from and config.data.vectors and config.model.freeze_vectors:
            raise UserError(
                "model.embeddings_from can't replace frozen vectors. Pass --config.data.vectors="
                "none, or --config.model.freeze_vectors=false to keep their words."
            )

    @classmethod
    def sized_for(cls, config: ModelConfig, vocabulary: Vocabulary) -> dict[str, Any]:
        size, vectors = vocabulary.tokenizer.vocab_size, vocabulary.vectors
        if vectors is None:
            return {"embedding": Embedding(size, config.embedding_size)}
        return {"embedding": Embedding(size, vectors.shape[1], config.freeze_vectors)}

    @property
    def layers(self) -> int:
        return self.config.layers or self.default_layers

    def bilstm(
        self, name: str, inputs: Inputs, lengths: Lengths, batch: Batch, *, train: bool
    ) -> States:
        """Equation 1, then dropout."""
        states = BiLSTM(self.config.hidden_size, self.compute, name=name)(inputs, lengths)
        dropout = RowDropout(self.config.dropout, name=f"{name}_dropout")
        return dropout(states, jnp.asarray(batch.rows), train=train)

    def encode(
        self, text: Text, batch: Batch, presence: Presence = None, *, train: bool
    ) -> tuple[Float[Array, "time batch features"], Lengths]:
        """A text's states from a stack of BiLSTMs, and its lengths."""
        ids, lengths = map(jnp.asarray, tokens_of(batch, text))
        inputs: Inputs = self.embedding(ids)
        if presence is not None:
            inputs = as_array(inputs) * presence.T[..., None]
        for layer in range(self.layers):
            inputs = self.bilstm(f"{text}_lstm_{layer}", inputs, lengths, batch, train=train)
        return as_array(inputs), lengths


class Pretrained(Model):
    """Reads its texts with a checkpoint's transformer, tokenizer and token table."""

    architecture: Architecture

    options = Model.options | {"model.pretrained"}

    @classmethod
    def check(cls, config: Config) -> None:
        if not config.model.pretrained:
            name = config.model.name
            raise UserError(f"{name} needs a checkpoint. Pass --config.model.pretrained=NAME.")

    @classmethod
    def sized_for(cls, config: ModelConfig, vocabulary: Vocabulary) -> dict[str, Any]:
        sizes = vocabulary.architecture
        assert sizes
        return {"embedding": Embedding(sizes.vocab_size, sizes.features), "architecture": sizes}

    @property
    def layers(self) -> int:
        return self.architecture.layers

    @property
    def padding_is_free(self) -> bool:
        return self.compute.native_encoder

    def pair_width(self, batch: Batch) -> int:
        """The most tokens that a row's review and summary have together."""
        review, summary = batch.review.ids.shape[1], batch.summary.ids.shape[1]
        return review if self.compute.pairs_fit else review + summary

    def states(
        self, encoder: Encoder, text: Tokens, first_lengths: Lengths, batch: Batch, *, train: bool
    ) -> States:
        """The `encoder`'s, for a text that has its start and end tokens."""
        ids, lengths, rows = map(jnp.asarray, (*text, batch.rows))
        if not self.compute.native_encoder:
            return encoder(
                as_array(self.embedding(ids)), lengths, rows, first_lengths, train=train
            )[0]
        panels: native.EncoderPanels = self.get_variable(PANELS, "transformer")
        lengths = jnp.where(rows == FILLER_ROW, 0, lengths)
        tokens, sizes = self.embedding(ids), self.architecture
        return native.encode(panels, tokens, lengths, first_lengths, sizes.heads, sizes.epsilon)

    def transform(
        self,
        batch: Batch,
        presence: Presence = None,
        *,
        train: bool,
    ) -> tuple[Float[Array, "time batch features"], Float[Array, "time batch heads"]]:
        """The pretrained `Encoder` over the review, between a start and an end token."""
        ids, lengths = map(jnp.asarray, with_ends(batch.review, self.architecture))
        embedded = as_array(self.embedding(ids))
        if presence is not None:
            inside = jnp.arange(presence.shape[1]) < batch.review.lengths[:, None]
            scales = jnp.pad(jnp.where(inside, presence, 1), ((0, 0), (1, 1)), constant_values=1)
            embedded *= scales.T[..., None]
        encoder = Encoder(
            self.architecture, self.compute.dtype, self.config.dropout, name="encoder"
        )
        return encoder(embedded, lengths, jnp.asarray(batch.rows), train=train)


def initial_params(model: Model, key: PRNGKeyArray, vectors: np.ndarray | None = None) -> Tree:
    """Fresh parameters. A trainable table starts from `vectors`, if they are given."""
    one = np.ones(1, np.int32)
    tokens = Tokens(one[None], one)
    batch = Batch(tokens, tokens, labels=one, rows=one)
    params = jax.jit(lambda key: model.init(key, batch, method="predict")["params"])(key)
    if vectors is not None and "embedding" in params:
        params["embedding"]["table"] = vectors
    return params


def param_shapes(model: Model) -> Tree:
    """Each parameter's shape and type, without computing any."""
    return jax.eval_shape(lambda: initial_params(model, jax.random.key(0)))
