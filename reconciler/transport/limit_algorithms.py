"""The two algorithms that compute a concurrency limit. `AdaptiveConcurrencyLimiter` does the locking."""

from collections import deque
from typing import NamedTuple

_SAMPLE_COUNT = 8
_TOLERATED_QUEUE_SECONDS = 0.25  # A delay this short may be noise, and does not overload a service.

# Probe intervals are in rounds. One round is as many responses as the limit's size.
_INITIAL_PROBE_INTERVAL = 2
_MAX_PROBE_INTERVAL = 128
_MAX_PROBE_STEP = 8


class LatencySample(NamedTuple):
    """The latency of one request. The counts cover its class, read or write, and include the request."""

    seconds: float
    cpu_seconds: float  # CPU time of all threads of this process during the request
    in_flight: int  # when it was sent
    response_count: int  # responses received during the request
    is_isolated: bool  # No other request was in flight when it was sent or when it completed.


class LatencyLimit:
    """The number of requests of one class that can be in flight before the service starts to queue them.

    The target latency is about twice the baseline, which is the latency without queueing. `size` is the
    number of requests that the service completes in that time at its current throughput. While latency is
    below the target, that exceeds the number in flight, so `size` grows: to at most three times the number
    of responses, and by at most `max_step`.
    """

    def __init__(self, *, initial_size: int, max_step: int, max_size: int, timeout: float) -> None:
        self.size = min(initial_size, max_size)
        self._max_step = max_step
        self._max_size = max_size
        self._timeout = timeout
        self._samples: deque[LatencySample] = deque(maxlen=_SAMPLE_COUNT)
        self._baseline_seconds = timeout

    def add_sample(self, sample: LatencySample) -> None:
        if sample.is_isolated:  # It measures the current baseline, even if earlier requests were faster.
            self._samples.clear()
            self._baseline_seconds = sample.seconds
        self._samples.append(sample)
        count = len(self._samples)
        seconds = max(sum([recent.seconds for recent in self._samples]) / count, 0.001)
        cpu_seconds = sum([recent.cpu_seconds for recent in self._samples]) / count
        in_flight = sum([recent.in_flight for recent in self._samples]) / count
        self._baseline_seconds = min(self._baseline_seconds, seconds)
        target_seconds = min(2 * self._baseline_seconds + _TOLERATED_QUEUE_SECONDS, self._timeout / 2)

        # Latency includes waiting for other threads of this process, which is not queueing in the service.
        service_seconds = seconds - cpu_seconds
        if service_seconds > target_seconds:
            target_size = int(in_flight * target_seconds / service_seconds)
            self.size = max(min(self.size, target_size), 1)
        elif seconds < target_seconds:
            target_size = int(in_flight * target_seconds / seconds)
            # Requests in flight may still be rejected, so only responses confirm the service's capacity.
            confirmed_size = min(sample.in_flight, sample.response_count)
            next_size = confirmed_size + min(2 * confirmed_size, self._max_step)
            self.size = max(self.size, min(target_size, next_size, self._max_size))

    def halve_size(self) -> None:
        self.size = max(self.size // 2, 1)
        self._samples.clear()


class OverloadLimit:
    """The number of concurrent requests that a service accepts without rejecting one.

    `size` is `max_size` until the first rejection, and then the number that the service accepted. After the
    probe interval it probes for more, in growing steps. A probe can cause an indeterminate write, so each
    probe that does not increase `size` multiplies the interval by four.
    """

    def __init__(self, *, max_size: int) -> None:
        self.size = max_size
        self._max_size = max_size
        self._probe_interval = _INITIAL_PROBE_INTERVAL
        self._responses_until_probe = 0
        self._size_before_probe = 0
        self._probe_step: int | None = None  # None if no probe is in progress

    def handle_response(self, *, in_flight: int) -> None:
        if in_flight < self.size or self.size == self._max_size:  # A size that was not reached is untested.
            return
        self._responses_until_probe -= 1
        if self._responses_until_probe > 0:
            return
        if self._probe_step is None:
            if self._has_increased:
                self._probe_interval = _INITIAL_PROBE_INTERVAL
            self._size_before_probe = self.size
            self._probe_step = 1
        else:
            self._probe_step = min(2 * self._probe_step, _MAX_PROBE_STEP)
        self.size = min(self.size + self._probe_step, self._max_size)
        self._responses_until_probe = 2 * self.size  # The first round's requests were sent before this step.

    def handle_overload(self, *, others_in_flight: int) -> None:
        if others_in_flight == 0:  # Concurrency did not cause the failure.
            return
        self.size = min(self.size, others_in_flight)
        if self._probe_step is not None:
            self._probe_step = None
            self.size = max(self.size, self._size_before_probe)
            self._probe_interval = min(4 * self._probe_interval, _MAX_PROBE_INTERVAL)
        round_count = _INITIAL_PROBE_INTERVAL if self._has_increased else self._probe_interval
        self._responses_until_probe = round_count * self.size

    @property
    def _has_increased(self) -> bool:
        return self.size > self._size_before_probe
