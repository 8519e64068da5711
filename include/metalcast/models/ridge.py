"""Ridge regression on the recent daily log returns."""

from metalcast.arrays import Floats, Integers, NamedArrays
from metalcast.models.linear_head import LinearHeadModel
from metalcast.models.supervised import Samples


class Ridge(LinearHeadModel):
    """The late move, plus a ridge regression on the recent daily moves."""

    def compute_features(self, parameters: NamedArrays, samples: Samples, rows: Integers) -> Floats:
        return samples.standardise_recent_returns(rows)
