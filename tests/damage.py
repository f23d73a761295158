"""What happens to files. Each function replaces the file, so that hard links to it stay whole."""


def flip_a_bit(path, rng):
    content = bytearray(path.read_bytes())
    content[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
    path.unlink()
    path.write_bytes(content)


def truncate(path, rng):
    content = path.read_bytes()
    path.unlink()
    path.write_bytes(content[: rng.randrange(len(content))])


def delete(path, rng):
    path.unlink()


DAMAGES = [flip_a_bit, truncate, delete]
