"""The models with a decoder in float64 NumPy, one review and one token at a time.

Each class is fed a summary's tokens, and gives the distribution of the next.
"""

import numpy as np
from scipy.special import expit, softmax

from tests.equations import dense
from tests.models.baseline_equations import classify, encode, lin_attention

START, END = 2, 3


def lstm_step(params, inputs, hidden, cell):
    i, f, g, o = np.split(dense(np.append(inputs, hidden), params), 4)
    cell = expit(f) * cell + expit(i) * np.tanh(g)
    return expit(o) * np.tanh(cell), cell


class MultiTask:
    def __init__(self, params, config, review):
        forward, backward = np.split(encode(params, config, "review", review), 2, axis=1)
        self.params, self.states, self.outputs = params, forward + backward, []
        self.hidden, self.cell = forward[-1], np.zeros(config.hidden_size)

    def follow(self, summary):
        """Each target's negative log-likelihood."""
        pairs = zip([START, *summary], [*summary, END], strict=True)
        return np.array([-np.log(self.feed(token)[target]) for token, target in pairs])

    def write(self, limit):
        tokens = [START]
        while tokens[-1] != END:
            next_token = self.feed(tokens[-1])
            next_token[: END + (len(tokens) == 1)] = 0
            tokens.append(END if len(tokens) > limit else next_token.argmax())
        return tokens[1:-1]


class HSSC(MultiTask):
    def feed(self, token):
        params, embedded, views = self.params, self.params["embedding"]["table"][token], {}
        self.hidden, self.cell = lstm_step(params["decoder"], embedded, self.hidden, self.cell)
        for view in ("summary", "sentiment"):
            attention = softmax(self.states @ dense(self.hidden, params[f"{view}_query"]))
            joined = np.concatenate([attention @ self.states, self.hidden, embedded])
            views[view] = np.tanh(dense(joined, params[f"{view}_output"]))
        self.outputs.append(views["sentiment"])
        return softmax(dense(views["summary"], params["next_token"]))

    def rate(self):
        pooled = np.vstack([self.states, self.outputs]).max(axis=0)
        return classify(self.params, np.maximum(dense(pooled, self.params["hidden"]), 0))

    def loss(self, summary, label):
        return self.follow(summary).mean() - np.log(self.rate()[label])


class SAHSSC(MultiTask):
    def feed(self, token):
        params = self.params
        scores = np.tanh(self.hidden @ params["query"]["kernel"] @ self.states.T)
        context = softmax(scores) @ self.states
        inputs = np.append(context, params["embedding"]["table"][token])
        self.hidden, self.cell = lstm_step(params["decoder"], inputs, self.hidden, self.cell)
        of_state, of_context = np.split(params["output"]["kernel"], 2)
        self.outputs.append(np.tanh(self.hidden @ of_state + context @ of_context))
        return softmax(dense(self.outputs[-1], params["next_token"]))

    def rate(self):
        sequences = {"review_scores": self.states, "summary_scores": np.array(self.outputs)}
        pooled = [lin_attention(x, self.params[name]) @ x for name, x in sequences.items()]
        return classify(self.params, np.ravel(pooled))

    def loss(self, summary, label):
        return self.follow(summary).sum() - 0.5 * np.log(self.rate()[label])


class PointerGenerator:
    def __init__(self, params, config, review, covering=True):
        self.params, self.review, self.covering = params, review, covering
        self.states = states = encode(params, config, "review", review)
        ends = np.append(states[-1, : config.hidden_size], states[0, config.hidden_size :])
        self.hidden = np.maximum(dense(ends, params["first_hidden"]), 0)
        self.cell = np.maximum(dense(ends, params["first_cell"]), 0)
        self.context, self.coverage = np.zeros(len(ends)), np.zeros(len(review))

    def feed(self, token):
        params = self.params
        x = dense(np.append(params["embedding"]["table"][token], self.context), params["input"])
        self.hidden, self.cell = lstm_step(params["decoder"], x, self.hidden, self.cell)
        state = np.append(self.cell, self.hidden)
        features = dense(self.states, params["key"]) + dense(state, params["query"])
        if self.covering:
            features += np.outer(self.coverage, params["coverage"])
        attention = softmax(np.tanh(features) @ params["score"]["kernel"][:, 0])
        self.overlap = np.minimum(attention, self.coverage).sum()
        self.context, self.coverage = attention @ self.states, self.coverage + attention
        gate = expit(dense(np.concatenate([self.context, state, x]), params["gate"]))
        output = dense(np.append(self.hidden, self.context), params["output"])
        vocabulary = softmax(dense(output, params["next_token"]))
        return gate * vocabulary + (1 - gate) * np.bincount(self.review, attention, len(vocabulary))

    def loss(self, summary):
        steps = [
            -np.log(self.feed(token)[target]) + self.covering * self.overlap
            for token, target in zip([START, *summary], [*summary, END], strict=True)
        ]
        return np.mean(steps)
