"""The viewer as a page, for a notebook or a file."""

import html
import os
import sys

from clearhead import _core
from clearhead.errors import make_error


class Page:
    """One self-contained web page. A notebook draws it; elsewhere, `save` it and open the file."""

    def __init__(self, source: str, height: int = 760, *, model_folder: str = "") -> None:
        self.html = source
        self.height = height  # Of its frame in a notebook, in pixels.
        self._model_folder = model_folder
        self._shown_in: int | None = None

    def __repr__(self) -> str:
        return f'<clearhead.Page of {len(self.html) / 1e6:.1f} MB; .save("page.html") writes it>'

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the file whole, or not at all, and never over one of the model's files."""
        try:
            _core.write_output(os.path.realpath(path), self.html, self._model_folder)
        except OSError as error:
            raise make_error("io", str(error)) from None

    def _repr_html_(self) -> str:
        # The frame keeps the page's scripts and styles apart from the notebook's.
        return (
            f'<iframe title="clearhead" sandbox="allow-scripts allow-downloads" '
            f'style="width: 100%; height: {int(self.height)}px; border: 0" '
            f'srcdoc="{html.escape(self.html)}"></iframe>'
        )

    def _ipython_display_(self) -> None:
        # As a cell's last value, it would otherwise appear a second time.
        shell = sys.modules["IPython"].get_ipython()
        if self._shown_in != shell.execution_count:
            self._publish()

    def _publish(self) -> None:
        bundle = {"text/html": self._repr_html_(), "text/plain": repr(self)}
        sys.modules["IPython.display"].publish_display_data(bundle)

    def _show_in_notebook(self) -> "Page":
        """Draws it at once, so that it appears from inside a loop too."""
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        if shell is not None:
            self._publish()
            self._shown_in = shell.execution_count
        return self


class Shown:
    """A result that can be drawn."""

    def show(self, *, height: int = 760) -> Page:
        """Draws it in a notebook, and returns the page, which `save` writes to a file."""
        from clearhead._figures import page_of  # It needs the results' classes.

        page = page_of(self)
        page.height = height
        return page._show_in_notebook()
