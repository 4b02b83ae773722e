"""Benchmarks of fastpool beside its peers and the memory floor.

python -m bench              time the workloads and the field's tasks, into build/bench/results.json
python -m bench.report       turn that file into the tables and the charts of docs/
python -m bench.models       whole networks in PyTorch, with and without fastpool
python -m bench.layers       the sizes at which a layer starts to gain
python -m bench.sweep        look for slow spots among random cases, or time given ones
python -m bench.cliffs       look for calls whose time or scratch outgrows their job
python -m bench.windows      the time for each element, as windows grow
python -m bench.new_shapes   a small call whose shape is new
python -m bench.methods      what each of the engine's methods gains
python -m bench.planner      how far the planner's choice is from the best method
python -m bench.scaling      growth of time and memory with the size of the input
"""

import os
import sys

# ONNX Runtime and OpenVINO send usage reports unless this is done before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
