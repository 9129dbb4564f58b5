"""Applies seeded random operations to the current folder: SEED COUNT OUTSIDE."""
import os, random, sys

NAMES = ["a", "b", "c", "d e", "-f", "é\n\"\\", os.fsdecode(b"\xff")]
rng = random.Random(int(sys.argv[1]))


def existing():
    found = [os.path.join(top, name) for top, dirs, files in os.walk(".") for name in dirs + files]
    return rng.choice(sorted(found) or ["a"])


def new():
    return os.path.join(rng.choice(sorted(top for top, _, _ in os.walk("."))), rng.choice(NAMES))


def content():
    text = b"".join(b"%d\n" % rng.randrange(8) for _ in range(rng.randrange(12)))
    return rng.choice([text, text, text[:-1], text.replace(b"\n", b"\r\n"), b"\0" + rng.randbytes(rng.randrange(200))])


def write(path, flags):
    data, fd = content(), os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | flags, 0o666)
    os.write(fd, data)
    os.close(fd)


def chmod(path):
    if not os.path.islink(path):
        os.chmod(path, rng.choice([0o755, 0o700, 0o775, 0o555] if os.path.isdir(path) else [0o644, 0o600, 0o755, 0o444, 0o666]))


def remove(path):
    if os.path.islink(path) or not os.path.isdir(path):
        return os.unlink(path)
    for name in sorted(os.listdir(path)):
        remove(os.path.join(path, name))
    os.rmdir(path)


def replace(path):
    remove(path)
    rng.choice([os.mkdir, lambda p: write(p, 0), lambda p: os.symlink(sys.argv[3], p)])(path)


def swap(a, b):
    if not (a + "/").startswith(b + "/") and not (b + "/").startswith(a + "/"):
        os.rename(a, "swapping"), os.rename(b, a), os.rename("swapping", b)


OPERATIONS = [
    *[lambda: write(new(), os.O_TRUNC), lambda: os.mkdir(new())] * 3,
    *[lambda: os.rename(existing(), new())] * 2,
    lambda: write(existing(), os.O_APPEND), lambda: write(existing(), 0), lambda: chmod(existing()),
    lambda: remove(existing()), lambda: replace(existing()), lambda: swap(existing(), existing()),
    lambda: os.symlink(rng.choice(["a", "..", sys.argv[3]]), new()),
    lambda: os.link(existing(), new(), follow_symlinks=False),
    lambda: os.utime(existing(), (1, 1), follow_symlinks=False),
]
for _ in range(int(sys.argv[2])):
    try:
        rng.choice(OPERATIONS)()
    except OSError:
        pass
