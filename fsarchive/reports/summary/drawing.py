"""A summary's charts, as SVG."""

from collections.abc import Sequence
from datetime import datetime
from html import escape

from fsarchive.units import format_size

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 720, 190, 72, 12, 12, 26


def bar(share: float, kind: str = "") -> str:
    return f'<svg class="bar {kind}" aria-hidden="true"><rect width="{max(0.5, 100 * share):.1f}%" height="100%" rx="2"/></svg>'


def line(points: Sequence[tuple[datetime, int]]) -> str:
    """Sizes over time, from zero."""
    start, span = points[0][0], points[-1][0] - points[0][0]
    step = _round_step(max(size for _, size in points) / 3)
    ticks = (
        range(0, max(size for _, size in points) + step, step)
        if any(size for _, size in points)
        else range(2)
    )

    def x(time: datetime) -> float:
        return round(_LEFT + (time - start) / span * (_WIDTH - _LEFT - _RIGHT), 1)

    def y(size: int) -> float:
        return round(_HEIGHT - _BOTTOM - size / ticks[-1] * (_HEIGHT - _TOP - _BOTTOM), 1)

    grid = "".join(
        f'<path class="rule" d="M{_LEFT} {y(tick)}H{_WIDTH - _RIGHT}"/>'
        f'<text x="{_LEFT - 8}" y="{y(tick) + 4}" text-anchor="end">{format_size(tick).replace(".0", "")}</text>'
        for tick in ticks
    )
    labelled = {"start": start, "end": start + span}
    if span.days > 3:
        labelled["middle"] = start + span / 2
    dates = "".join(
        f'<text x="{x(time)}" y="{_HEIGHT - 6}" text-anchor="{anchor}">{escape(day(time))}</text>'
        for anchor, time in labelled.items()
    )
    path = "L".join(f"{x(time)} {y(size)}" for time, size in points)
    dots = "".join(
        f'<circle cx="{x(time)}" cy="{y(size)}" r="3"/>' for time, size in points if len(points) <= 40
    )
    return (
        f'<svg class="trend" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="Size at each scan">{grid}{dates}'
        f'<path class="area" d="M{path}V{y(0)}H{_LEFT}Z"/><path class="line" d="M{path}"/>{dots}</svg>'
    )


def day(time: datetime) -> str:
    local = time.astimezone()
    return f"{local.day} {local:%b %Y}"


def _round_step(least: float) -> int:
    """Round in the unit that it is shown in."""
    steps = (factor * 1024**power for power in range(7) for factor in (1, 2, 5, 10, 20, 50, 100, 200, 500))
    return int(next(step for step in steps if step >= least))
