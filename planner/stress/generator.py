"""A NumPy generator that makes its draws out of given standard normal numbers, so that they can be steered.

Each draw is the quantile of its distribution at one number. Whatever cannot be made so is drawn from the
seed as usual. Either way all draws are independent and have the distribution that was asked for.
"""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr, ndtr

WIDEST_CHOICE = 2**20
"""A whole number from a wider range is someone's seed, and no small step leads from one to the next."""
_LAST_SHARE = np.nextafter(1.0, 0.0)


class SteeredGenerator(np.random.Generator):
    """Steers a function that draws `count` starts. `numbers` (N, width) are for starts from `first` on.

    A draw is steered if it has a row for each start. Where there is only one start, all are.
    """

    def __init__(self, seed: int, numbers: NDArray, count: int, first: int = 0) -> None:
        super().__init__(np.random.PCG64(seed))
        self._numbers, self._count, self._rows = numbers, count, slice(first, first + len(numbers))
        self.wanted = 0
        """How many numbers a start has asked for, whether or not there were so many."""

    def normals(self, size: Any, *parameters: Any) -> NDArray:
        """Standard normal numbers, shaped as NumPy shapes a draw with this `size` and `parameters`."""
        shape = np.broadcast_shapes(*map(np.shape, parameters)) if size is None else np.broadcast_shapes(size)
        normals = super().standard_normal(shape)
        if self._count == 1 or shape[:1] == (self._count,):
            each = prod(shape) // self._count
            given = self._numbers[:, self.wanted : self.wanted + each]
            normals.reshape(self._count, each)[self._rows, : given.shape[1]] = given
            self.wanted += each
        return normals

    def shares(self, size: Any, *parameters: Any) -> NDArray:
        return np.minimum(ndtr(self.normals(size, *parameters)), _LAST_SHARE)

    def standard_normal(self, size: Any = None, dtype: Any = float, out: Any = None) -> Any:
        if out is not None:
            return super().standard_normal(size, dtype, out)
        return self.normals(size).astype(dtype)[()]

    def random(self, size: Any = None, dtype: Any = float, out: Any = None) -> Any:
        plain = out is not None or np.dtype(dtype) != float
        return super().random(size, dtype, out) if plain else self.shares(size)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return np.add(loc, np.multiply(scale, self.normals(size, loc, scale)))

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return np.exp(self.normal(mean, sigma, size))

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return np.add(low, np.subtract(high, low) * self.shares(size, low, high))

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return np.multiply(scale, -log_ndtr(-self.normals(size, scale)))

    def integers(
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = int, endpoint: bool = False
    ) -> Any:
        least, end = (0, low) if high is None else (low, high)
        choices = np.subtract(end, least, dtype=float, casting="unsafe") + endpoint
        if not (np.all(choices >= 1) and np.all(choices <= WIDEST_CHOICE)):
            return super().integers(low, high, size, dtype, endpoint)
        return np.add(least, (choices * self.shares(size, choices)).astype(int)).astype(dtype)


def _by_quantile(name: str, translate: Callable[..., tuple]) -> Callable:
    """A method with the arguments of `translate`, which returns the size and then SciPy's parameters."""

    def draw(self: SteeredGenerator, *arguments: Any, **named: Any) -> Any:
        from scipy import stats  # it takes a second

        size, *parameters = translate(*arguments, **named)
        family = getattr(stats, name)
        values = family.ppf(self.shares(size, *parameters), *map(np.asarray, parameters))
        return values.astype(int) if isinstance(family, stats.rv_discrete) else values

    return draw


_OTHERS: dict[str, tuple[str, Callable[..., tuple]]] = {
    "beta": ("beta", lambda a, b, size=None: (size, a, b)),
    "binomial": ("binom", lambda n, p, size=None: (size, n, p)),
    "chisquare": ("chi2", lambda df, size=None: (size, df)),
    "gamma": ("gamma", lambda shape, scale=1.0, size=None: (size, shape, 0, scale)),
    "geometric": ("geom", lambda p, size=None: (size, p)),
    "gumbel": ("gumbel_r", lambda loc=0.0, scale=1.0, size=None: (size, loc, scale)),
    "laplace": ("laplace", lambda loc=0.0, scale=1.0, size=None: (size, loc, scale)),
    "pareto": ("lomax", lambda a, size=None: (size, a)),
    "poisson": ("poisson", lambda lam=1.0, size=None: (size, lam)),
    "rayleigh": ("rayleigh", lambda scale=1.0, size=None: (size, 0, scale)),
    "standard_t": ("t", lambda df, size=None: (size, df)),
    "weibull": ("weibull_min", lambda a, size=None: (size, a)),
}
for _method, _family in _OTHERS.items():
    setattr(SteeredGenerator, _method, _by_quantile(*_family))
