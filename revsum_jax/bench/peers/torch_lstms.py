"""Three ways to run PyTorch's `nn.LSTM` over a padded, time-major batch."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn


class Text(NamedTuple):
    """A padded batch of texts, with what an input pipeline could work out ahead of the step."""

    ids: Tensor  # int64[time, batch]
    real: Tensor  # bool[time, batch, 1]
    mirror: Tensor  # int64[time * batch], each position's twin when its text is reversed
    host_lengths: Tensor  # int64[batch], on the CPU, where packing wants it

    @classmethod
    def of(cls, ids: Any, lengths: Any, device: torch.device) -> "Text":
        """From int[batch, time] and int[batch] NumPy arrays."""
        ids, lengths = torch.tensor(ids).long().T.contiguous(), torch.tensor(lengths).long()
        time, batch = ids.shape
        positions = torch.arange(time)[:, None]
        real = positions < lengths
        mirror = torch.where(real, lengths - 1 - positions, positions) * batch + torch.arange(batch)
        on_device = (tensor.to(device) for tensor in (ids, real[..., None], mirror.flatten()))
        return cls(*on_device, lengths)  # type: ignore[call-arg]


class Unmasked(nn.Module):
    """The backward direction runs through the padding, so only full-length rows are right."""

    def __init__(self, features: int, hidden_size: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(features, hidden_size, bidirectional=True)

    def forward(self, inputs: Tensor, text: Text) -> Tensor:
        return self.lstm(inputs)[0]


class Packed(Unmasked):
    def forward(self, inputs: Tensor, text: Text) -> Tensor:
        lengths = text.host_lengths.clamp(min=1)  # Packing refuses an empty text.
        packed = nn.utils.rnn.pack_padded_sequence(inputs, lengths, enforce_sorted=False)
        return nn.utils.rnn.pad_packed_sequence(self.lstm(packed)[0], total_length=len(inputs))[0]


class Reversed(nn.Module):
    """Two one-way LSTMs, the second over each row reversed: masked, and on the fused path."""

    def __init__(self, features: int, hidden_size: int) -> None:
        super().__init__()
        self.onward = nn.LSTM(features, hidden_size)
        self.backward = nn.LSTM(features, hidden_size)

    def forward(self, inputs: Tensor, text: Text) -> Tensor:
        backward = self.backward(_Mirror.apply(inputs, text.mirror))[0]
        return torch.cat([self.onward(inputs)[0], _Mirror.apply(backward, text.mirror)], dim=-1)


class _Mirror(torch.autograd.Function):
    """Mirroring is its own inverse, so its gradient is a gather too, not a slower scatter."""

    @staticmethod
    def forward(context: Any, states: Tensor, mirror: Tensor) -> Tensor:
        context.mirror = mirror
        return states.flatten(0, 1).index_select(0, mirror).view(states.shape)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient.flatten(0, 1).index_select(0, context.mirror).view(gradient.shape), None


LSTMS: dict[str, type[nn.Module]] = {"unmasked": Unmasked, "packed": Packed, "reversed": Reversed}
