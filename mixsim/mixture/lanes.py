"""A short vector of floats that Numba keeps in SIMD registers.

Left to the auto-vectoriser, a loop is fast only if the number of coefficients is fixed at compile
time. With explicit lanes one compiled kernel serves every design, and sums have a fixed order.
LLVM maps the vectors onto whatever registers the processor has.

Compiled code may use `+ - * /` between lanes and floats, and the functions below.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

DOUBLE, INT32, INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
FUSE = ("contract",)  # lets a product and a sum become one instruction
ROUNDER = 1.5 * 2**52 + 1023  # adding this leaves round(x) + 1023, a biased exponent, in low bits
LOWEST_POWER = -300.0  # as good as zero, and its products stay clear of slow subnormal numbers
EXP2_SERIES = (  # 2**x on [-1/2, 1/2], to a relative 2e-14
    np.polynomial.Chebyshev.interpolate(np.exp2, 9, domain=(-0.5, 0.5))
    .convert(kind=np.polynomial.Polynomial)
    .coef.tolist()
)


class Lanes(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"Lanes({width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(DOUBLE, lanes.width))


def _pick(builder: Any, vector: Any, positions: Any) -> Any:
    mask = ir.Constant(ir.VectorType(INT32, len(positions)), list(positions))
    return builder.shuffle_vector(vector, vector, mask)


def _spread(builder: Any, value: Any, width: int) -> Any:
    """Return `value` if it is a vector, or else a vector of its copies."""
    if isinstance(value.type, ir.VectorType):
        return value
    single = builder.insert_element(ir.Constant(ir.VectorType(DOUBLE, 1), None), value, INT32(0))
    return _pick(builder, single, [0] * width)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, width: int) -> Any:
    """Point at `matrix[row, first]`, the first three arguments, as a vector."""
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    row_start = builder.mul(arguments[1], builder.extract_value(matrix.shape, 1))
    element = builder.gep(matrix.data, [builder.add(row_start, arguments[2])])
    return builder.bitcast(element, ir.VectorType(DOUBLE, width).as_pointer())


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    @type_callable(function)
    def infer(context: Any) -> Any:
        return lambda left, right: next((t for t in (left, right) if isinstance(t, Lanes)), None)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = (_spread(builder, value, signature.return_type.width) for value in arguments)
        return getattr(builder, instruction)(left, right, flags=FUSE)

    for operands in ((Lanes, Lanes), (Lanes, types.float64), (types.float64, Lanes)):
        lower_builtin(function, *operands)(generate)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, f"i{_name}"), _instruction)


@intrinsic(prefer_literal=True)
def full(typing: Any, value: Any, width: Any) -> Any:
    """`width` copies of `value`; the width is a constant."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(builder, arguments[0], width.literal_value)

    return Lanes(width.literal_value)(types.float64, width), generate


@intrinsic(prefer_literal=True)
def load(typing: Any, matrix: Any, row: Any, first: Any, width: Any) -> Any:
    """`matrix[row, first : first + width]` of a C-ordered matrix, with no bounds check."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, width.literal_value)
        return builder.load(address, align=8)

    return Lanes(width.literal_value)(matrix, types.int64, types.int64, width), generate


@intrinsic
def store(typing: Any, matrix: Any, row: Any, first: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, lanes.width)
        builder.store(arguments[3], address, align=8)

    return types.void(matrix, types.int64, types.int64, lanes), generate


@intrinsic
def maximum(typing: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _larger(builder, *arguments)

    return left(left, right), generate


def _reduction(instruction: str) -> Any:
    @intrinsic
    def reduce(typing: Any, lanes: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            vector = arguments[0]
            while half := vector.type.count // 2:
                low, high = (_pick(builder, vector, range(at, at + half)) for at in (0, half))
                vector = getattr(builder, instruction)(low, high)
            return builder.extract_element(vector, INT32(0))

        return types.float64(lanes), generate

    return reduce


add_up, multiply_up = _reduction("fadd"), _reduction("fmul")


@intrinsic
def exp2_nonpositive(typing: Any, lanes: Any) -> Any:
    """2**x for x <= 0, as 2**round(x) times a series in the remainder."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        floats, integers = arguments[0].type, ir.VectorType(INT64, lanes.width)
        x = _larger(builder, arguments[0], floats(LOWEST_POWER))
        shifted = builder.fadd(x, floats(ROUNDER))
        rest = builder.fsub(x, builder.fsub(shifted, floats(ROUNDER)))
        series = floats(EXP2_SERIES[-1])
        for term in reversed(EXP2_SERIES[:-1]):
            series = builder.fadd(builder.fmul(series, rest, flags=FUSE), floats(term), flags=FUSE)
        power = builder.shl(builder.bitcast(shifted, integers), integers(52))
        return builder.fmul(series, builder.bitcast(power, floats))

    return lanes(lanes), generate
