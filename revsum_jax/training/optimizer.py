"""Adam as the paper has it, with optional clipping, weight decay, schedule and averaging."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from revsum_jax.config import Config, OptimizerConfig, TrainConfig

_EARLY_SHARE = 0.1  # Of the steps so far: the longest that the average looks back.
_NOT_DECAYED = ("bias", "scale", "centre", "anchor")  # The last two are an adapter's constants.


def total_steps(config: TrainConfig, steps_per_epoch: int) -> int:
    return config.max_steps or config.epochs * steps_per_epoch


def fitting_warmup(config: Config, steps_per_epoch: int) -> int:
    """The config's warm-up, or a tenth of a schedule that would end within it."""
    length, optimizer = total_steps(config.train, steps_per_epoch), config.optimizer
    if optimizer.decay_epochs:
        length = min(length, round(optimizer.decay_epochs * steps_per_epoch))
    return optimizer.warmup_steps if optimizer.warmup_steps < length else length // 10


def learning_rate_schedule(config: OptimizerConfig, steps_per_epoch: int) -> optax.Schedule:
    """The rate for a step counted from 0."""
    peak, warmup_steps = config.learning_rate, config.warmup_steps
    after_warmup = optax.constant_schedule(peak)
    if config.decay_epochs is not None:
        decay_steps = max(1, round(config.decay_epochs * steps_per_epoch) - warmup_steps)
        floor = config.final_rate_fraction
        after_warmup = {
            "linear": optax.linear_schedule(peak, peak * floor, decay_steps),
            "cosine": optax.cosine_decay_schedule(peak, decay_steps, floor),
        }[config.decay_shape]
    if not warmup_steps:
        return after_warmup
    warmup = optax.linear_schedule(peak / (warmup_steps + 1), peak, warmup_steps)
    return optax.join_schedules([warmup, after_warmup], [warmup_steps])


def build_optimizer(config: OptimizerConfig, steps_per_epoch: int) -> optax.GradientTransformation:
    def is_decayed(params: optax.Params) -> optax.Params:
        return jax.tree.map_with_path(lambda path, _: path[-1].key not in _NOT_DECAYED, params)

    limit = config.max_gradient_norm
    adam = optax.chain(
        optax.identity() if limit is None else optax.clip_by_global_norm(limit),
        optax.adamw(
            learning_rate_schedule(config, steps_per_epoch),
            weight_decay=config.weight_decay,
            mask=is_decayed,
        ),
    )
    return averaged(adam, config.average_steps) if config.average_steps else adam


class AveragingState(NamedTuple):
    step: jax.Array
    iterate: optax.Params  # The weights that the inner optimiser moves.
    inner: optax.OptState


def averaged(inner: optax.GradientTransformation, steps: int) -> optax.GradientTransformation:
    """Keeps the parameters at an exponential average of `inner`'s last `steps` iterates.

    So nothing downstream knows of the averaging. Gradients must be taken at `iterate_of` the state.
    """

    def init(params: optax.Params) -> AveragingState:
        iterate = jax.tree.map(jnp.copy, params)  # Both are donated.
        return AveragingState(jnp.zeros((), jnp.int32), iterate, inner.init(params))

    def update(
        gradients: optax.Updates, state: AveragingState, params: optax.Params
    ) -> tuple[optax.Updates, AveragingState]:
        updates, inner_state = inner.update(gradients, state.inner, state.iterate)
        iterate = optax.apply_updates(state.iterate, updates)
        window = jnp.minimum(steps, 1 + _EARLY_SHARE * state.step)
        towards = jax.tree.map(lambda new, mean: (new - mean) / window, iterate, params)
        return towards, AveragingState(state.step + 1, iterate, inner_state)

    return optax.GradientTransformation(init, update)


def iterate_of(params: optax.Params, state: optax.OptState) -> optax.Params:
    return state.iterate if isinstance(state, AveragingState) else params
