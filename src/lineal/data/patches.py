"""The innermost step of a matrix product, in the widest vectors that the processor has."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic

from lineal.data.arrays import Floats

# A patch of the result is so many rows by up to three vectors: twelve of the sixteen registers.
HEIGHT = 4


def _target_features() -> list[str]:
    """Those that Numba compiles for. They are in its cache's key, as the host's own are not."""
    chosen = config.CPU_FEATURES  # type: ignore[attr-defined]
    return (codegen.get_host_cpu_features() if chosen is None else chosen).split(",")


# The float64 numbers in a vector.
DOUBLES = 8 if "+avx512f" in _target_features() else 4


def aligned_zeros(rows: int, columns: int, kind: type = np.float64) -> Floats:
    """A vector that straddles two cache lines takes twice as long to load."""
    spare: Floats = np.zeros(rows * columns + 16, kind)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + rows * columns].reshape(rows, columns)


def _patch_adder(by_row: bool) -> Any:
    """total[i:, j:] += left[:count, a:]ᵀ · right[:count, b:], on 4 rows by up to three vectors.

    `by_row` takes left[a:, :count] instead. All are row-major, and of one type.
    Numba vectorises only an innermost loop, so this one is spelled out in its vector operations.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        *arguments, asked = arguments
        for vectors, test in ((1, "=="), (2, "=="), (3, ">=")):
            with builder.if_then(builder.icmp_signed(test, asked, asked.type(vectors))):
                add(context, builder, signature, arguments, vectors)

    def add(context: Any, builder: Any, signature: Any, arguments: Any, vectors: int) -> None:
        lefts, rights, total = (
            context.make_array(signature.args[k])(context, builder, arguments[k]) for k in range(3)
        )
        count, in_left, in_right, i, j = arguments[3:]
        kind = signature.args[2].dtype
        length = DOUBLES * 64 // kind.bitwidth
        vector = ir.VectorType(context.get_value_type(kind), length)
        first_lane = ir.VectorType(ir.IntType(32), length)(None)

        def cell(array: Any, row: Any, column: Any, step: int) -> Any:
            stride = builder.extract_value(array.shape, 1)
            at = builder.add(builder.add(builder.mul(row, stride), column), column.type(step))
            return builder.gep(array.data, [at])

        def lanes(array: Any, row: Any, column: Any, v: int) -> Any:
            return builder.bitcast(cell(array, row, column, v * length), vector.as_pointer())

        patch = [(a, v) for a in range(HEIGHT) for v in range(vectors)]
        sums = {place: cgutils.alloca_once_value(builder, vector(None)) for place in patch}
        with cgutils.for_range(builder, count) as loop:
            right = [
                builder.load(lanes(rights, loop.index, in_right, v), align=8)
                for v in range(vectors)
            ]
            for a in range(HEIGHT):
                across = builder.add(in_left, in_left.type(a))
                place = (across, loop.index) if by_row else (loop.index, across)
                left = builder.load(cell(lefts, *place, 0))
                left = builder.insert_element(vector(None), left, ir.IntType(32)(0))
                left = builder.shuffle_vector(left, left, first_lane)
                for v in range(vectors):
                    product = builder.fmul(left, right[v], flags=["contract"])
                    added = builder.fadd(builder.load(sums[a, v]), product, flags=["contract"])
                    builder.store(added, sums[a, v])
        for a, v in patch:
            target = lanes(total, builder.add(i, i.type(a)), j, v)
            added = builder.fadd(builder.load(target, align=8), builder.load(sums[a, v]))
            builder.store(added, target, align=8)

    @intrinsic
    def add_patch(
        typing: Any,
        left: Any,
        right: Any,
        total: Any,
        count: Any,
        a: Any,
        b: Any,
        i: Any,
        j: Any,
        vectors: Any,
    ) -> Any:
        return types.void(left, right, total, *[types.intp] * 6), generate

    return add_patch


add_patch, add_patch_by_row = _patch_adder(False), _patch_adder(True)
