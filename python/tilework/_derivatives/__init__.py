"""One set of derivative rules, in tilework's own calls, for every framework. Since those calls have
rules too, derivatives of any order follow."""

from .._operations import OPERATIONS
from ._batching import with_mapped_axis
from ._determinants import Cofactors, Determinant, LogDeterminant
from ._factors import CholeskyFactor, LuFactors
from ._fused import Fused
from ._least_squares import KeptChange, LeastSquares, Pseudoinverse
from ._polar import Polar, SkewSylvester
from ._products import Product
from ._qr import Qr, TriangularFactor
from ._rule import Framework, Rule, sum_to
from ._solves import (
    DefiniteInverse,
    DefiniteSolve,
    DefiniteSolveWithFactor,
    GeneralInverse,
    GeneralSolve,
    GeneralSolveWithFactors,
    SolveFromCholesky,
    SolveFromLu,
    TriangularSolve,
)
from ._spectral import ConditionNumber, Eigenvalues, Eigh, Quotient, SingularValues, Svd

__all__ = ["RULES", "Framework", "Rule", "sum_to", "with_mapped_axis"]

# An operation whose results are all integers needs none.
RULES: dict[str, type[Rule]] = {
    "cholesky": CholeskyFactor,
    "cholesky_solve": DefiniteSolve,
    "cholesky_solve_factored": SolveFromCholesky,
    "cholesky_solve_reusing": DefiniteSolveWithFactor,
    "cholesky_inverse": DefiniteInverse,
    "lu": LuFactors,
    "lu_solve": GeneralSolve,
    "lu_solve_factored": SolveFromLu,
    "lu_solve_reusing": GeneralSolveWithFactors,
    "lu_inverse": GeneralInverse,
    "determinant": Determinant,
    "log_determinant": LogDeterminant,
    "cofactors": Cofactors,
    "solve_triangular": TriangularSolve,
    "eigh": Eigh,
    "eigvalsh": Eigenvalues,
    "svd": Svd,
    "svd_full": Svd,
    "svdvals": SingularValues,
    "cond": ConditionNumber,
    "quotient": Quotient,
    "polar": Polar,
    "skew_sylvester": SkewSylvester,
    "qr": Qr,
    "qr_full": Qr,
    "qr_r": TriangularFactor,
    "lstsq": LeastSquares,
    "pinv": Pseudoinverse,
    "kept_change": KeptChange,
    "matmul": Product,
    "fused": Fused,
}

OPERATIONS.update({name: rule.composite for name, rule in RULES.items() if rule.composite})
