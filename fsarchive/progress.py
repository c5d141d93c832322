"""Progress bars: in a terminal and in a notebook, never in a pipe."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Advance = Callable[[int], object]


_NOTEBOOK_DELAY = 0.5  # seconds; a quicker step adds no output to its cell


class _CellOutput:
    """Shows a bar as plain text, and empties it at the end. A widget would be an error in the saved notebook."""

    encoding = "utf-8"
    _handle: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        shown = {"text/plain": text.strip()}
        if self._handle:
            self._handle.update(shown, raw=True)
        elif text.strip():
            self._handle = display(shown, raw=True, display_id=True)  # type: ignore[no-untyped-call]

    def flush(self) -> None:
        pass


def is_in_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def is_watched() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules


def notice(text: str) -> None:
    if is_watched():
        print(text, file=sys.stderr)


@contextmanager
def progress_bar(
    title: str, unit: str, total: int | None = None, *, shown: bool = True, delay: float = 0
) -> Iterator[Advance]:
    if not (shown and is_watched()):
        yield lambda _: None
        return
    from tqdm import tqdm

    output = _CellOutput() if is_in_notebook() else None
    divisor = 1024 if unit == "B" else 1000
    with tqdm(
        desc=title,
        unit=unit,
        total=total,
        unit_scale=True,
        unit_divisor=divisor,
        leave=False,
        file=output,
        disable=False if output else None,
        delay=max(delay, _NOTEBOOK_DELAY) if output else delay,
    ) as bar:
        yield bar.update
    if sys.stderr.isatty():  # a bar beneath another leaves the cursor in the middle of a line
        print(end="\r", file=sys.stderr, flush=True)
