"""The review-centric model in PyTorch, written from the paper's equations."""

import numpy as np
import torch
from torch import Tensor, nn

from revsum_jax.batch import STARS
from revsum_jax.bench.peers.torch_lstms import LSTMS, Text
from revsum_jax.config import ModelConfig
from revsum_jax.models import review_centric


class ReviewCentric(nn.Module):
    """With `tuned` it masks padding and takes our algebraic savings; without, it does neither."""

    def __init__(
        self,
        config: ModelConfig,
        vocab_size: int,
        vectors: np.ndarray | None,
        *,
        lstm: str,
        tuned: bool,
    ) -> None:
        super().__init__()
        if vectors is None:
            self.embedding = nn.Embedding(vocab_size, config.embedding_size)
            nn.init.normal_(self.embedding.weight, std=0.1)
        else:
            self.embedding = nn.Embedding.from_pretrained(
                torch.tensor(vectors), freeze=config.freeze_vectors
            )
        features, size = self.embedding.embedding_dim, 2 * config.hidden_size
        self.summary_lstm = LSTMS[lstm](features, config.hidden_size)
        self.projections, self.lstms, self.attentions = (nn.ModuleList() for _ in range(3))
        for layer in range(config.layers or review_centric.ReviewCentric.default_layers):
            project = layer > 0 and config.project_between_layers
            self.projections.append(nn.Linear(size, features) if project else nn.Identity())
            inputs = features if project or layer == 0 else size
            self.lstms.append(LSTMS[lstm](inputs, config.hidden_size))
            self.attentions.append(_Attention(config, tuned))
        self.dropout = nn.Dropout(config.dropout)
        self.classifier = nn.Linear(size, STARS)
        self.tuned = tuned

    def forward(self, review: Text, summary: Text) -> Tensor:
        """The [batch, stars] logits."""
        summary_states = self.dropout(self.summary_lstm(self.embedding(summary.ids), summary))
        guide = self._average(summary_states, summary)
        states = self.embedding(review.ids)
        for project, lstm, attend in zip(
            self.projections, self.lstms, self.attentions, strict=True
        ):
            states = attend(self.dropout(lstm(project(states), review)), review, guide)
        return self.classifier(self._average(states, review))

    def _average(self, states: Tensor, text: Text) -> Tensor:
        if not self.tuned:
            return states.mean(dim=0)
        return (states * text.real).sum(dim=0) / text.real.sum(dim=0).clamp(min=1)


class _Attention(nn.Module):
    def __init__(self, config: ModelConfig, tuned: bool) -> None:
        super().__init__()
        size = 2 * config.hidden_size
        self.query, self.key, self.value = (nn.Linear(size, size, bias=False) for _ in range(3))
        self.dropout = nn.Dropout(config.dropout)
        self.norm = nn.LayerNorm(size, eps=1e-12)
        self.heads, self.residual, self.tuned = config.heads, config.residual, tuned

    def forward(self, states: Tensor, text: Text, guide: Tensor) -> Tensor:
        keys, values = (f(guide).unflatten(-1, (self.heads, -1)) for f in (self.key, self.value))
        queries = self.query(states) if self.residual == "query" or not self.tuned else None
        if queries is None:
            query_weights = self.query.weight.unflatten(0, (self.heads, -1))
            probes = torch.einsum("hdw,bhd->bhw", query_weights, keys)
            scores = torch.einsum("tbw,bhw->tbh", states, probes)
        else:
            scores = torch.einsum("tbhd,bhd->tbh", queries.unflatten(-1, (self.heads, -1)), keys)
        scores = scores * keys.shape[-1] ** -0.5
        if self.tuned:
            scores = scores.masked_fill(~text.real, torch.finfo(scores.dtype).min)
        heads = (scores.softmax(dim=0).contiguous()[..., None] * values).flatten(-2)
        return self.norm((queries if self.residual == "query" else states) + self.dropout(heads))
