"""What has become of a file or folder that is gone, as `report lost --all` tells it."""

from fsarchive import sql
from fsarchive.copies import lost
from fsarchive.ui.browse.lists import PAGE_ROWS, Row
from fsarchive.ui.browse.view import View


def fates(view: View) -> Row:
    """For a file, its last departure. For a folder, its files and bytes by status, and the first lost and unknown ones."""
    found = lost.departed(view.everywhere, view.place)
    problems = found.then(lost.PROBLEMS)
    tally = "select status, count(*) as files, sum(size)::bigint as size from result group by status"
    counts = [*problems.then(tally), *found.where(f"status not in {lost.STATUSES[:2]}").then(tally)]
    own = f"from result where path = {sql.literal(view.place.path)} order by left_at desc limit 1"
    return {
        "own": next(iter(found.then(own)), None),
        "counts": sorted(counts, key=lambda row: lost.STATUSES.index(row["status"])),
        "rows": list(
            problems.then(
                f"select *, count(*) over () as count from result order by status, size desc, path limit {PAGE_ROWS}"
            )
        ),
        "note": found.note.partition("\n")[2],  # its first line has the counts
    }
