import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.scoring.formula import combine
from harness.trajectory import Criterion

CRITERIA = st.lists(
    st.builds(
        Criterion,
        name=st.just("c"),
        axis=st.sampled_from(["correctness", "grounding", "efficiency"]),
        weight=st.floats(0, 5),
        score=st.sampled_from([0, 0.5, 1]),
        evidence=st.none(),
    ),
    max_size=6,
)
FORMULAS = st.sampled_from(["product", "penalty"])


def criterion(score, axis="correctness", weight=1):
    return Criterion(name="c", score=score, axis=axis, weight=weight)


def test_the_product_by_hand():
    criteria = [
        criterion(1, weight=3),
        criterion(0),
        criterion(1, "efficiency"),
        criterion(0, "efficiency"),
    ]
    score = combine([*criteria, criterion(1, "grounding")], [])
    assert (score.correctness, score.grounding, score.efficiency, score.score) == (
        0.75,
        1,
        0.5,
        0.375,
    )
    assert combine([*criteria, criterion(0.9, "grounding", weight=0)], []).score == 0
    assert combine([criterion(1, "efficiency")], []).score == 0


def test_the_penalty_by_hand():
    criteria = [criterion(1, weight=0.5), criterion(0, "grounding", weight=0.3)]
    assert combine(criteria, [], "penalty").score == pytest.approx(0.7)
    assert combine(criteria * 4, [], "penalty").score == 0


@given(CRITERIA, FORMULAS)
def test_a_broken_clause_always_gives_0_and_a_kept_one_changes_nothing(criteria, formula):
    plain = combine(criteria, [], formula).score
    assert 0 <= plain <= 1
    assert combine(criteria, [criterion(1, "grounding")], formula).score == plain
    assert combine(criteria, [criterion(0, "grounding")], formula).score == 0


@given(CRITERIA, FORMULAS, st.integers(0, 5))
def test_passing_one_more_criterion_never_lowers_the_score(criteria, formula, index):
    better = [
        one.model_copy(update={"score": 1}) if i == index else one for i, one in enumerate(criteria)
    ]
    assert combine(better, [], formula).score >= combine(criteria, [], formula).score
