"""The state of an unfinished training run."""

from dataclasses import dataclass
from pathlib import Path
from pickle import UnpicklingError
from tempfile import TemporaryFile
from typing import Any

import torch
from torch import Tensor

from conversion.errors import InputError
from models.sct.training.learners import Learner


@dataclass
class Checkpoint:
    """A run's state in one file. `run` describes the run: no other may resume from it."""

    path: Path
    run: str

    def __post_init__(self) -> None:
        """Fails now, and not after the pairs are aligned."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=self.path.parent).close()
        except OSError as error:
            raise InputError(
                f"{self.path.parent} cannot be written to: {error.strerror}. Choose another folder."
            ) from error
        if self.path.exists() and self._load()["run"] != self.run:
            raise InputError(
                f"{self.path.parent} holds an unfinished run with other patients or options. "
                "Repeat the command that began it, or choose another folder."
            )

    def save(self, learner: Learner, step: int, guide: dict[str, Tensor], cpu_s: float) -> None:
        state = {
            "run": self.run,
            "modules": learner.modules.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in learner.optimisers],
            "position": (step, guide, cpu_s),
        }
        torch.save(state, partial := self.path.with_suffix(".partial"))
        partial.replace(self.path)

    def restore(self, learner: Learner) -> tuple[int, dict[str, Tensor], float]:
        """The next step, the weights that last guided a realignment, and the CPU time spent."""
        if not self.path.exists():
            return 0, {}, 0.0
        state = self._load()
        learner.modules.load_state_dict(state["modules"])
        for optimiser, saved in zip(learner.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        step, guide, cpu_s = state["position"]
        return step, guide, cpu_s

    def _load(self) -> dict[str, Any]:
        try:
            return dict(torch.load(self.path, "cpu", weights_only=True))
        except (EOFError, OSError, RuntimeError, UnpicklingError) as error:
            raise InputError(f"{self.path} is damaged. Delete it to train from the start.") from error
