"""Train one model. Nothing here ever sees test labels."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from benchmark.model import Model
from benchmark.protocols import Recipe
from benchmark.sequences import Sequences, Steps
from datasets_builders.errors import require
from leaderboard.records import Epoch

# Both are counted in epochs and in updates, and the longer holds: a small set needs many epochs to get anywhere.
PATIENCE_EPOCHS, PATIENCE_UPDATES = 3, 200
MOST_EPOCHS, MOST_UPDATES = 30, 2000
FITTED_ACCURACY = 99.9
_EVALUATION_VALUES = 2**23

Pool = Callable[[np.ndarray], Tensor]


@dataclass
class Stopping:
    """Accuracy picks the epoch. Loss would pick an untrained model whenever the held-out subject is an odd one."""

    best: tuple[float, float] = (-1.0, 0.0)
    accuracy_to_beat: float = -1.0
    loss_to_beat: float = math.inf
    last_gain: int = 0

    def is_best(self, epoch: int, accuracy: float, loss: float) -> bool:
        if accuracy >= self.accuracy_to_beat:
            self.accuracy_to_beat, self.last_gain = accuracy + 1, epoch
        if loss < self.loss_to_beat:
            self.loss_to_beat, self.last_gain = 0.97 * loss, epoch
        is_better = (accuracy, -loss) > self.best
        self.best = max(self.best, (accuracy, -loss))
        return is_better


class Trainer:
    def __init__(self, model: Model, steps: Steps, recipe: Recipe, precision: str) -> None:
        self.model, self.steps, self.recipe, self.precision = model.to(steps.device), steps, recipe, precision
        self.optimiser = torch.optim.Adam(model.parameters(), lr=recipe.lr, fused=True)
        self.curve: list[Epoch] = []
        self.chosen_epoch = 0

    def fit(self, train: Sequences, validation: Sequences | None, seed: int) -> Iterator[float]:
        """Yields the share of the most that it might have to do, and leaves the model at its chosen epoch."""
        updates = math.ceil(len(train) / self.recipe.batch_size)
        epochs = self.recipe.epochs or max(MOST_EPOCHS, math.ceil(MOST_UPDATES / updates))
        patience = max(PATIENCE_EPOCHS, math.ceil(PATIENCE_UPDATES / updates))
        order = np.random.default_rng(seed)  # Its own stream, so that every method gets the same batches.
        pool_train = self.pooling(train)
        pool_validation = self.pooling(validation) if validation else None
        stopping, best_state = Stopping(), None
        for number in range(1, epochs + 1):
            # The end is a guess while validation decides it: patience past the best epoch so far.
            end = min(epochs, stopping.last_gain + 2 * patience) if validation else epochs
            epoch = yield from self._epoch(number, end, train, pool_train, order.permutation(len(train)))
            self.curve.append(epoch)
            if validation:
                epoch.validation_loss, epoch.validation_accuracy = self._evaluate(validation, pool_validation)
                require(math.isfinite(epoch.validation_loss), _diverged(number))
                if stopping.is_best(number, epoch.validation_accuracy, epoch.validation_loss):
                    self.chosen_epoch = number
                    best_state = {name: value.clone() for name, value in self.model.state_dict().items()}
                if number - stopping.last_gain >= patience:
                    break
            else:
                self.chosen_epoch = number
                if self.recipe.until_fitted and epoch.train_accuracy >= FITTED_ACCURACY:
                    break
        if best_state:
            self.model.load_state_dict(best_state)

    def _epoch(
        self, number: int, end: int, train: Sequences, pool: Pool, order: np.ndarray
    ) -> Generator[float, None, Epoch]:
        self.model.train()
        totals = torch.zeros(2, device=self.steps.device, dtype=torch.float64)
        for start in range(0, len(order), self.recipe.batch_size):
            examples = order[start : start + self.recipe.batch_size]
            totals += self.update(pool, examples, train.labels[examples].to(self.steps.device))
            yield (number - 1 + start / len(order)) / end
        loss, accuracy = (totals / len(order)).tolist()
        require(math.isfinite(loss), _diverged(number))
        return Epoch(number, round(loss, 5), round(100 * accuracy, 3))

    def update(self, pool: Pool, examples: np.ndarray, labels: Tensor) -> Tensor:
        """One step of the optimiser. Returns the batch's summed loss and number of right answers."""
        with self._arithmetic():
            logits = self.model.classifier(pool(examples).float()).float()
        loss = cross_entropy(logits, labels, label_smoothing=self.recipe.label_smoothing)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return torch.stack([loss.detach() * len(labels), (logits.argmax(1) == labels).sum()])

    def pooling(self, sequences: Sequences) -> Pool:
        """From example numbers to pooled vectors. A pooler that cannot change is run only once."""

        def pool(examples: np.ndarray) -> Tensor:
            return self.model.pool(self.steps, *sequences.padded(examples))

        if 4 * len(sequences) * self.model.pooler.out_dim > 2**30 or not self._is_fixed(pool, len(sequences)):
            return pool
        vectors = self._in_evaluation(sequences, pool)
        return lambda examples: vectors[examples]

    def _is_fixed(self, pool: Pool, count: int) -> bool:
        if self.model.front_end or self.model.pooler.state_dict():
            return False
        examples = np.arange(min(count, 8))
        return torch.equal(*(pool(examples) for mode in (True, False) if self.model.train(mode)))

    def logits(self, sequences: Sequences, pool: Pool | None = None) -> Tensor:
        pooled = pool or self.pooling(sequences)
        return self._in_evaluation(sequences, lambda examples: self.model.classifier(pooled(examples).float()))

    def _evaluate(self, sequences: Sequences, pool: Pool | None) -> tuple[float, float]:
        logits = self.logits(sequences, pool).cpu()
        loss = cross_entropy(logits, sequences.labels, label_smoothing=self.recipe.label_smoothing)
        return round(loss.item(), 5), round(100 * (logits.argmax(1) == sequences.labels).double().mean().item(), 3)

    @torch.no_grad()
    def _in_evaluation(self, sequences: Sequences, function: Pool) -> Tensor:
        self.model.eval()
        most_steps = min(4096, _EVALUATION_VALUES // math.prod(self.steps.shape)) // (16 if self.model.front_end else 1)
        batches = list(sequences.in_batches(most_steps))
        with self._arithmetic():
            outputs = torch.cat([function(examples).float() for examples in batches])
        return outputs[np.argsort(np.concatenate(batches))]

    def _arithmetic(self) -> AbstractContextManager[object]:
        return torch.autocast(self.steps.device.type, torch.bfloat16, enabled=self.precision == "bfloat16")


def _diverged(epoch: int) -> str:
    return f"The loss was not finite in epoch {epoch}. Try a lower rate, as in --protocol standard:lr=1e-4."
