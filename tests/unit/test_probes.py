from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.metrics import Observation
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

from sightgate_station.gauges import STALE_SECONDS, Gauges
from sightgate_station.liveness import Liveness


@given(st.lists(st.tuples(st.booleans(), st.booleans(), st.integers(1, 20))))
def test_a_process_is_dead_only_after_twelve_looks_at_a_stall_that_no_server_explains(spells):
    looks = []
    liveness = Liveness(lambda: looks[-1][0], lambda: looks[-1][1])
    for is_stalled, has_outage, length in spells:
        for _ in range(length):
            looks.append((is_stalled, has_outage))
            liveness.look()
            assert liveness.is_alive == (looks[-12:] != [(True, False)] * 12)


def test_a_reading_that_is_not_renewed_is_no_longer_exported():
    reader, clock = InMemoryMetricReader(), [0.0]
    gauges = Gauges(MeterProvider([reader]).get_meter("test"), lambda: clock[0])

    def exported():
        found = reader.get_metrics_data()
        metrics = found.resource_metrics[0].scope_metrics[0].metrics if found else []
        return {point.attributes["line"]: point.value for metric in metrics for point in metric.data.data_points}

    gauges.show({"waiting": [Observation(3, {"line": "a"})]})
    assert exported() == exported() == {"a": 3}
    gauges.show({"waiting": [Observation(4, {"line": "b"})]})
    assert exported() == {"b": 4}
    clock[0] += STALE_SECONDS
    assert exported() == {}
