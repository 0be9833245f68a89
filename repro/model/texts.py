"""Rewrites every string in a result or a run's record, for example to remove paths or secrets."""

from collections.abc import Callable, Mapping
from dataclasses import Field, fields, is_dataclass, replace
from typing import Any, Literal, TypeVar, cast, get_args, get_origin

T = TypeVar("T")

_KEYWORD_FIELDS = ("kind", "unit", "device")


def map_texts(value: T, change: Callable[[str], str]) -> T:
    """Returns a copy of `value` with `change` applied to every string in it.

    Fields that hold repro's own keywords, such as a verdict, are left as they are.
    """
    seen: Any = value
    if type(seen) is str:
        seen = change(seen)
    elif type(seen) in (tuple, list):
        seen = type(seen)(map_texts(part, change) for part in seen)
    elif isinstance(seen, Mapping):
        seen = {map_texts(key, change): map_texts(item, change) for key, item in seen.items()}
    elif is_dataclass(seen) and not isinstance(seen, type):
        names = (one.name for one in fields(seen) if one.init and not _holds_keyword(one))
        seen = replace(seen, **{name: map_texts(getattr(seen, name), change) for name in names})
    return cast(T, seen)


def _holds_keyword(field: Field[Any]) -> bool:
    return field.name in _KEYWORD_FIELDS or Literal in map(get_origin, (field.type, *get_args(field.type)))
