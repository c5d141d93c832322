"""What a cell shows once its widgets have lost their kernel: a plain table, or a request to run it again.

JupyterLab shows a cell's widget even if it is gone, and never the HTML that came with it. So the stand-in is an output
of its own, right after the widget or the container that holds it. The kernel makes it when the cell runs, and
js/stand_in.js keeps it up to date. An Output widget gets none inside it, as nothing would update or clear that.
"""

import html
import inspect
import traceback
from collections.abc import Iterator

import ipywidgets
from IPython.core.getipython import get_ipython
from IPython.display import publish_display_data
from ipywidgets.widgets.widget import _instances as open_widgets

from fsarchive import names

# It hides while the widget or its container is live. Else it hides what JupyterLab says of a widget that is gone.
_HTML = """<style>
body:has(.fsa-{id}:not(.fsa-stopped)) .fsa-table-{id},
.jp-OutputArea-child:has(> .jp-OutputArea-output > .lm-Widget:not(.jupyter-widgets-disconnected, .fsa-stopped)) + * .fsa-table-{id},
.jp-OutputArea-child:has(+ * .fsa-table-{id}) > .jp-OutputArea-output:not(:has(*)) {{ display: none }}
</style><div class="fsa-stand-in fsa-table-{id} tex2jax_ignore mathjax_ignore"><p><b>{caption}</b></p>{table}\
<p><small>Run this cell again to browse.</small></p></div>"""


class WithStandIn:
    """A widget that has one."""

    def _stand_in(self, *, is_seen: bool) -> str:
        raise NotImplementedError

    def _ipython_display_(self) -> None:
        _display(self, [self], is_seen=True)


def as_html(model_id: str, caption: str, table: str) -> str:
    text = html.escape(names.printable(caption))
    return _HTML.format(id=model_id, caption=text, table=table)


def watch_containers() -> None:
    """IPython asks only the outermost widget how to show itself, so it must ask us about all of them."""
    shell = get_ipython()
    if shell and shell.display_formatter:
        shell.display_formatter.ipython_display_formatter.for_type(ipywidgets.DOMWidget, _display_any)


def _display_any(widget: ipywidgets.DOMWidget) -> None:
    if hasattr(widget, "_ipython_display_"):
        widget._ipython_display_()
        return
    # Only the front end knows which of them are in sight, and which are in a closed tab.
    _display(widget, list(_held(widget, set())), is_seen=False)


def _held(value: object, seen: set[int]) -> Iterator[WithStandIn]:
    """Our widgets that are open, at any depth in a widget's traits."""
    if isinstance(value, dict):
        yield from _held(list(value.values()), seen)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _held(item, seen)
    elif isinstance(value, ipywidgets.Widget) and value.comm and id(value) not in seen:
        seen.add(id(value))
        if isinstance(value, WithStandIn):
            yield value
        # Only a trait with a serializer can hold widgets.
        yield from _held(value.trait_values(sync=True, to_json=bool), seen)


def _goes_into_an_output() -> bool:
    """By `with output:` or by `output.append_display_data`. IPython tells a formatter of neither."""
    if any(isinstance(each, ipywidgets.Output) and each.msg_id for each in list(open_widgets.values())):
        return True
    callers = (frame.f_code for frame, _ in traceback.walk_stack(inspect.currentframe()))
    return ipywidgets.Output.append_display_data.__code__ in callers


def _display(widget: ipywidgets.DOMWidget, held: list[WithStandIn], *, is_seen: bool) -> None:
    if not held or _goes_into_an_output():
        raise NotImplementedError  # IPython then shows it as usual
    stand_in = "".join(each._stand_in(is_seen=is_seen) for each in held)
    bundle = widget._repr_mimebundle_()
    publish_display_data(*(bundle if isinstance(bundle, tuple) else (bundle,)))  # type: ignore[no-untyped-call]
    publish_display_data({"text/html": stand_in})  # type: ignore[no-untyped-call]
