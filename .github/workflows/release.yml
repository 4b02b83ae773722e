# Builds the sdist and the wheels, and tests each wheel on its own platform. It publishes nothing.
# This workflow has never been run on a hosted CI. Its make targets have been, on Debian.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v3
      - run: .ci/packages
      - run: make wheels test-wheels test-git test-newer-torch
        shell: bash -el {0}
      - uses: actions/upload-artifact@v6
        with:
          name: wheelhouse
          path: wheelhouse

  native:
    needs: build
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, python: "3.13" }
          - { os: ubuntu-24.04, python: "3.14t" }
          - { os: ubuntu-24.04-arm, python: "3.11" }
          - { os: windows-2022, python: "3.11" }
    steps:
      - uses: actions/checkout@v5
        with:
          sparse-checkout: |
            include
            requirements
            tests
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v7
        with:
          name: wheelhouse
          path: wheelhouse
      - run: python -m pip install -r requirements/test.txt
      - run: python -m pip install --no-index --only-binary fastpool --find-links wheelhouse fastpool
      - run: python -m tests.installed
      - run: python -m pytest -q tests -m "not build"

  macos:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install cibuildwheel
      - run: python -m cibuildwheel --platform macos
      - uses: actions/upload-artifact@v6
        with:
          name: macos
          path: wheelhouse
