"""The one place that picks a strategy: the order of a plan's axes, its vector size, its passes and its tiles.

Costs are in cycles of a core that loads two vectors a cycle. They and the thresholds were measured with
``python -m bench.sweep`` on Zen 3, Zen 4, Ice Lake and Skylake. None of them may depend on the thread count,
because the order of a float sum follows from them.
"""
