"""A network's architecture and optimiser, as types that can be imported without TensorFlow."""

from dataclasses import dataclass
from math import ceil
from typing import Literal

EncoderType = Literal["lstm", "cnn_lstm"]


@dataclass(frozen=True)
class Architecture:
    """An encoder that reads a sequence, then a dense head on its output and the side inputs."""

    encoder: EncoderType
    look_back: int
    output_count: int
    side_input_count: int = 0
    # The head is initialised to zero and has no bias, so that it forecasts no drift.
    is_driftless: bool = True


@dataclass(frozen=True)
class Optimiser:
    """Adam, on mean squared error."""

    batch_size: int
    learning_rate: float = 0.003
    beta_1: float = 0.9
    beta_2: float = 0.999

    def count_steps(self, epochs: int, row_count: int) -> int:
        return epochs * ceil(row_count / self.batch_size)
