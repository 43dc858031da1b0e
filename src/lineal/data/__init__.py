"""Blocks of rows, the sources that run a pass over them, and their moments.

These are the names that the other packages build on. The kinds of block are not among them.
"""

from lineal.data.arrays import (
    EPS,
    Array,
    Floats,
    Indices,
    Mask,
    beside,
    column_sums,
    count_codes,
    look_up,
    namespace,
    to_host,
)
from lineal.data.blocks import TILE_CELLS, Block, sample_rows
from lineal.data.cached import lazy
from lineal.data.centring import Centre, far_origin
from lineal.data.column_moments import ColumnMoments, Ranges
from lineal.data.dataset import Dataset
from lineal.data.device import take_rows
from lineal.data.matrices import as_dense, block_of, is_on_device, is_sparse, row_products, stacked
from lineal.data.moments import Moments, check_magnitudes, is_constant
from lineal.data.rows import Rows
from lineal.data.sources import LocalSource, Source, add_each, itself
from lineal.data.threads import brief_blas, on_this_thread, one_blas_thread, parallel_map
