import importlib
from operator import itemgetter

import chex
import jax
import numpy as np
import pytest

from revsum_jax.config import RuntimeConfig
from revsum_jax.corpus.arrays import encode_split, gather_batch
from revsum_jax.corpus.feeds import choose_pipeline, device_feed, tf_data_feed
from revsum_jax.corpus.plan import Shapes, TrainingPlan, predict_split
from revsum_jax.parallel.sharding import DataParallel
from revsum_jax.reading.records import Review
from tests.support import numbered_vocabulary

VOCABULARY = numbered_vocabulary()
SHAPES = Shapes.of(16, (4, 8, 100), VOCABULARY)


def batch_at(plan, step):
    return gather_batch(plan.split, *plan[step], plan.shapes.summary_width)


def sorted_split(count):
    """Sorted by rating, as MARC's training file is."""
    rng = np.random.RandomState(0)

    def text(longest):
        return " ".join(map(str, rng.randint(1, 30, rng.randint(longest))))

    reviews = [Review(text(16), text(6), 1 + 5 * index // count) for index in range(count)]
    return encode_split(VOCABULARY, reviews)


def as_lists(batches):
    return [(rows.tolist(), width) for rows, width in batches]


def test_gather_pads_and_fills():
    split = encode_split(VOCABULARY, [Review("1 2 3", "", 2), Review("4", "5 6 7 8 9", 5)])
    batch = gather_batch(split, np.array([1, -1, 0], np.int32), 4, 4)
    assert batch.review.ids.tolist() == [[4, 0, 0, 0], [0, 0, 0, 0], [1, 2, 3, 0]]
    assert batch.summary.ids.tolist() == [[5, 6, 7, 8], [0, 0, 0, 0], [0, 0, 0, 0]]
    assert (batch.review.lengths.tolist(), batch.summary.lengths.tolist()) == ([1, 0, 3], [4, 0, 0])
    assert batch.labels.tolist() == [4, 0, 1]


@pytest.mark.parametrize("count", [1, 16, 1003])
def test_an_epoch_visits_every_review_once_and_whole(count):
    split = sorted_split(count)
    plan = TrainingPlan(split, SHAPES, seed=0, bucket_run=4)
    rows = np.concatenate([planned.rows for planned in plan.epoch(1)])
    assert sorted(rows) == [-1] * (-count % 16) + list(range(count))
    for rows, width in plan.epoch(1):
        longest = split.review.lengths[rows[rows >= 0]].max()
        assert width == min(w for w in (4, 8, 12) if w >= longest)


def test_a_sorted_file_is_shuffled_globally_in_short_runs_of_one_bucket():
    plan = TrainingPlan(sorted_split(4000), SHAPES, seed=0, bucket_run=4)
    first_labels = np.concatenate([batch_at(plan, step).labels for step in range(20)])
    assert np.bincount(first_labels).min() > 40  # Of 64 each.
    changes = np.count_nonzero(np.diff([planned.width for planned in plan.epoch(0)]))
    assert 25 < changes < 250 / 4 + 3


def test_a_pair_goes_into_the_narrowest_bucket_that_holds_both_its_texts():
    split = sorted_split(200)
    shapes = Shapes(1, (8, 16, int(split.review.lengths.max())), int(split.summary.lengths.max()))
    plan = TrainingPlan(split, shapes.for_pairs(), seed=0, bucket_run=1)
    widths = (8, 16, shapes.review_widths[-1] + shapes.summary_width)
    for [row], width in plan.epoch(0):
        whole = split.review.lengths[row] + split.summary.lengths[row]
        assert width == min(each for each in widths if each >= whole)


def test_a_batch_is_a_pure_function_of_seed_and_step():
    split = sorted_split(200)
    plan, fresh, other = (TrainingPlan(split, SHAPES, seed, 4) for seed in (0, 0, 1))
    walked = as_lists(plan[step] for step in range(60))
    assert as_lists(fresh[step] for step in (57, 3)) == [walked[57], walked[3]]
    assert as_lists(plan.epoch(0)) != as_lists(plan.epoch(1)) != as_lists(other.epoch(0))


def test_the_order_that_stored_runs_resume_into_never_changes():
    plan = TrainingPlan(sorted_split(10), SHAPES._replace(batch_size=4), seed=3, bucket_run=2)
    assert as_lists(plan.epoch(2)) == [([3, 8, 6, 7], 4), ([5, 1, 0, 9], 12), ([4, 2, -1, -1], 12)]


@pytest.mark.parametrize("devices", [1, 4])
def test_both_feeds_give_the_plans_batches(devices):
    plan = TrainingPlan(sorted_split(100), SHAPES, seed=0, bucket_run=4)
    sharding = DataParallel(RuntimeConfig(devices=devices), 16).stacked
    steps = range(5, 18)  # From mid-epoch, over two boundaries.
    for feed in (device_feed, tf_data_feed):
        fed = []
        for dispatched, batches in feed(plan.split, plan.dispatches(steps), sharding):
            assert all(leaf.sharding == sharding for leaf in jax.tree.leaves(batches))
            on_host = jax.device_get(batches)
            fed += [jax.tree.map(itemgetter(i), on_host) for i in range(len(dispatched))]
        chex.assert_trees_all_equal(fed, [batch_at(plan, step) for step in steps], strict=True)


@pytest.mark.parametrize(("card_gb", "expected"), [(80, "device"), (16, "device"), (2, "tf_data")])
def test_a_corpus_of_movies_size_stays_on_any_device_that_has_room(card_gb, expected):
    split = sorted_split(10)
    tokens = np.broadcast_to(np.int32(1), 300_000_000)  # 1.2 GB.
    split = split._replace(review=split.review._replace(tokens=tokens))
    assert choose_pipeline("auto", split, card_gb * 10**9) == expected


def test_dispatches_hold_several_steps_and_end_at_every_period():
    plan = TrainingPlan(sorted_split(4000), SHAPES, seed=0, bucket_run=4)
    dispatches = list(plan.dispatches(range(3, 402), periods=(25, 60)))
    assert [step for dispatch in dispatches for step in dispatch.steps] == list(range(3, 402))
    assert {*range(25, 402, 25), *range(60, 402, 60)} <= {d.steps.stop for d in dispatches}
    assert {dispatch.rows.shape for dispatch in dispatches} == {(4, 16)}
    assert len(dispatches) < 399 / 3


def test_tensorflow_is_told_to_leave_accelerators_alone(monkeypatch):
    from revsum_jax.system import tensorflow

    hidden = {}
    monkeypatch.setattr(
        tensorflow.tf.config, "set_visible_devices", lambda seen, kind: hidden.update({kind: seen})
    )
    importlib.reload(tensorflow)
    assert hidden == {"GPU": [], "TPU": []}
    assert {device.device_type for device in tensorflow.tf.config.get_visible_devices()} == {"CPU"}


def test_prediction_restores_the_order_from_few_shapes():
    split, seen = sorted_split(100), set()

    def forward(batch):
        seen.add(batch.review.ids.shape)
        return np.tile(batch.rows[:, None], 5)

    assert predict_split(forward, split, SHAPES)[:, 0].tolist() == list(range(100))
    assert seen == {(16, 4), (16, 8), (16, 12)}
