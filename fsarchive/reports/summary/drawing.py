"""A summary's charts, as SVG."""

from collections.abc import Sequence
from datetime import datetime
from html import escape

from fsarchive.units import format_size

_HEIGHT, _TOP, _BOTTOM = 190, 12, 26  # pixels


def bar(share: float, kind: str = "") -> str:
    return f'<svg class="bar {kind}" aria-hidden="true"><rect width="{max(0.5, 100 * share):.1f}%" height="100%" rx="2"/></svg>'


def line(points: Sequence[tuple[datetime, int]]) -> str:
    """Sizes over time, from zero. Each x is a percentage, so that the text keeps its size at any width."""
    start, span = points[0][0], points[-1][0] - points[0][0]
    step = _round_step(max(size for _, size in points) / 3)
    ticks = (
        range(0, max(size for _, size in points) + step, step)
        if any(size for _, size in points)
        else range(2)
    )

    def x(time: datetime) -> float:
        return round(100 * ((time - start) / span), 2)

    def y(size: int) -> float:
        return round(_HEIGHT - _BOTTOM - size / ticks[-1] * (_HEIGHT - _TOP - _BOTTOM), 1)

    grid = "".join(
        f'<line class="rule" x2="100%" y1="{y(tick)}" y2="{y(tick)}"/>'
        f'<text x="-8" y="{y(tick) + 4}" text-anchor="end">{format_size(tick).replace(".0", "")}</text>'
        for tick in ticks
    )
    labelled = {"start": start, "end": start + span}
    if span.days > 3:
        labelled["middle"] = start + span / 2
    dates = "".join(
        f'<text x="{x(time)}%" y="{_HEIGHT - 6}" text-anchor="{anchor}">{escape(day(time))}</text>'
        for anchor, time in labelled.items()
    )
    path = "L".join(f"{x(time)} {y(size)}" for time, size in points)
    dots = "".join(
        f'<circle cx="{x(time)}%" cy="{y(size)}" r="3"/>' for time, size in points if len(points) <= 40
    )
    return (
        f'<svg class="trend" role="img" aria-label="Size at each scan">{grid}{dates}'
        f'<svg viewBox="0 0 100 {_HEIGHT}" preserveAspectRatio="none">'
        f'<path class="area" d="M{path}V{y(0)}H0Z"/><path class="line" d="M{path}"/></svg>{dots}</svg>'
    )


def day(time: datetime) -> str:
    local = time.astimezone()
    return f"{local.day} {local:%b %Y}"


def _round_step(least: float) -> int:
    """Round in the unit that it is shown in."""
    steps = (factor * 1024**power for power in range(7) for factor in (1, 2, 5, 10, 20, 50, 100, 200, 500))
    return int(next(step for step in steps if step >= least))
