"""What the run log says of the sources."""

from fsarchive import sql
from fsarchive.views.state import State

PERIODS = {"source": "VARCHAR", "since": "TIMESTAMPTZ", "until": "TIMESTAMPTZ"}
SCANNED_FOLDER = "if(from_list, root, path)"  # a scan from a list of changes stands for its whole source


def went_over(path: str) -> str:
    """SQL for whether a scan took in any of a path."""
    asked = sql.literal(path)
    return f"coalesce(is_within({SCANNED_FOLDER}, {asked}) or is_within({asked}, {SCANNED_FOLDER}), true)"


def first_scan_times(state: State) -> dict[str, int]:
    """By source, the time of its earliest scan that is retained."""
    retained = f"{state.scans()} where status in {sql.RETAINED}"
    return dict(state.fetch(f"select source, epoch_us(min(scanned_at)) from {retained} group by source"))


def pruned_at_start(state: State) -> set[str]:
    """The sources whose very first scan is not retained."""
    chained = f"{state.scans()} where status in {sql.CHAINED}"
    query = f"select source from {chained} group by source having arg_min(status, scanned_at) not in {sql.RETAINED}"
    return {source for (source,) in state.fetch(query)}


def storing_sources(state: State) -> State:
    """The sources that have ever stored contents.

    A source that has only a file's hash does not keep its bytes from being deleted.
    """
    ids = {
        source
        for (source,) in state.fetch(f"select distinct source from {state.scans()} where content = 'store'")
    }
    return state.narrowed(lambda source: source.id in ids)


def pruned_periods(state: State) -> str:
    return sql.rows(
        PERIODS, ({"source": s.id, "since": a, "until": b} for s in state.sources for a, b in s.pruned)
    )
