"""The classes of type, age and owner by which a browser colours, counts and filters files."""

import re

from fsarchive import sql
from fsarchive.query import ages, keys
from fsarchive.tables.index.summary_columns import EXPRESSIONS
from fsarchive.views.index.sums import Term

OTHER = "other"
TYPES = {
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
# For each, the trait that decides a file's class.
TRAITS = {
    "type": Term("if(is_library, 'so', ext)", ("ext", "is_library")),
    "age": ages.rank("mtime_day")._replace(sql=ages.name_of(ages.rank("mtime_day").sql)),
    "owner": keys.TERMS["owner"],
}
# The stored column without which a class is not known.
NEEDS = {"age": "mtime", "owner": "owner"}


def of_entry(by: str) -> str:
    """A trait as SQL over an entry, which lacks the columns that a summary has."""
    trait, columns = TRAITS[by]
    return re.sub(rf"\b({'|'.join(columns)})\b", lambda found: EXPRESSIONS[found[0]], trait)


def named(by: str) -> str:
    """The class of a row with a `trait`. Null if it has none."""
    if by != "type":
        return "trait"
    cases = (
        f"when list_contains({sql.literal(exts.split())}, trait) then '{name}'"
        for name, exts in TYPES.items()
    )
    return f"case {' '.join(cases)} else '{OTHER}' end"


def is_among(by: str, trait: str, wanted: list[str | None]) -> str:
    """Whether a trait puts a file into one of these classes."""
    if by != "type":
        return f"coalesce({trait} in ({sql.literals(filter(None, wanted))}), {None in wanted} and {trait} is null)"
    with_other = OTHER in wanted
    exts = (ext for name, its in TYPES.items() if (name in wanted) != with_other for ext in its.split())
    return f"{'not ' * with_other}coalesce({trait} in ({sql.literals(exts)}), false)"
