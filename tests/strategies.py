from hypothesis import strategies as st

from tests.support import Link

AWKWARD_NAMES = [
    *(
        b"n\xe8",
        b"n\xe9",
        b"\xff\xfe",
        "\U0010ffe8".encode(),
        "é".encode(),
        "e\u0301".encode(),
        b"Docs",
        b"docs",
    ),
    *(b"new\nline", b"\x1b[31mred", b"r[1].txt", b"a'b", b'a"b', b"50%_x", b"a\\b", b"<b>", b"=1+1", b"-rf"),
    # These sort just before and after "a/".
    *(b"a", b"a b", b"a.b", b"a0", b"a-", b"$x", b"*", b"?", b" ", b".hidden", "日本語".encode(), b"host:"),
]
names = st.sampled_from(AWKWARD_NAMES) | st.binary(min_size=1, max_size=6).filter(
    lambda name: not set(name) & set(b"/\0") and name not in (b".", b"..")
)
leaves = st.binary(max_size=30) | st.just(b"x" * 5000) | st.builds(Link, names)
trees = st.dictionaries(
    names, st.recursive(leaves, lambda inner: st.dictionaries(names, inner, max_size=4)), max_size=6
)
