"""A numba SIMD type that holds one float64 per lane.

A vector supports `+ - * / < > == ^` and `select` element-wise, and is held in a register. LLVM maps
the operations to the processor's vector instructions. No lane affects another.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_CPU_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# The float64 values in one register of numba's target processor. Results do not depend on it.
LANE_COUNT = 8 if "+avx512f" in _CPU_FEATURES else 4

# For annotations. A scalar is accepted wherever a vector is, and is broadcast to every lane.
Vector = Any

_FLOAT_VECTOR_IR = ir.VectorType(ir.DoubleType(), LANE_COUNT)
_MASK_IR = ir.VectorType(ir.IntType(1), LANE_COUNT)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_FLOAT_VECTOR, _MASK = _VectorType("SIMD float vector"), _VectorType("SIMD mask")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector_type: _VectorType) -> None:
        ir_type = _FLOAT_VECTOR_IR if vector_type == _FLOAT_VECTOR else _MASK_IR
        super().__init__(manager, vector_type, ir_type)


def _broadcast_operands(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """Return `values` with each scalar broadcast to a vector."""
    operands = []
    for value_type, value in zip(signature.args, values, strict=True):
        if isinstance(value_type, types.Number):
            scalar, int32 = context.cast(builder, value, value_type, types.float64), ir.IntType(32)
            vector = builder.insert_element(_FLOAT_VECTOR_IR(None), scalar, int32(0))
            value = builder.shuffle_vector(vector, vector, ir.VectorType(int32, LANE_COUNT)(None))
        operands.append(value)
    return operands


def _register_operator(
    operation: Any, operand: _VectorType, result: _VectorType, emit: Callable[..., Any]
) -> None:
    """Register the typing and lowering of a binary `operation` on vectors, or one and a scalar."""
    type_callable(operation)(lambda _: lambda a, b: result if operand in (a, b) else None)

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_broadcast_operands(context, builder, signature, values))

    for pair in ((operand, operand), (operand, types.Number), (types.Number, operand)):
        lower_builtin(operation, *pair)(generate_code)


def _make_arithmetic_emitter(instruction: str) -> Callable[..., Any]:
    # "contract" allows fused multiply-add.
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _make_comparison_emitter(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


_register_operator(operator.add, _FLOAT_VECTOR, _FLOAT_VECTOR, _make_arithmetic_emitter("fadd"))
_register_operator(operator.sub, _FLOAT_VECTOR, _FLOAT_VECTOR, _make_arithmetic_emitter("fsub"))
_register_operator(operator.mul, _FLOAT_VECTOR, _FLOAT_VECTOR, _make_arithmetic_emitter("fmul"))
_register_operator(operator.truediv, _FLOAT_VECTOR, _FLOAT_VECTOR, _make_arithmetic_emitter("fdiv"))
_register_operator(operator.gt, _FLOAT_VECTOR, _MASK, _make_comparison_emitter(">"))
_register_operator(operator.lt, _FLOAT_VECTOR, _MASK, _make_comparison_emitter("<"))
_register_operator(operator.eq, _FLOAT_VECTOR, _MASK, _make_comparison_emitter("=="))
_register_operator(operator.xor, _MASK, _MASK, ir.IRBuilder.xor)

_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


# numba calls each intrinsic below with its typing context and the arguments' types. The intrinsic
# returns a signature and a code generator.
@_intrinsic
def broadcast(_: Any, scalar: Any) -> Any:
    """Return a vector with `scalar` in every lane."""
    return _FLOAT_VECTOR(scalar), lambda *call: _broadcast_operands(*call)[0]


@_intrinsic
def select(_: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    """Select by lane, like `np.where`. Two tuples of vectors are selected item by item."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        condition, *options = _broadcast_operands(context, builder, signature, values)
        if not isinstance(if_true, types.UniTuple):
            return builder.select(condition, *options)
        pairs = zip(*(cgutils.unpack_tuple(builder, option) for option in options), strict=True)
        return context.make_tuple(
            builder, if_true, [builder.select(condition, *pair) for pair in pairs]
        )

    result_type = if_true if isinstance(if_true, types.UniTuple) else _FLOAT_VECTOR
    return result_type(mask, if_true, if_false), generate_code


@_intrinsic
def is_any_set(_: Any, mask: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], ir.IntType(LANE_COUNT))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(mask), generate_code


@_intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """Return `array[row]` of a C-ordered float64 [rows, LANE_COUNT]. Bounds are not checked."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_get_row_pointer(context, builder, signature, values), align=8)

    return _FLOAT_VECTOR(array, types.intp), generate_code


@_intrinsic
def store(_: Any, array: Any, row: Any, vector: Any) -> Any:
    """Set `array[row] = vector`, with the same requirements as `load`."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _get_row_pointer(context, builder, signature, values), align=8)

    return types.void(array, types.intp, _FLOAT_VECTOR), generate_code


def _get_row_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    if signature.args[0] != types.float64[:, ::1]:
        raise TypeError(f"expected a C-ordered 2D float64 array, not {signature.args[0]}")
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.gep(builder.bitcast(array.data, _FLOAT_VECTOR_IR.as_pointer()), [values[1]])
