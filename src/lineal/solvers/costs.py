"""What each way of solving would cost, from a problem's shape. The table of routes reads these."""

from lineal.data import Dataset

# Cross-products of this many columns cost next to nothing, whatever the rows.
_FEW_COLUMNS = 100
# The cross-products of this many columns, 8 MB, stay in the last cache.
_CACHED_COLUMNS = 1000
# The side of the largest matrix that is factorised or decomposed: minutes, and gigabytes.
MOST_COLUMNS = 15_000

# Each coefficient's own algebra costs as much as so many cells.
_COLUMN_CELLS = 100
# With no more coefficients than this, algebra on their Hessian costs next to nothing.
FEW_COEFFICIENTS = 200
# The most that get a Hessian: 500 MB. With an L1 part it is also swept many times.
MOST_COEFFICIENTS, MOST_WITH_L1 = 8000, 2500
# Enough for a sample's Hessian to be right within about a tenth.
_SAMPLE_ROWS_EACH = 150
# Larger samples cost little beside a pass, up to this share of the rows and this many cells.
_SAMPLE_SHARE, _SAMPLE_CELLS = 1 / 24, 1 << 22
# On fewer cells, a pass is mostly Python's overhead, and a sample would save nothing.
_LEAST_SAMPLED_CELLS = 1 << 20
# A preconditioner needs so many rows for each column, or for each of so many sparse ones. On hashed
# categories, 200 columns halve the products, and 600 leave a third.
_BASIS_ROWS, _RARE_BASIS_ROWS, _BASIS_COLUMNS = 20, 100, 500


def is_tall(data: Dataset) -> bool:
    """Whether cross-products are small enough beside the rows to stand in for them.

    Rows that are elsewhere would have to travel, so the cross-products need only be smaller.
    """
    room = 4 if data.whole is not None and not data.on_device else 1
    return data.p <= _FEW_COLUMNS or room * data.p**2 <= data.cells


def pass_cells(data: Dataset) -> int:
    """The cells that one output's pass takes as long as, with its coefficients' own algebra."""
    return max(data.cells, _COLUMN_CELLS * data.p)


def direct_steps(data: Dataset) -> int:
    """How many steps of conjugate gradients take as long as a direct solve."""
    side = min(data.n, data.p)
    # In the time of one sparse cell, BLAS does 200 of a factor's side³ operations, or writes a
    # tenth of a cell of its side². A step's calls take as long as 50,000 cells.
    return (side**3 // 200 + 10 * side**2) // (data.cells + 50_000)


def sample_size(data: Dataset, outputs: int) -> float:
    """The size of a sample whose Hessian serves for all the rows'; zero if they are too few."""
    # Classes share their rows, so more of them need a sample that is only somewhat larger.
    needed = _SAMPLE_ROWS_EACH * (data.p + 1) * outputs**0.4
    size = max(needed, data.n * min(_SAMPLE_SHARE, _SAMPLE_CELLS / (data.cells + 1)))
    # Drawing it takes a pass, which more than a third of the rows would not repay.
    return size if data.cells >= _LEAST_SAMPLED_CELLS and data.n >= 3 * size else 0.0


def hessian_cost(data: Dataset, outputs: int, smooth: bool) -> float:
    """About how many of Newton's steps it costs to form and factor the Hessian.

    The terms are nanoseconds on one core. Only their ratio matters, and only within a factor of 2.
    """
    filled, size = data.cells / data.n, outputs * data.p
    # A dense row is copied, and BLAS then does 40 products a nanosecond. A sparse one scatters,
    # which is quick in a kernel, for large data, while the matrix stays in the cache.
    products = filled * (1 + filled / 40)
    if data.sparse:
        in_cache = (data.cells >= _LEAST_SAMPLED_CELLS or not smooth) and data.p <= _CACHED_COLUMNS
        products = filled * (1 + filled) * (0.5 if in_cache else 10)
    # Each pair of classes has a weighted product of its own: a square root a row, and its calls.
    pairs = (outputs * (outputs - 1) // 2 + 1) * (data.n * (10 + products) + 30_000)
    # Finding the curvature reads X and takes exponentials. The factor is then inverted and copied.
    hessian = data.n * (filled + 60) + pairs + size**2 * (size / 30 + 10)
    # A dense cell is read once for all outputs, and a sparse one for each. Each output has an exp.
    cell = 2.0 * outputs if data.sparse else 0.8 + 0.1 * outputs
    sweep = data.n * (cell * filled + 12 * outputs)
    # A step multiplies by the factor, or sweeps the matrix several times, among Python's calls.
    return hessian / (sweep + size**2 * (0.5 if smooth else 3.0) + 100_000)


def basis_shape(data: Dataset) -> tuple[int, int]:
    """The rows and the columns of the sample whose eigenvectors precondition a large Hessian."""
    if data.sparse:
        return min(data.n, _RARE_BASIS_ROWS * _BASIS_COLUMNS), min(data.p, _BASIS_COLUMNS)
    return min(data.n, _BASIS_ROWS * data.p), data.p


def basis_patience(data: Dataset, outputs: int) -> float:
    """After how many Hessian products in one step those are worth finding. Terms are as above."""
    (rows, width), filled = basis_shape(data), data.cells / data.n
    common = min(filled, width / 30)
    products = 20 * filled + 10 * common**2 if data.sparse else filled * (2 + filled / 80)
    # A product reads each cell, which takes as long as multiplying it by eight more outputs.
    product = data.cells * (outputs + 8) * (0.2 if data.sparse else 0.015) + 100_000
    # They save in each of several steps. But sparse columns are often uncorrelated already.
    return (rows * products + width**3 / 3) / product * (1.0 if data.sparse else 0.25)


def descent_sweeps(size: int, cells: int) -> float:
    """How many sweeps over so many cells take as long as a step by a Hessian of this side."""
    # It is formed, and then factored a column at a time.
    matrix = size * cells / 20 + size**3 / 10 + 1_000_000
    return matrix / (0.7 * cells + 20 * size + 15_000)
