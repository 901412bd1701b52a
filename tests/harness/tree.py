"""Seeded random trees and edits, for testing patches. Works on the current directory.

usage: tree.py edit SEED COUNT | list
"""
import hashlib
import os
import random
import shutil
import stat
import sys

NAMES = [b"a", b"b", b"c", b"src", b"x.c", b"two words", b" lead", b"trail ", b"tab\there",
         b"new\nline", b'quo"te', b"back\\slash", b"-dash", "été".encode(), b"\xff\xfe", b"*", b"dev"]
LINES = [b"\n", b"}\n", b"alpha\n", b"beta\r\n", b"-- \n", b"++ b\n", b"@@ -1 +1 @@\n", b"\\ x\n",
         b"\xff\n", b" \t\n", b"no end"]


def paths():
    found = []
    for top, dirs, files in os.walk(b"."):
        dirs[:] = [name for name in dirs if name != b".git"]
        found += [os.path.join(top, name) for name in dirs + files]
    return sorted(found)


def is_file(path):
    return stat.S_ISREG(os.lstat(path).st_mode)


def is_dir(path):
    return stat.S_ISDIR(os.lstat(path).st_mode)


def pick(wanted=os.path.lexists):
    return random.choice([path for path in paths() if wanted(path)])


def remove(path):
    if os.path.lexists(path):
        (shutil.rmtree if is_dir(path) else os.unlink)(path)


def free_path():
    """Often the name of something that is there, which then goes."""
    parent = random.choice([b"."] + [path for path in paths() if is_dir(path)])
    path = os.path.join(parent, random.choice(NAMES))
    remove(path)
    return path


def text(count):
    return [random.choice(LINES + [b"%d\n" % random.randrange(99)] * 9) for _ in range(count)]


def write(path, content):
    with open(path, "wb") as file:
        file.write(content)


def make_text():
    write(free_path(), b"".join(text(random.choice([0, 1, 5, 40]))))


def make_binary():
    write(free_path(), b"\0" + random.randbytes(random.choice([0, 40, 3000])))


def make_dir():
    path = free_path()
    os.mkdir(path)
    write(os.path.join(path, random.choice(NAMES)), b"".join(text(3)))


def make_link():
    """Never one that leads to itself: git cannot replace such a link with a directory."""
    os.symlink(random.choice([b"no\nwhere", b"/etc/passwd", b"."]), free_path())


def change_lines():
    path = pick(is_file)
    with open(path, "rb") as file:
        lines = file.readlines()
    for _ in range(random.randint(1, 4)):
        at = random.randint(0, len(lines))
        lines[at:at + random.randrange(3)] = text(random.randrange(3))
    write(path, b"".join(lines))


def change_mode():
    path = pick(is_file)
    os.chmod(path, os.stat(path).st_mode ^ 0o111)


def delete():
    remove(pick())


def move():
    target = free_path()
    source = pick(lambda path: not target.startswith(path + b"/"))
    shutil.move(os.fsdecode(source), os.fsdecode(target))


def copy():
    target = free_path()
    shutil.copy(pick(is_file), target)


def edit(seed, count):
    random.seed(seed)
    for _ in range(count):
        try:
            random.choice([make_text, make_text, make_binary, make_dir, make_dir, make_link,
                           change_lines, change_lines, change_mode, delete, move, copy])()
        except IndexError:  # There was nothing to pick.
            pass


def list_tree():
    """All that a patch can carry."""
    for path in paths():
        if is_file(path):
            with open(path, "rb") as file:
                print(path, os.stat(path).st_mode & 0o100, hashlib.sha256(file.read()).hexdigest())
        elif not is_dir(path):
            print(path, "->", os.readlink(path))


if sys.argv[1] == "edit":
    edit(sys.argv[2], int(sys.argv[3]))
else:
    list_tree()
