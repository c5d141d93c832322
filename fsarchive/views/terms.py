"""What entries are grouped and filtered by: an owner, a group, a type, an age or a derived column."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from string import Template
from typing import NamedTuple

from fsarchive import sql, times
from fsarchive.tables.index.summary_columns import EXPRESSIONS

OTHER, UNKNOWN = "other", "unknown"
_EXTENSIONS = {
    "images": "png jpg jpeg gif webp bmp tif tiff svg ico heic raw cr2 nef dng psd czi nd2 lif dcm nii fits",
    "audio and video": "mp4 mov avi mkv webm mpg m4v mp3 wav flac ogg m4a aac",
    "documents": "pdf txt md rst tex doc docx odt ppt pptx odp xls xlsx ods rtf epub html htm ttf otf mo",
    "data": "csv tsv json jsonl xml yaml yml parquet arrow h5 hdf5 nc npy npz mat rds pkl db sqlite dat "
    "fa fasta fastq fq bam bai sam cram vcf bed gff pt safetensors onnx",
    "compressed": "zip gz tgz bz2 xz zst tar 7z rar iso img dmg deb rpm whl jar jmod pak pack",
    "code": "py ipynb r c h cc cpp hpp rs go java js mjs ts css sh pl pm rb sql m f90",
    "programs": "so a o dll dylib exe bin lib rlib pyc class wasm node",
    "logs and temporary": "log tmp temp bak old swp cache out err",
}
_DAYS = {
    "under 1 month": 30,
    "1 to 6 months": 182,
    "6 to 12 months": 365,
    "1 to 2 years": 730,
    "2 to 5 years": 1826,
}
TYPES, AGES = (*_EXTENSIONS, OTHER), (*_DAYS, "over 5 years")
_MADE_FROM = {"used_day": ("atime", "mtime"), "used": ("atime", "mtime")}


class DerivedColumn(NamedTuple):
    table: str
    name: str

    @staticmethod
    def parse(text: str) -> "DerivedColumn | None":
        table, _, name = text.strip().partition(".")
        return DerivedColumn(table.lower(), name) if table.isidentifier() and name else None

    def __str__(self) -> str:
        return f"{self.table}.{self.name}"


@dataclass(frozen=True)
class Term:
    """SQL that holds for an entry and for a summary's row alike.

    It names columns with a `$`, as in `$owner`: those of `EXPRESSIONS`, or stored ones, which no summary has.
    """

    text: str
    label: Callable[[str], str] = str  # SQL for a value's name. It is slow, so values are grouped first
    derived: DerivedColumn | None = None  # what `file_values.joined` must add to the entries first

    @property
    def columns(self) -> list[str]:
        return Template(self.text).get_identifiers()

    @property
    def stored_columns(self) -> list[str]:
        return [each for name in self.columns for each in _MADE_FROM.get(name, [name.removesuffix("_day")])]

    @property
    def of_entry(self) -> str:
        return self.over(EXPRESSIONS)

    def over(self, expressions: Mapping[str, str]) -> str:
        """As plain SQL. A column that is not among the `expressions` stands for itself."""
        return Template(self.text).substitute({name: expressions.get(name, name) for name in self.columns})

    def among(self, values: Collection[str | int | None]) -> "Term":
        """Whether it has one of the values. Never null."""
        known = ", ".join(sorted(sql.literal(value) for value in values if value is not None))
        if not known:
            return Term(f"({self.text}) is null" if values else "false")
        return Term(f"coalesce(({self.text}) in ({known.replace('$', '$$')}), {None in values})")


def of_derived(column: DerivedColumn) -> Term:
    return Term(sql.identifier(str(column)).replace("$", "$$"), derived=column)


def age_by(clock: str) -> Term:
    """A class of `AGES`, as its number from 1, in whole days of UTC.

    It counts back from when the entry was last checked, as what happened since is not known. Whole days let a
    summary count by day, and stay exact after later scans.
    """
    passed = " + ".join(f"($checked_day - ${clock}_day >= {days})::tinyint" for days in _DAYS.values())
    is_real = f"${clock}_day >= {times.FIRST_REAL // times.DAY}"
    return Term(
        f"if({is_real}, 1::tinyint + {passed}, null)", lambda number: f"({sql.literal(AGES)})[{number}]"
    )


def has_age(ages: Collection[str | None]) -> Term:
    return AGE.among([AGES.index(age) + 1 if age in AGES else None for age in ages])


def has_type(types: Collection[str | None]) -> Term:
    def has_extension_of(names: Collection[str | None]) -> Term:
        return TYPE.among(
            [ext for name, exts in _EXTENSIONS.items() if name in names for ext in exts.split()]
        )

    if OTHER in types:
        return Term(f"not {has_extension_of(_EXTENSIONS.keys() - types).text}")
    return has_extension_of(types)


def _type_of(ext: str) -> str:
    cases = (
        f"when list_contains({sql.literal(exts.split())}, {ext}) then '{name}'"
        for name, exts in _EXTENSIONS.items()
    )
    return f"case {' '.join(cases)} else '{OTHER}' end"


HOST = Term("host")
OWNER = Term("coalesce($owner, $uid::varchar)")
GROUP = Term("coalesce($group_name, $gid::varchar)")
TYPE = Term("if($is_library and $kind <> 'dir', 'so', $ext)", _type_of)
AGE = age_by("used")


def select_list(terms: Mapping[str, Term], expressions: Mapping[str, str]) -> str:
    return ", ".join(f"{term.over(expressions)} as {name}" for name, term in terms.items())
