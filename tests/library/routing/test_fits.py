"""A large catalogue is fitted in blocks, and a block is fitted again only if its examples change."""

import numpy as np
import pytest

from locum.llm.embedder import unit
from locum.routing import scorer
from locum.routing.scorer import Matcher


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(scorer, "BLOCK", 40)
    monkeypatch.setattr(scorer, "RIVALS", 4)


def catalogue(topics, encoder=0):
    """Five examples for each topic. Each ten topics are alike."""
    examples = [f"way{way} to ask about topic{topic}" for topic in topics for way in range(5)]

    def place(*seed):
        return np.random.default_rng([encoder, *seed]).normal(size=32)

    vectors = [
        3 * place(topic // 10) + place(1, topic) + 0.3 * place(2, topic, way) for topic in topics for way in range(5)
    ]
    return examples, np.repeat(range(len(topics)), 5).tolist(), unit(np.array(vectors, np.float32))


def refitted(matcher, earlier):
    return sum(not any(fit is each for each in earlier.fits) for fit in matcher.fits)


def test_the_same_examples_are_not_fitted_again_and_score_the_same():
    examples, _, vectors = same = catalogue(range(60))
    again = Matcher(*same, (first := Matcher(*same)).fits)
    assert (len(first.fits) > 4, refitted(again, first)) == (True, 0)
    assert np.array_equal(again.scores(examples, vectors), first.scores(examples, vectors))
    assert np.array_equal(again.held_out, first.held_out)


@pytest.mark.parametrize(
    "topics", [[*range(59)], [59, *range(58), 100]], ids=["one gone", "one replaced, and reordered"]
)
def test_a_small_change_fits_few_blocks_and_every_label_is_still_found(topics):
    examples, labels, vectors = changed = catalogue(topics)
    after = Matcher(*changed, (first := Matcher(*catalogue(range(60)))).fits)
    assert 0 < refitted(after, first) <= len(after.fits) / 2
    assert after.scores(examples, vectors).argmax(axis=1).tolist() == labels


def test_another_encoders_fits_are_not_used():
    after = Matcher(*catalogue(range(60), encoder=1), (first := Matcher(*catalogue(range(60)))).fits)
    assert refitted(after, first) == len(after.fits)
