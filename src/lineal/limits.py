"""Limits, set well above real use. docs/files.md states them."""

# Terms that are not the indicators of levels; the levels of one column; and all the indicators.
MAX_TERMS, MAX_LEVELS, MAX_INDICATORS = 200_000, 2_000_000, 4_000_000
# Without a penalty: the indicators, and the tables of their square that a fit holds.
MAX_PLAIN_INDICATORS, MAX_SQUARE_BYTES = 15_000, 4 * 10**9
MAX_CLASSES = 100
MAX_LINE_BYTES = 16 << 20
# A sheet is read as a full grid, out to its furthest cell.
MAX_EMPTY_CELLS = 5_000_000
MAX_NESTING = 50
MAX_POWER = 30
MAX_FACTORS = 10
# In one expression of a formula; and the degrees of freedom of one spline.
MAX_OPERATIONS = 100
MAX_DF = 100
# Of one row's frequency, and of all. Positions among them are multiplied in 64-bit integers.
MAX_FREQUENCY, MAX_OBSERVATIONS = 10**12, 10**14
# The tables of terms × terms at a fit's peak: linear, with robust errors, and of another family.
LINEAR_SQUARES, ROBUST_SQUARES, NEWTON_SQUARES = 3, 8, 13


def square_bytes(terms: int, rows: int, squares: int) -> int:
    """What so many tables take. With more terms than rows, they are of the rows."""
    return 8 * squares * min(terms, rows) ** 2


def has_room_for_sandwich(terms: int) -> bool:
    """Whether robust errors can hold the square of so many terms."""
    return square_bytes(terms, terms, ROBUST_SQUARES) <= MAX_SQUARE_BYTES
