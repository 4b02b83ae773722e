"""Benchmarks of fastpool. `python -m bench --help` lists the subcommands."""

import os
import sys

# ONNX Runtime and OpenVINO send usage reports unless this is done before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
