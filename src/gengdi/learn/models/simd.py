"""Pieces for writing vector instructions in LLVM's own language, where numba would not use them."""

from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

# It is typed as Any, as its functions take a first argument that callers do not pass.
instruction: Any = intrinsic


def address(context: Any, builder: Any, vector: Any, kind: Any, array: Any, index: Any) -> Any:
    """The address of the vector at a flat position in an array of numba's type `kind`."""
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def repeated(builder: Any, vector: Any, value: Any) -> Any:
    first = builder.insert_element(vector(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))
