import numpy as np
import pytest

from smcca.cholesky import cholesky, is_positive_definite
from smcca.dense import invert


@pytest.mark.parametrize(("kind", "error"), [(np.float64, 1e-12), (np.float32, 1e-4)])
@pytest.mark.parametrize("size", [0, 1, 70])
def test_factors_and_inverses_are_numpys(size, kind, error):
    rows = np.random.default_rng(size).standard_normal((500, 2 * size))
    matrix = (rows.T @ rows / 500).astype(kind)[::2, ::2]  # not contiguous
    given = matrix.copy()
    inverse, log_determinant = invert(matrix)
    assert inverse.dtype == kind
    np.testing.assert_allclose(np.tril(cholesky(matrix)), np.linalg.cholesky(given), atol=error)
    np.testing.assert_allclose(inverse, np.linalg.inv(given), atol=error)
    assert log_determinant == pytest.approx(np.linalg.slogdet(given)[1], abs=error)
    np.testing.assert_array_equal(matrix, given)


def test_other_matrices_are_refused():
    indefinite = np.array([[1.0, 2.0], [2.0, 1.0]])
    assert is_positive_definite(np.eye(2))
    assert not is_positive_definite(indefinite)
    for matrix in (indefinite, np.full((2, 2), np.nan)):
        with pytest.raises(np.linalg.LinAlgError):
            cholesky(matrix)
    with pytest.raises(ValueError, match="square"):
        cholesky(np.ones((2, 3)))
