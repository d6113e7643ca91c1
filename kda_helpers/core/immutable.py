"""A base class that makes the arrays and mappings of a frozen dataclass read-only."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from types import MappingProxyType
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Immutable:
    """A dataclass whose array and mapping fields are read-only views, also after pickling or copying."""

    def __post_init__(self) -> None:
        """Replace each array and mapping attribute with a read-only view."""
        vars(self).update({name: _freeze_value(value) for name, value in vars(self).items()})

    def __getstate__(self) -> dict[str, Any]:
        """Return the constructor's arguments, with mappings as dicts. Cached attributes are omitted."""
        return {field.name: _thaw_value(getattr(self, field.name)) for field in fields(self) if field.init}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Call the constructor with `state`, so that a copied or unpickled instance is read-only too."""
        type(self).__init__(self, **state)


def _freeze_value(value: Any) -> Any:
    """Return a read-only view of an array or of a nested mapping, and any other value unchanged."""
    if isinstance(value, dict | MappingProxyType):
        return MappingProxyType({key: _freeze_value(item) for key, item in value.items()})
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


def _thaw_value(value: Any) -> Any:
    """Convert nested mapping proxies, which cannot be pickled, to dicts."""
    return {key: _thaw_value(item) for key, item in value.items()} if isinstance(value, Mapping) else value
