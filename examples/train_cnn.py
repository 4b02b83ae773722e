"""Train a Conv -> MaxPool -> ReLU -> Linear network in NumPy to tell which way a bar in a noisy image points.

The pooling's results and all gradients live in buffers that are allocated once and never cleared: fastpool writes
every element of ``out=``, so nothing of one step leaks into the next.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import fastpool

BATCH, SIDE, FILTERS, KERNEL, POOL = 32, 14, 8, 3, 4
DIRECTIONS = np.array([(0, 1), (1, 0), (1, 1), (1, -1)])
LEARNING_RATE = 0.2


def batches(rng: np.random.Generator, steps: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield images that each hold one bar of seven pixels, and the bars' directions."""
    for _ in range(steps):
        labels = rng.integers(len(DIRECTIONS), size=BATCH)
        centres = rng.integers(3, SIDE - 3, (BATCH, 2))
        images = 0.3 * rng.standard_normal((BATCH, SIDE, SIDE), np.float32)
        for offset in range(-3, 4):
            rows, columns = (centres + offset * DIRECTIONS[labels]).T
            images[np.arange(BATCH), rows, columns] += 1
        yield images, labels


class Network:
    """The weights, and the buffers that one training step needs. Activations are channels-last."""

    def __init__(self, rng: np.random.Generator) -> None:
        side = SIDE - KERNEL + 1
        convolved, pooled = (BATCH, side, side, FILTERS), (BATCH, side // POOL, side // POOL, FILTERS)
        features = (side // POOL) ** 2 * FILTERS

        self.filters = rng.standard_normal((KERNEL * KERNEL, FILTERS), np.float32) / KERNEL
        self.weights = rng.standard_normal((features, len(DIRECTIONS)), np.float32) / features**0.5
        self.pooled, self.indices = np.empty(pooled, np.float32), np.empty(pooled, np.int32)
        self.grad_filters, self.grad_weights = np.empty_like(self.filters), np.empty_like(self.weights)
        self.grad_pooled, self.grad_convolved = np.empty(pooled, np.float32), np.empty(convolved, np.float32)

    def step(self, images: np.ndarray, labels: np.ndarray) -> float:
        """Take one step of gradient descent, and return the cross-entropy before it."""
        patches = sliding_window_view(images, (KERNEL, KERNEL), axis=(1, 2)).reshape(-1, KERNEL * KERNEL)
        convolved = (patches @ self.filters).reshape(self.grad_convolved.shape)
        out = self.pooled, self.indices
        fastpool.max_pool2d(convolved, POOL, return_indices=True, index_dtype=np.int32, channels_last=True, out=out)
        features = np.maximum(self.pooled, 0).reshape(BATCH, -1)
        logits = features @ self.weights
        logits -= logits.max(axis=1, keepdims=True)
        log_probabilities = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))

        grad_logits = np.exp(log_probabilities)
        grad_logits[np.arange(BATCH), labels] -= 1
        grad_logits /= BATCH
        np.matmul(features.T, grad_logits, out=self.grad_weights)
        np.matmul(grad_logits, self.weights.T, out=self.grad_pooled.reshape(BATCH, -1))
        self.grad_pooled *= self.pooled > 0
        fastpool.max_pool2d_backward(
            self.grad_pooled, convolved.shape, POOL, indices=self.indices, channels_last=True, out=self.grad_convolved
        )
        np.matmul(patches.T, self.grad_convolved.reshape(-1, FILTERS), out=self.grad_filters)

        self.filters -= LEARNING_RATE * self.grad_filters
        self.weights -= LEARNING_RATE * self.grad_weights
        return float(-log_probabilities[np.arange(BATCH), labels].mean())


def main() -> None:
    rng = np.random.default_rng(0)
    network = Network(rng)
    for epoch in range(1, 9):
        loss = np.mean([network.step(*batch) for batch in batches(rng, 50)])
        print(f"epoch {epoch}  loss {loss:.4f}")


if __name__ == "__main__":
    main()
