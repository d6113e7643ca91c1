"""Translation of the client's part of the report. Message ids are English; catalogs are in messages/."""

import gettext
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from pathlib import Path
from typing import Any, cast

CATALOG_DIRECTORY = Path(__file__).with_name("messages")
ENGLISH = "en"
_LOCALE = ContextVar("locale", default=ENGLISH)


def get_locale() -> str:
    """Return the language code that currently applies to messages and numbers."""
    return _LOCALE.get()


@contextmanager
def use_locale(language: str) -> Iterator[None]:
    """Set the locale to `language` for the duration of a `with` block."""
    with _LOCALE.set(language):
        yield


def use_study_locale[Function: Callable[..., Any]](function: Function) -> Function:
    """Decorate `function` to run in the language of its first argument: a sample, a list of them or a run."""

    @wraps(function)
    def wrapper(first: Any, *args: Any, **kwargs: Any) -> Any:
        """Call `function` with the locale set to the language of the study that `first` belongs to."""
        source: Any = first[0] if isinstance(first, list) else first
        with use_locale(getattr(source, "sample", source).study.language):
            return function(first, *args, **kwargs)

    return cast(Function, wrapper)


def t(message: str, /, **fields: Any) -> str:
    """Translate `message`, and fill its {placeholders} if any `fields` are given."""
    text = _load_catalog(get_locale()).gettext(message) if message else ""
    return text.format(**fields) if fields else text


def tn(singular: str, plural: str, count: int, /, **fields: Any) -> str:
    """Translate `singular` or `plural`, by the locale's plural rule for `count`, and fill its placeholders.

    `count` fills {n}, and `fields` fill the others.
    """
    text = _load_catalog(get_locale()).ngettext(singular, plural, count)
    return text.format(n=localize_number(f"{count:,}"), **fields)


def message(text: str) -> str:
    """Return `text` unchanged, marking it for extraction to the catalogs. `t` translates it when used."""
    return text


def localize_number(text: str) -> str:
    """Convert an English-formatted number to the locale's separators and the Unicode minus sign."""
    decimal, group = get_number_symbols()
    return text.translate({ord("."): decimal, ord(","): group, ord("-"): "−"})


def get_number_symbols() -> tuple[str, str]:
    """Return the locale's decimal separator and thousands separator."""
    return _load_number_symbols(get_locale())


@cache
def _load_number_symbols(language: str) -> tuple[str, str]:
    """Return the decimal separator and the thousands separator of `language`."""
    if language == ENGLISH:  # spares `kda drivers` the slow import of babel
        return ".", ","
    from babel.numbers import get_decimal_symbol, get_group_symbol

    return get_decimal_symbol(language), get_group_symbol(language)


@cache
def _load_catalog(language: str) -> gettext.NullTranslations:
    """Return the translations compiled from the .po file of `language`, or `NullTranslations` for English."""
    if language == ENGLISH:
        return gettext.NullTranslations()
    from babel.messages import mofile, pofile

    catalog = pofile.read_po(io.BytesIO((CATALOG_DIRECTORY / f"{language}.po").read_bytes()))
    mofile.write_mo(compiled := io.BytesIO(), catalog)
    return gettext.GNUTranslations(io.BytesIO(compiled.getvalue()))
