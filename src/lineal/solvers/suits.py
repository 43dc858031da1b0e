"""Which way of solving suits a task. The table of routes asks, in its own order."""

from lineal.data import far_origin
from lineal.solvers.costs import (
    FEW_COEFFICIENTS,
    MOST_COEFFICIENTS,
    MOST_COLUMNS,
    MOST_WITH_L1,
    direct_steps,
    hessian_cost,
    is_tall,
    pass_cells,
    sample_size,
)
from lineal.solvers.task import Task

# Where another route would do without the rows, only so many cells are gathered.
_LIGHTLY_GATHERED = 1 << 24
# With fewer cells, a kernel saves too little to be worth compiling.
_KERNEL_CELLS = 1 << 15
# Sparse rows with so many cells for each entry of the Hessian form it in a few sweeps' time.
_CELLS_EACH = 6
# With fewer, a pass is mostly SciPy's calls.
_LIGHT_CELLS = 1 << 17
# Up to this many columns a direct solve costs nothing, and up to the next little beside a pass.
ALWAYS_DIRECT, CHEAP_DIRECT = 60, 600
# Conjugate gradients seldom end in fewer steps.
_FEWEST_STEPS = 50
# The side up to which an eigendecomposition beats iteration on sparse data.
_SPARSE_SIDE = 2500
# From this width, a tall lasso's cross-products cost more than the passes that a working set needs.
_COSTLY_COLUMNS = 1000
# So many targets' working sets cost more than the cross-products that they can all share.
_SHARING_TARGETS = 16
# A Hessian that costs more passes than this loses to conjugate gradients. It is worth more
# on a path, whose alphas share it; and without a penalty, for it tells dependent columns apart.
_DEAR, _DEAR_ON_PATH, _DEAR_UNPENALISED = 20.0, 60.0, 300.0
# At this cost a path's alphas share their Hessian and their passes. However cheap it is, that pays
# under a ridge, which BFGS corrects, and on a cluster, where a trip costs more than its sums.
_SHARED_COST = 3.0
# Under an L1 part nothing corrects a sample's Hessian, so of sparse rows it pays only from this.
_SAMPLED_COST = 8.0
# A basis of the rows costs about as much as one fit without it at this many rows.
_ROW_SPACE_ROWS = 300
# The rows that repay it grow as this power of the alphas, since later ones start near their end.
_ROW_SPACE_GROWTH = 0.75


def kernels(task: Task) -> bool:
    """An L1 part needs Numba in any case, and a path of Newton's fits forms many Hessians."""
    is_long = not task.penalty.smooth or (task.is_path and not task.family.squared)
    return is_long and task.data.sparse and task.data.cells >= _KERNEL_CELLS


def rows(task: Task) -> bool:
    """Whether to decompose the products of the rows."""
    return _has_short_side(task) and not columns(task)


def columns(task: Task) -> bool:
    """Whether to decompose the products of the columns."""
    data = task.data
    return task.has_moments or is_tall(data) or (data.p <= data.n and _has_short_side(task))


def _has_short_side(task: Task) -> bool:
    data = task.data
    return not data.sparse or min(data.n, data.p) <= _SPARSE_SIDE


def iteration(task: Task) -> bool:
    """Whether conjugate gradients are likely to beat a direct solve."""
    data = task.data
    if data.p < CHEAP_DIRECT or not data.sparse:
        return False
    return data.p > MOST_COLUMNS or (not task.wants_errors and direct_steps(data) >= _FEWEST_STEPS)


def moments(task: Task) -> bool:
    """Whether a lasso is quicker on all the cross-products than on a working set."""
    data = task.data
    one_in_memory = not task.is_path and data.whole is not None and not data.on_device
    costly = one_in_memory and not data.sparse and data.p >= _COSTLY_COLUMNS and data.targets == 1
    shared = data.targets >= _SHARING_TARGETS and data.p <= data.n and not data.sparse
    return task.has_moments or shared or (is_tall(data) and not costly)


def _size(task: Task) -> int:
    return (task.data.p + 1) * task.family.outputs


def may_form(task: Task) -> bool:
    """Whether the Hessian fits in memory."""
    return _size(task) <= (MOST_COEFFICIENTS if task.penalty.smooth else MOST_WITH_L1)


def cost(task: Task) -> float:
    """That of the Hessian, in passes."""
    passes = hessian_cost(task.data, task.family.outputs, task.penalty.smooth)
    shared = task.is_path and (task.penalty.smooth or task.data.source.remote)
    return max(passes, _SHARED_COST) if shared else passes


def matrix(task: Task, share: float = 1.0) -> bool:
    """Whether the Hessian of this share of the rows repays forming it."""
    if _size(task) <= FEW_COEFFICIENTS:
        return True
    if not task.penalty.smooth:
        return not _descent(task)
    if task.data.p >= task.data.n:
        return False
    if task.penalty.free.all():
        is_cheap = share * cost(task) <= _DEAR_UNPENALISED
        return is_cheap or (may_form(task) and _has_far_column(task))
    return share * cost(task) <= (_DEAR_ON_PATH if task.is_path else _DEAR)


def _has_far_column(task: Task) -> bool:
    """Such columns, as the powers of a year, may be too alike for iteration to tell apart."""
    centre, spread = (each[: task.data.p] for each in task.data.column_moments.about(True))
    return bool(far_origin(centre, spread)[spread > 0].any())


def sample(task: Task) -> bool:
    """Whether a sample's Hessian repays drawing it."""
    size = sample_size(task.data, task.family.outputs)
    if task.data.sparse and not task.penalty.smooth and cost(task) < _SAMPLED_COST:
        return False
    return size > 0 and matrix(task, size / task.data.n)


def row_space(task: Task) -> bool:
    """Whether a basis of the rows repays finding it."""
    data = task.data
    # Its basis is dense, which at most quadruples what is stored.
    most_rows = _ROW_SPACE_ROWS * len(task.alphas) ** _ROW_SPACE_GROWTH
    return data.n < most_rows and 4 * data.cells > data.n * data.p


def screening(task: Task) -> bool:
    """Whether to solve on a growing set of columns."""
    if _size(task) <= FEW_COEFFICIENTS or (may_form(task) and sample(task)):
        return False
    data = task.data
    is_light = data.sparse and pass_cells(data) < _LIGHT_CELLS
    if is_light or _is_tall_sparse(task):  # picking columns costs as much as it saves
        return False
    return task.is_path or not _descent(task)  # which screens within each step


def _is_tall_sparse(task: Task) -> bool:
    return task.data.sparse and may_form(task) and task.data.cells >= _CELLS_EACH * _size(task) ** 2


def _descent(task: Task) -> bool:
    data = task.data
    if data.whole is None and (data.cells > _LIGHTLY_GATHERED or is_tall(data)):
        return False
    if data.sparse:
        return not _is_tall_sparse(task)
    # Neighbouring alphas share a matrix.
    return not (task.is_path or data.on_device or is_tall(data))
