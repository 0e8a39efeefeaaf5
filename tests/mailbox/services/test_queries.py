"""The hot calls make a fixed number of queries, however much there is. Two of a write's are its savepoint."""

import pytest
from django.db import connection

from tests.support.team import A, B, C


@pytest.fixture
def busy(team):
    for number in range(5):
        team.send(to=[B, C])
        team.reserve(C, f"lib/{number}.py")
    return team


def writes(count):
    """PostgreSQL also locks the project's row, and tells the other servers."""
    return count + 2 + 2 * (connection.vendor == "postgresql")


def test_inbox(busy, django_assert_num_queries):
    with django_assert_num_queries(3):
        assert len(busy.inbox()) == 5


def test_send(busy, django_assert_num_queries):
    with django_assert_num_queries(writes(10)):
        busy.send(to=[B, C])


def test_reserve(busy, django_assert_num_queries):
    with django_assert_num_queries(writes(6)):
        assert busy.reserve(A, "src/**")["granted"]


def test_search(busy, django_assert_num_queries):
    with django_assert_num_queries(3):
        assert len(busy.call("search_messages", query="hello")) == 5
