"""A cached property that is safe to use from passes and around them."""

from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

T = TypeVar("T")


class lazy(cached_property[T]):
    """Takes no lock.

    Python 3.11's holds one for all instances. A fit that held it while waiting for the thread pool
    would deadlock with another fit's folds, which fill the pool and wait for it.
    """

    if not TYPE_CHECKING:

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))
