"""Working out one user's rules for each source of one commit."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import get_args

from fsarchive import names, sql
from fsarchive.permissions import accounts
from fsarchive.permissions.accounts import Account
from fsarchive.permissions.folders import Folders, noted
from fsarchive.permissions.rules import Claim, Rules, Timeline, Verdict
from fsarchive.storage import duck
from fsarchive.tables import spans
from fsarchive.tables.spans import Span
from fsarchive.times import EARLIEST
from fsarchive.views.state import State

Verdicts = dict[str, Timeline[Verdict]]  # by folder
Claims = dict[str, dict[str, Timeline[Claim]]]  # by folder and name


class Rights:
    def __init__(self, account: Account, everything: State, folders: Folders) -> None:
        self.account, self.everything, self.folders = account, everything, folders
        self._unknown = set[tuple[str, str]]()
        verdicts = self._verdicts()
        claims = self._claims(verdicts)
        for source in (s for s in everything.sources if s.id in folders.unreached and account.uid != 0):
            # Assume that only the root's owner can reach it.
            verdicts[source.id].setdefault(names.split(source.root)[0], [(EARLIEST, "unlistable")])
            self._unknown.add((source.id, source.root))
        self.rules = {s.id: Rules(verdicts[s.id], claims[s.id]) for s in everything.sources}

    @property
    def unknown_rights(self) -> list[str]:
        """The places that are hidden only because their permissions are not known."""
        hosts = {source.id: source.host for source in self.everything.sources}
        return sorted(
            f"{hosts[source]}:{path}"
            for source, path in self._unknown
            if not self.rules[source].shows(path) or any(r.folder == path for r in self.rules[source].lasting)
        )

    def _verdicts(self) -> dict[str, Verdicts]:
        """By source."""
        verdicts = defaultdict[str, Verdicts](dict)
        with (
            self.everything.store.database.cursor() as cursor,
            duck.named(cursor, self.folders.guarded) as guarded,
        ):
            query = sql.render(
                "permissions/verdicts",
                guarded=guarded,
                may_enter=self.account.may("x"),
                may_list=self.account.may("r"),
                is_in_group=self.account.is_in_group,
            )
            for source, path, sightings, is_unknown in cursor.execute(query).fetchall():
                verdicts[source][path] = _timeline(sightings)
                if is_unknown:
                    self._unknown.add((source, path))
        return verdicts

    def _claims(self, verdicts: Mapping[str, Verdicts]) -> dict[str, Claims]:
        """By source, on its root and on the children of the folders that could not be listed."""
        state, claims = self.everything, defaultdict[str, Claims](lambda: defaultdict(dict))
        unlistable = {
            path
            for found in verdicts.values()
            for path, timeline in found.items()
            if any(verdict in ("passage", "unlistable") for _, verdict in timeline)
        }
        wanted = [spans.ROOTS]
        if unlistable:
            wanted.append(Span("/", (spans.children_of(sorted(unlistable)),)))
        query = sql.render(
            "permissions/claims",
            versions=sql.union((f"from {state.stored(span, ever=True)}" for span in wanted), {}),
            noted=noted(state),
            unreached=sql.texts(sorted(self.folders.unreached)),
            sources=state.source_rows(),
            evidence=accounts.evidence(state),
            is_known=accounts.is_known(state),
            owns=self.account.owns,
            is_in_group=self.account.is_in_group,
            may_enter=self.account.may("x"),
        )
        for source, parent, name, timeline in state.fetch(query):
            claims[source][parent][name] = timeline
        return claims


def _timeline(sightings: Iterable[tuple[int, Verdict, bool]]) -> Timeline[Verdict]:
    """Any scan that sees a folder can close it. Only one that goes over what the source holds in it can open it,
    since that may have been removed before the folder was opened.
    """
    found = list[tuple[int, Verdict]]()
    for since, verdict, is_whole in sightings:
        if found and not is_whole:
            verdict = max(verdict, found[-1][1], key=get_args(Verdict).index)
        found.append((since, verdict))
    return found
