name: Wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # One abi3 wheel for each system serves Python 3.10 and later. Nothing is published.
  wheel:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    defaults:
      run:
        shell: bash
    steps:
      # The licence files are links.
      - run: git config --global core.symlinks true
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --manifest-path python/Cargo.toml --out dist
          manylinux: auto
          rust-toolchain: 1.95.0
      - run: python -m pip install dist/*.whl ml_dtypes pytest
      - run: pytest -rs python/tests
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: dist/*.whl

  # As the step `versions` of .ci/wheel.
  versions:
    needs: wheel
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.10", packages: "numpy==2.0.0 dask[array]==2025.5.0 torch==2.4.1" }
          - { python: "3.11", packages: "numpy==2.0.0 zarr==3.0.8" }
          - { python: "3.x", packages: "numpy dask[array] zarr xarray" }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          name: wheel-ubuntu-latest
          path: dist
      - run: python -m pip install dist/*.whl ml_dtypes pytest ${{ matrix.packages }}
      - run: pytest -rs python/tests
