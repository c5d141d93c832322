"""Real files with owners, modes and ACLs, and what the kernel lets other users do with them."""

import os
import subprocess
from typing import NamedTuple

from tests.support import make, output_of
from tests.system import program


class Person(NamedTuple):
    uid: int
    gids: tuple[int, ...]

    def __str__(self):
        return f"{self.uid}:{','.join(map(str, self.gids))}"

    def run(self, *command):
        """The output of a command that is really run as this user. Refusals are expected."""
        groups = ",".join(map(str, self.gids))
        become = [program("setpriv"), f"--reuid={self.uid}", f"--regid={self.gids[0]}", f"--groups={groups}"]
        return subprocess.run([*become, *command], capture_output=True, cwd="/", text=True).stdout

    def find(self, *arguments):
        return set(self.run("find", *arguments).split("\0")[:-1])

    def claims(self, child):
        """Whether they are shown this child of a folder that they can enter but not list."""
        status, around = os.lstat(child), os.stat(os.path.dirname(child))
        if status.st_uid == self.uid:
            return True
        is_passage = around.st_gid not in self.gids and not around.st_mode & 0o022
        enters = ("-maxdepth", "0", "-type", "d", "-executable", "-print0")
        return is_passage and status.st_gid in self.gids and bool(self.find(child, *enters))

    def starts(self, top):
        """`top`, and the children that they claim."""
        found = [str(top)]
        for start in found:
            for folder in self.find(start, "-type", "d", "-executable", "!", "-readable", "-print0"):
                found += filter(self.claims, (child.path for child in os.scandir(folder)))
        return found

    def entries(self, top):
        """The size of each path that `find` can tell of."""
        lines = self.find(*self.starts(top), "-links", "+0", "-printf", r"%s %p\0")
        return {path: int(size) for size, path in (line.split(" ", 1) for line in lines)}

    def du(self, folder):
        return int(self.run("du", "-scB1", *self.starts(folder)).splitlines()[-1].split()[0])

    def cat(self, path):
        return self.run("cat", path).encode() or None


ANN, BOB, EVE = Person(5001, (6001, 6010)), Person(5002, (6002, 6010)), Person(5003, (6003,))


def give(path, owner, mode, acl=None):
    os.chown(path, owner.uid, owner.gids[0])
    os.chmod(path, mode)
    if acl:
        output_of(program("setfacl"), "-m", acl, path)


def listed(root, folder):
    """A listing of `root` by find, saved in a folder."""
    columns = r"%y %s %b %T@ %A@ %C@ %U %G %m %i %n %p\0"
    (folder / "listed.find").write_bytes(output_of("find", root, "-printf", columns))
    return folder / "listed.find"


def homes(top):
    """A `home` at 711 with two private homes, and a folder that is open to all."""
    make(top, {"home/ann/notes": "of ann", "home/bob/diary": "of bob", "pub/readme": "all", "pub/key": "key"})
    for person, path in ((ANN, "home/ann"), (BOB, "home/bob")):
        for each in (top / path).iterdir():
            give(each, person, 0o644)
        give(top / path, person, 0o700)
    give(top / "pub/key", BOB, 0o600)
    (top / "home").chmod(0o711)
    return top
