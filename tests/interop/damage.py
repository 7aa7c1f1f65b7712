"""Seeded random damage to a stored stream."""

_TELLING = b'{}[]":,\\ \n\r\0.-e0123456789'


def damage(path, chance):
    """Change one batch, or HEAD, or the newest checkpoint. Return what was done."""
    batches = sorted(path.glob("batches/*"))
    others = [path / "HEAD", max(path.glob("checkpoints/*"))]
    file = chance.choice(batches if chance.random() < 0.7 else others)
    way = chance.choice(_WAYS)
    changed = way(file.read_bytes(), chance)
    if changed is None:
        file.unlink()
    else:
        file.write_bytes(changed)
    return file, way.__name__


def flip_bit(data, chance):
    at = chance.randrange(len(data))
    return data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :]


def replace_byte(data, chance):
    at = chance.randrange(len(data))
    return data[:at] + bytes([chance.choice(_TELLING)]) + data[at + 1 :]


def insert_byte(data, chance):
    at = chance.randrange(len(data) + 1)
    return data[:at] + bytes([chance.choice(_TELLING)]) + data[at:]


def drop_bytes(data, chance):
    at = chance.randrange(len(data))
    return data[:at] + data[at + chance.choice([1, 2, 20, 200]) :]


def repeat_bytes(data, chance):
    at = chance.randrange(len(data))
    return data[: at + chance.randrange(1, 40)] + data[at:]


def cut_short(data, chance):
    return data[: chance.randrange(len(data))]


def drop_line(data, chance):
    lines = data.splitlines(keepends=True)
    del lines[chance.randrange(len(lines))]
    return b"".join(lines)


def repeat_line(data, chance):
    lines = data.splitlines(keepends=True)
    lines.insert(chance.randrange(len(lines) + 1), chance.choice(lines))
    return b"".join(lines)


def shuffle_lines(data, chance):
    lines = data.splitlines(keepends=True)
    chance.shuffle(lines)
    return b"".join(lines)


def delete(data, chance):
    return None


_WAYS = [
    *(flip_bit, replace_byte, insert_byte, drop_bytes, repeat_bytes) * 4,
    *(cut_short, drop_line, repeat_line, shuffle_lines, delete),
]
