"""
Check an int8 model's pooling
=============================

To port a quantized model, you need each layer's exact integers. This takes YOLO's block of three 5×5 maxima, and a
global mean after it, as LiteRT's reference kernels do. It then compares the result with the float model's.
"""

import matplotlib.pyplot as plt
import numpy as np

import fastpool
import fastpool.quantized

activations = np.random.default_rng(0).exponential(0.6, (1, 20, 20, 128)).astype(np.float32)

scale, zero_point = float(activations.max()) / 255, -128
stages = [(np.rint(activations / scale) + zero_point).astype(np.int8)]
float_stages = [activations]
for _ in range(3):
    stages.append(fastpool.quantized.max_pool2d(stages[-1], 5, stride=1, padding="same"))
    float_stages.append(fastpool.max_pool2d(float_stages[-1], 5, stride=1, padding="same", channels_last=True))

# %%
# Maxima keep their input's scale. The mean has a finer one of its own.

expected = fastpool.mean_pool(np.concatenate(float_stages, axis=-1), None, axes=(1, 2)).ravel()
mean_scale = float(expected.max()) / 255
means = fastpool.quantized.mean(
    np.concatenate(stages, axis=-1),
    (1, 2),
    input_scale=scale,
    input_zero_point=zero_point,
    output_scale=mean_scale,
    output_zero_point=zero_point,
)
errors = means.ravel().astype(int) - zero_point - expected / mean_scale

# %%
# The errors are those of rounding, about one step of the output's scale at most.

figure, axes = plt.subplot_mosaic("abcd;EEEE", figsize=(9, 4.8), layout="constrained")
for name, stage, title in zip("abcd", stages, ["One channel", "5×5 maximum", "twice", "three times"], strict=True):
    axes[name].imshow(stage[0, :, :, 0], vmin=-128, vmax=0)
    axes[name].set(title=title, xticks=[], yticks=[])
axes["E"].hist(errors, 40)
axes["E"].set(xlabel="int8 mean less float mean, in steps of the output's scale", ylabel="channels")
plt.show()
