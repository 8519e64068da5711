"""Models that end in a linear layer, which is refitted in closed form at every origin."""

from abc import abstractmethod

import numpy as np

from metalcast.arrays import Floats, Integers, NamedArrays
from metalcast.models.supervised import MAX_STANDARDISED_VALUE, Samples, SupervisedModel

# Per training row, on standardised features.
_RIDGE_PENALTY = 0.1


class LinearHeadModel(SupervisedModel):
    """A model whose head is a ridge regression on centred features, and so has no drift.

    The parameters include the Gram matrix, so that newer rows can be added without the older ones.
    """

    def fit_features(self, samples: Samples, rows: Integers, targets: Floats) -> NamedArrays:
        """Learn the parameters that `compute_features` needs from the training `rows`."""
        return {}

    @abstractmethod
    def compute_features(self, parameters: NamedArrays, samples: Samples, rows: Integers) -> Floats:
        """Return the head's inputs before standardisation, [rows, features]."""

    def fit(self, samples: Samples, rows: Integers, targets: Floats) -> NamedArrays:
        parameters = self.fit_features(samples, rows, targets)
        features = self.compute_features(parameters, samples, rows)
        parameters |= {"mean": features.mean(axis=0), "std": features.std(axis=0) + 1e-6}
        inputs = _standardise(parameters, features)
        gram = inputs.T @ inputs + _RIDGE_PENALTY * len(rows) * np.eye(inputs.shape[1])
        # The penalty keeps `gram` well conditioned, so float32 adds a relative error of about 1e-6.
        return parameters | {
            "gram": gram.astype(np.float32),
            "head": np.linalg.solve(gram, inputs.T @ targets).astype(np.float32),
        }

    def apply(self, parameters: NamedArrays, samples: Samples, rows: Integers) -> Floats:
        inputs = _standardise(parameters, self.compute_features(parameters, samples, rows))
        return np.asarray(inputs @ parameters["head"])

    def apply_updated(self, parameters: NamedArrays, samples: Samples, rows: Integers) -> Floats:
        """Forecast the last row after a recursive least squares update of the head with `rows`."""
        inputs = _standardise(parameters, self.compute_features(parameters, samples, rows))
        forecasts = inputs @ parameters["head"]
        residuals = samples.compute_targets(rows) - forecasts
        # A target that has not matured counts as a residual of zero.
        residuals[np.isnan(residuals)] = 0.0
        influence = inputs @ np.linalg.solve(parameters["gram"] + inputs.T @ inputs, inputs[-1])
        updated: Floats = forecasts[-1] + influence @ residuals
        return updated


def _standardise(parameters: NamedArrays, features: Floats) -> Floats:
    z_scores: Floats = (features - parameters["mean"]) / parameters["std"]
    return np.clip(z_scores, -MAX_STANDARDISED_VALUE, MAX_STANDARDISED_VALUE)
