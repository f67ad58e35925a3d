"""Sparse autoencoders and transcoders."""

import os
from typing import Any

from clearhead import _core
from clearhead._arrays import Floats
from clearhead._inputs import Path, Progress, as_options
from clearhead.hooks import Edit, Positions, at


class Sae:
    """Get one from `load_sae`. `features` names its hook point, while it is spliced in."""

    def __init__(
        self, name: str, subfolder: str, options: dict[str, Any], progress: Progress | bool = False
    ) -> None:
        self._core = _core.load_sae(name, subfolder, as_options(**options, progress=progress))
        self._recipe = (os.path.abspath(name) if os.path.isdir(name) else name, subfolder, options)
        self.config = self._core.config()
        self.features = self._core.features()

    def __reduce__(self) -> tuple[Any, ...]:
        return Sae, self._recipe

    def __repr__(self) -> str:
        config = self.config
        return f"<clearhead.Sae of {config.features} {config.architecture} features, {config.hook}>"

    def weight(self, name: str) -> Floats:
        """A copy of "W_enc", [width, feature]; "W_dec", [feature, width]; "b_enc" or "b_dec"."""
        return self._core.weight(name)


def load_sae(
    name: Path,
    subfolder: str = "",
    *,
    hook: str | None = None,
    centre: bool | None = None,
    offline: bool = False,
    progress: Progress | bool = True,
) -> Sae:
    """Loads SAELens's, sparsify's or Gemma Scope's files, from a folder or the Hub.

    `subfolder` chooses among the autoencoders there. `hook` and `centre` take the place of what the
    files say: the hook point that it reads, and whether it was trained on centred vectors.
    """
    options = {"hook": hook, "centre": centre, "offline": offline}
    return Sae(os.fspath(name), os.fspath(subfolder), options, progress)


def splice(sae: Sae, *, error_term: bool = False, position: Positions = None) -> Edit:
    """Replaces an activation by its reconstruction, and makes `sae.features` a hook point.

    `error_term` adds back what the reconstruction misses, so that only edits change the run.
    """
    if not isinstance(sae, Sae):
        raise TypeError(f"sae is {sae!r}, but must be what clearhead.load_sae returns")
    return Edit(at(sae.config.output_hook, position=position), "splice", (sae, error_term))
