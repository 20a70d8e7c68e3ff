"""The hand-over between two threads when only the newest value matters."""

import threading
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Latest(Generic[Value]):
    """Putting never waits, so a slow reader holds up nobody, and its lag cannot grow."""

    def __init__(self) -> None:
        self.value: Value | None = None
        self._changed = threading.Condition()

    def put(self, value: Value) -> None:
        with self._changed:
            self.value = value
            self._changed.notify_all()

    def after(self, known: Value | None, timeout_s: float) -> Value | None:
        """The value once it is no longer `known`; None if that takes too long."""
        with self._changed:
            return self.value if self._changed.wait_for(lambda: self.value is not known, timeout_s) else None
