"""Flax modules shared by the models, and the names of their arrays' axes.

batch       The reviews, or rows, of one batch.
time        Token positions, padding included. A batch's `width` is how many it has.
features    The numbers that stand for one token or one text.
hidden      An LSTM's units in one direction.
heads       Attention's heads, or self-attention's rows.
stars       The five ratings.
vocabulary  Token ids.

States are time-major, "time batch features". That is the scan's own layout, so no activation is
transposed between layers.
"""

from typing import Any

Tree = dict[str, Any]  # Flax variables, or a part of them.
