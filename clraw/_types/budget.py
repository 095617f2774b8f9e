"""A limit on the time that checks which find nothing may take."""

import time


class Budget:
    """It allows the first few checks, or their first 50 ms, and then a twentieth of the time."""

    _SECONDS, _LEAST_CHECKS, _SHARE_OF_TIME = 0.05, 4, 0.05

    def __init__(self) -> None:
        self._repaid_at = self._cost_seconds = 0.0

    def is_spent(self) -> bool:
        owed_seconds = (self._repaid_at - time.perf_counter()) * self._SHARE_OF_TIME
        return owed_seconds > max(self._SECONDS, self._LEAST_CHECKS * self._cost_seconds)

    def charge(self, start: float) -> None:
        """Count a check that began at that value of `time.perf_counter`."""
        self._cost_seconds = time.perf_counter() - start
        self._repaid_at = max(self._repaid_at, start) + self._cost_seconds / self._SHARE_OF_TIME
