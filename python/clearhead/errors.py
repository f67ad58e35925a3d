"""What clearhead raises. Each class is also the built-in exception that fits."""

import difflib
from collections.abc import Collection, Iterable, Mapping


class Error(Exception):
    """`kind` is invalid_argument, not_found, bad_file, unsupported, too_large, io or network."""

    kind = "invalid_argument"


class InputError(Error, ValueError):
    """The text, ids, options or a file's content are wrong, or too large."""


class AccessError(Error, OSError):
    """A model or a file cannot be found, read, written or downloaded."""


class NotKeptError(InputError, KeyError):
    """A run was asked for a hook point that it did not keep."""

    def __str__(self) -> str:
        return str(self.args[0])


def make_error(kind: str, message: str) -> Error:
    error = (AccessError if kind in ("not_found", "io", "network") else InputError)(message)
    error.kind = kind
    return error


def refuse_unknown(keywords: Iterable[str], known: Collection[str]) -> None:
    """Raises TypeError for a keyword that nothing would read, as Python does for a function's."""
    for keyword in keywords:
        if keyword not in known:
            near = difflib.get_close_matches(keyword, known)
            guess = f" (did you mean {' or '.join(near)}?)" if near else ""
            listed = ", ".join(known)
            raise TypeError(f"there is no option {keyword}{guess}; the options are {listed}")


def refuse_table(given: object, name: str) -> None:
    """Raises TypeError for a dict or a data frame, since to iterate over one gives its names."""
    # A pandas Series has an attribute for each label in its index, which may be "columns".
    is_frame = hasattr(given, "columns") and getattr(given, "ndim", 2) != 1
    if is_frame or isinstance(given, Mapping):
        raise TypeError(
            f"{name} is a {type(given).__name__}, but a list is expected; "
            'give one column of it, as in table["text"], or list(mapping.values())'
        )
