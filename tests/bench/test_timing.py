from bench.timing import interleaved


def test_interleaved_alternates_contenders_and_returns_the_median_per_call_after_warm_up():
    # One warm-up call, then three rounds of two calls.
    durations = {"a": iter([100, 1, 3, 2, 4, 30, 50]), "b": iter([100, 5, 5, 6, 6, 7, 7])}
    calls = []

    def record_call(name):
        calls.append((name, next(durations[name])))

    contenders = {"a": lambda: record_call("a"), "b": lambda: record_call("b")}
    seconds = interleaved(contenders, rounds=3, calls=2, clock=lambda: sum(cost for _, cost in calls))
    assert seconds == {"a": 3, "b": 6}
    assert "".join(name for name, _ in calls) == "ab" + "aabb" * 3
