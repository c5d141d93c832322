"""What a file's name says of whether it is a container. Only its signature settles that."""

import re

_COMPRESSED = "gz|bz2|xz|zst|zstd"
_CONTAINERS = f"zip|zipx|jar|war|ear|whl|tar|tgz|taz|tbz|tbz2|tb2|txz|tzst|{_COMPRESSED}"
# Some of these are zip or gzip inside, but people think of them as one thing. `exe` may be a self-extracting zip.
_OTHERS = (
    "doc|docm|docx|dotx|epub|kmz|numbers|odg|odp|ods|odt|pages|key|pdf|ppsx|ppt|pptm|pptx|ps|rtf|vsdx|xls|xlsb|xlsm|xlsx|xltx|"
    "cfg|conf|css|csv|htm|html|ini|ipynb|json|jsonl|log|md|rst|sql|tex|toml|tsv|txt|xml|yaml|yml|"
    "a|c|cc|class|cpp|cs|dll|dylib|f90|go|h|hpp|java|js|m|map|mjs|mo|o|php|pl|py|pyc|pyi|r|rb|rs|so|ts|"
    "avif|bmp|cr2|dng|gif|heic|ico|jpeg|jpg|nef|png|psd|svg|svgz|tif|tiff|webp|otf|ttf|woff|woff2|"
    "avi|flac|m4a|mkv|mov|mp3|mp4|ogg|wav|webm|"
    "arrow|bai|bam|bcf|cram|csi|dcm|fa|fasta|fastq|fits|fq|h5|hdf5|keras|mat|nc|nii|npy|npz|parquet|pkl|pt|pth|"
    "rda|rdata|rds|sam|sqlite|tbi|vcf"
)
_OTHER_EXTENSIONS = frozenset(_OTHERS.split("|"))

# SQL conditions on `name`.
IS_NAMED_CONTAINER = rf"regexp_matches(name, '(?i)\.({_CONTAINERS})$')"
WORTH_OPENING = rf"(not regexp_matches(name, '(?i)\.({_OTHERS})$'))"
# What gunzip and its like take off a name, for Python and for DuckDB. They leave `...gz` alone.
COMPRESSED_NAME = rf"(?is)^(.*[^.].*)\.(?:{_COMPRESSED})$"


def is_worth_opening(name: str) -> bool:
    _, dot, extension = name.rpartition(".")
    return not dot or extension.lower() not in _OTHER_EXTENSIONS


def unpacked_name(name: str) -> str:
    """The name of the one member of a compressed file."""
    return re.sub(COMPRESSED_NAME, r"\1", name)
