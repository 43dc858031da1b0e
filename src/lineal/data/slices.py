"""Cut a range so that threads can share it evenly."""


def even_slices(length: int, most: int) -> list[slice]:
    """Runs of about one size, at `most` this, and an even number of them where that can be."""
    pairs = -(-length // (2 * most))
    size = -(-length // (2 * pairs))
    return [slice(at, min(at + size, length)) for at in range(0, length, size)]
