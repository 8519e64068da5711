"""Models whose features are the output of a recurrent encoder."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from metalcast.arrays import Floats, Integers, NamedArrays
from metalcast.models.history import History
from metalcast.models.linear_head import LinearHeadModel
from metalcast.models.neural.architecture import Architecture, EncoderType, Optimiser
from metalcast.models.neural.inference import FrozenEncoder
from metalcast.models.neural.training_process import train_encoder
from metalcast.models.protocol import Fit
from metalcast.models.supervised import Samples


class RecurrentModel(LinearHeadModel):
    """An encoder trained in Keras, whose dense head is then replaced by the ridge regression."""

    encoder: ClassVar[EncoderType]
    _frozen_encoder: FrozenEncoder | None = None

    def fit_input_scaling(self, samples: Samples, rows: Integers) -> NamedArrays:
        """Learn the parameters that `build_inputs` needs from the training `rows`."""
        return {}

    def build_inputs(
        self, parameters: NamedArrays, samples: Samples, rows: Integers
    ) -> tuple[Floats, Floats]:
        """Return the sequences, [rows, look-back], and the head's side inputs, [rows, inputs]."""
        return samples.standardise_recent_returns(rows), np.empty((len(rows), 0))

    def fit_features(self, samples: Samples, rows: Integers, targets: Floats) -> NamedArrays:
        scaling, training = self.fit_input_scaling(samples, rows), self.settings.training
        sequences, side_inputs = self.build_inputs(scaling, samples, rows)
        optimiser = Optimiser(training.batch_size)
        architecture = Architecture(
            self.encoder, sequences.shape[1], targets.shape[1], side_inputs.shape[1]
        )
        step_count = optimiser.count_steps(training.epochs, len(rows))
        return scaling | train_encoder(
            architecture, optimiser, sequences, side_inputs, targets, step_count, training.seed
        )

    def compute_features(self, parameters: NamedArrays, samples: Samples, rows: Integers) -> Floats:
        sequences, side_inputs = self.build_inputs(parameters, samples, rows)
        stored = parameters.get("encoded_unseen_rows", np.empty((0, 0)))
        if not len(stored) or rows[0] != parameters["training_row_count"]:
            return np.hstack([self._encode(parameters, sequences), side_inputs])
        encoded = np.vstack([stored, self._encode(parameters, sequences[len(stored) :])])
        return np.hstack([encoded, side_inputs])

    def train(self, history: History) -> Fit:
        """Train, and store the encoding of the rows not trained on, which every `predict` reads."""
        fit = super().train(history)
        unseen_rows = np.arange(int(fit.parameters["training_row_count"]), len(history))
        sequences, _ = self.build_inputs(fit.parameters, Samples(history), unseen_rows)
        encoded = self._encode(fit.parameters, sequences).astype(np.float32)
        return replace(fit, parameters=fit.parameters | {"encoded_unseen_rows": encoded})

    def _encode(self, parameters: NamedArrays, sequences: Floats) -> Floats:
        encoder = self._frozen_encoder
        if encoder is None or not encoder.has_parameters(parameters):
            encoder = self._frozen_encoder = FrozenEncoder(parameters)
        return encoder.encode(sequences)
