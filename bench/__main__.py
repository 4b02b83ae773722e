"""Benchmarks of fastpool beside its peers and the memory floor."""

from __future__ import annotations

import argparse
from importlib import import_module

# Each is the module of that name, with the functions `add_arguments(parser)` and `main(options)`.
SUBCOMMANDS = {
    "run": "time the workloads and the field's tasks, into build/bench/results.json",
    "report": "turn that file into the tables and the charts of docs/",
    "models": "whole networks in PyTorch, with and without fastpool",
    "layers": "the sizes at which a layer starts to gain",
    "sweep": "look for slow spots among random cases, or time given ones",
    "cliffs": "look for calls whose time or scratch outgrows their job",
    "windows": "the time for each element, as windows grow",
    "new-shapes": "a small call whose shape is new",
    "methods": "what each of the engine's methods gains",
    "planner": "how far the planner's choice is from the best method",
    "workers": "the speed-up on more cores than this machine has, simulated",
    "scaling": "growth of time and memory with the size of the input",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    choices = parser.add_subparsers(dest="subcommand", required=True, metavar="SUBCOMMAND")
    for name, summary in SUBCOMMANDS.items():
        choices.add_parser(name, help=summary, add_help=False)
    chosen, arguments = parser.parse_known_args()

    # Only the chosen module is imported, since some need PyTorch or Matplotlib.
    module = import_module(f"bench.{chosen.subcommand.replace('-', '_')}")
    own_parser = argparse.ArgumentParser(prog=f"{parser.prog} {chosen.subcommand}", description=module.__doc__)
    module.add_arguments(own_parser)
    module.main(own_parser.parse_args(arguments))


if __name__ == "__main__":
    main()
