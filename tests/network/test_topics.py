from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from agent.mqtt.topics import matches, without_overlaps


def joined(*levels):
    return ["/".join(parts[:depth]) for parts in product(*levels) for depth in (1, 2, 3)]


TOPICS = sorted(set(joined(["a", "b", "$c"], ["a", "b", ""], "ab")))
EXACT_DEPTH = sorted(set(joined(["a", "b", "$c", "+"], ["a", "", "+"], "a+")))
FILTERS = ["#", *EXACT_DEPTH, *(f"{start}/#" for start in EXACT_DEPTH)]


def test_matching_agrees_with_paho():
    for topic_filter, topic in product(FILTERS, TOPICS):
        assert matches(topic_filter, topic) == topic_matches_sub(topic_filter, topic)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(FILTERS), min_size=1, max_size=4))
def test_each_wanted_topic_matches_exactly_one_subscription(filters):
    subscriptions = without_overlaps(filters)
    for topic in TOPICS:
        if any(topic_matches_sub(wanted, topic) for wanted in filters):
            assert sum(topic_matches_sub(s, topic) for s in subscriptions) == 1


def test_filters_that_do_not_overlap_are_left_alone():
    assert without_overlaps(["lab/+/a", "lab/+/b"]) == ["lab/+/a", "lab/+/b"]
