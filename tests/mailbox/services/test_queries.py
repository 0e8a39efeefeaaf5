"""The hot calls make a fixed number of queries, however much mail there is."""

from tests.support.team import B, C


def test_inbox(team, django_assert_num_queries):
    for _ in range(5):
        team.send(to=[B, C])
    with django_assert_num_queries(3):
        assert len(team.inbox()) == 5
