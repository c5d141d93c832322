"""What marks a folder as one that a tool can make again, and what that tool puts in it.

People delete these folders. So the patterns name what is known to be the tool's, and anything else keeps a folder
off the list.
"""

from typing import NamedTuple


class Marker(NamedTuple):
    """`own` and `never` are regular expressions for whole paths from the folder.

    As with `ls -F`, a folder's path ends in a slash, and that of an executable without an extension in a star.
    """

    what: str
    marker: str  # a glob for a regular file, from the folder
    own: str  # all that lies in the folder must match
    levels: int = 1  # how far down that is checked
    name: str | None = None  # the folder's, for a marker that lies beside it
    never: str = ""  # nothing may match
    min_size: int = 0  # of the marker

    @property
    def sought(self) -> str:
        """The name by which the index finds such folders."""
        return self.name or self.marker.partition("/")[0]


_ALL_LEVELS = 2**31 - 1
_LIBRARY = r"[^/]*\.(a|so(\.\d+)*|dylib|dll|lib)"
_PROGRAM = r"[^/]*(\*|\.exe|\.pdb)"
_NINJA = r"(build|rules)\.ninja|\.ninja_(log|deps)|compile_commands\.json"
_BUILT = rf".*/|{_LIBRARY}|{_PROGRAM}|{_NINJA}|[^/]*\.(o|obj|mod|pc)|[^/]*(?i:config|version|export)\.h(pp)?"
_CARGO_PROFILE = (
    r"((x86_64|i\d86|aarch64|arm|thumb|riscv|wasm)\w*-[\w.-]+/)?"
    rf"((debug|release)/((build|deps|examples|incremental|\.fingerprint)/.*|[^/]*\.(d|rlib|wasm)|{_LIBRARY}|{_PROGRAM})?"
    r"|(doc|package|tmp|cargo-timings|flycheck\d+|rust-analyzer)/.*|CACHEDIR\.TAG)?"
)
_WORK = (  # documents, data, photos and recordings
    r".*\.(ipynb|rmd|tex|pdf|docx?|odt|pptx?|xlsx?|ods|pst|[ct]sv|parquet|h5|hdf5|nc|mat|fits|dcm|nii|bam|vcf"
    r"|fast[aq]|jpe?g|tiff?|heic|cr[23]|nef|arw|dng|mov|mp4|wav)(\.gz)?"
)

# The first whose marker is there decides. So a project's CACHEDIR.TAG, from `uv venv .`, does not make it a cache.
MARKERS = (
    Marker(
        "virtual environment",
        "pyvenv.cfg",
        r"pyvenv\.cfg|CACHEDIR\.TAG|pip-selfcheck\.json|(bin|Scripts)/([^/]*|__pycache__/)|[Ii]nclude/([^/]*/)?|man/.*"
        rf"|([Ll]ib|lib64)/((python\d[^/]*|pypy[^/]*|site-packages|cmake|pkgconfig)/|{_LIBRARY})?"
        r"|etc/((jupyter|bash_completion\.d)/)?|share/((man|doc|info|jupyter|applications|icons|pixmaps|metainfo"
        r"|licenses|locale|python-wheels|bash-completion|zsh|fish|cmake|pkgconfig|aclocal)/)?",
        never=f"(?i){_WORK}",
        levels=2,
    ),
    # A base install also has condabin, envs or pkgs. Its environments are listed one by one.
    Marker(
        "conda environment",
        "conda-meta/history",
        r"(conda-meta|bin|sbin|lib|lib64|libexec|include|share|etc|ssl|man|doc|fonts|compiler_compat|cmake|shell"
        r"|\w+-conda[\w-]*-linux-gnu|plugins|qml|mkspecs|phrasebooks|translations|resources|nvvm|targets"
        r"|DLLs|Lib|Library|libs|Menu|Scripts|Tools)/.*|var/(cache/)?|[^/]*\.(dll|exe|pdb)|LICENSE_PYTHON\.txt"
        r"|CACHEDIR\.TAG",
        levels=2,
    ),
    Marker(
        "npm packages", "../package.json", r".*/|\.(package-lock|modules|yarn|pnpm).*", name="node_modules"
    ),
    Marker(
        "CMake build",
        "CMakeCache.txt",
        r"(.*/)?((CMakeFiles|Testing|\.cmake|[^/]*_autogen)/.*|CMakeCache\.txt|Makefile|install_manifest\.txt"
        rf"|DartConfiguration\.tcl|(cmake_install|CTestTestfile|CPack\w*|[^/]*Config(Version)?)\.cmake|{_BUILT})",
        levels=_ALL_LEVELS,
    ),
    # Where a build shares its folder with sources or results, this much of it can still go.
    Marker(
        "CMake's own files",
        "../cmake_install.cmake",
        r".*\.(dir/|cmake|ninja|log|yaml|marks|check_cache|bin)|Makefile2\*?|TargetDirectories\.txt|feature_tests\..*"
        r"|(\d+\.\d[^/]*|[0-9a-f]{32}|(CMake|Check|Find)\w*|pkgRedirects|Export|Progress)/",
        name="CMakeFiles",
    ),
    Marker(
        "Meson build",
        "meson-private/coredata.dat",
        rf"meson-(private|info|logs|uninstalled)/.*|CACHEDIR\.TAG|(.*/)?([^/]*\.p/.*|{_BUILT})",
        levels=_ALL_LEVELS,
    ),
    Marker(
        "Cargo build", ".rustc_info.json", rf"\.[\w-]+\.json|{_CARGO_PROFILE}", levels=3, never=f"(?i){_WORK}"
    ),
    Marker(
        "Maven build",
        "../pom.xml",
        r"((test-)?classes|generated-(test-)?sources|maven-(status|archiver)|(surefire|failsafe)-reports|archive-tmp)/"
        r"|.*\.[jwe]ar(\.original)?",
        name="target",
    ),
    Marker("Python bytecode", "../*.py", r".*\.(py[co](\.\d+)?|nb[ci])", name="__pycache__"),
    # Any program may write the tag, so only a project's looks can be named. The tag opens with a signature of 43 bytes.
    Marker(
        "cache",
        "CACHEDIR.TAG",
        r".*",
        never=r"(?i)(src|sources?|data|raw|docs?|notebooks|results|scripts|tests?)/|makefile\*?|cmakelists\.txt"
        r"|package\.json|pom\.xml|requirements\.txt|(pyproject|cargo)\.toml"
        rf"|.*\.(py|r|m|jl|sh|pl|c|cc|cpp|h|f90|rs|go|java|js|ts)(\.gz)?|{_WORK}",
        levels=2,
        min_size=43,
    ),
)

# These may lie in any folder, as may links and empty files without an extension, which hold nothing.
HARMLESS = r"(.*/)?(\.gitignore|\.hgignore|\.DS_Store|\._[^/]*|Thumbs\.db)\*?"
# No folder is listed that has one of these anywhere in it. uv puts an empty .git in its cache, which is none.
REPOSITORIES = (".git", ".hg", ".svn")
NO_REPOSITORY = r".*/sdists-v\d+/\.git"
