import pytest

from pace_core import limits
from pace_core.limits import RateLimiter


class FakeClock:
    def __init__(self):
        self.time_s = 100.0

    def __call__(self):
        return self.time_s


@pytest.fixture
def clock():
    return FakeClock()


def count_available_tokens(limiter):
    return sum(limiter.try_acquire() for _ in range(100))


def test_rate_limiter_starts_with_two_seconds_of_tokens(clock):
    assert count_available_tokens(RateLimiter(8, clock)) == 16


@pytest.mark.parametrize(("elapsed_s", "expected_count"), [(0, 0), (0.125, 1), (0.75, 6), (2, 16), (60, 16)])
def test_rate_limiter_refills_at_its_rate_up_to_its_capacity(clock, elapsed_s, expected_count):
    limiter = RateLimiter(8, clock)
    count_available_tokens(limiter)
    clock.time_s += elapsed_s
    assert count_available_tokens(limiter) == expected_count


def test_rate_limiter_accumulates_fractional_tokens_across_refusals(clock):
    limiter = RateLimiter(1, clock)
    count_available_tokens(limiter)
    results = []
    for _ in range(8):
        clock.time_s += 0.25
        results.append(limiter.try_acquire())
    assert results == [False, False, False, True] * 2


def test_rate_limiter_charges_the_cost_only_on_success(clock):
    limiter = RateLimiter(8, clock)
    assert limiter.try_acquire(10)
    assert not limiter.try_acquire(7)
    assert count_available_tokens(limiter) == 6


def test_detailed_statuses_are_limited_to_ten_per_second(clock):
    limiter = RateLimiter(limits.MAX_MESSAGES_PER_S, clock)
    assert limiter.try_acquire(2 * limits.MAX_MESSAGES_PER_S)
    clock.time_s += 1
    assert sum(limiter.try_acquire(limits.DETAIL_COST) for _ in range(100)) == 10


def test_limits_have_their_documented_values():
    """Other tests derive their inputs from these constants, so they would not detect a changed value."""
    documented = {
        "MIN_FRAME_SIDE_PX": 16,
        "MAX_FRAME_SIDE_PX": 8192,
        "MAX_MARKER_CHARS": 4096,
        "MAX_EVENT_AGE_S": 2,
        "MAX_EVENT_LEAD_S": 0.5,
        "MAX_MESSAGE_BYTES": 16_384,
        "MAX_MESSAGES_PER_S": 500,
        "MAX_EVENTS_PER_S": 100,
        "MAX_CLIENTS": 128,
        "MAX_BACKLOG": 1024,
    }
    assert {name: getattr(limits, name) for name in documented} == documented
