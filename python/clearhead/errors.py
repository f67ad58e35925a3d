"""What clearhead raises. Each class is also the built-in exception that fits."""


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
