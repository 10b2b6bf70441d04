# What needs no cluster. tests/run adds the tests that do.
name: Check

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install 1.100 --profile minimal --component clippy,rustfmt
      - run: cargo +1.100 fmt --check
      - run: cargo +1.100 clippy --locked --all-targets -- -D warnings
      - run: cargo +1.100 test --locked
      - uses: EmbarkStudios/cargo-deny-action@v2

  portable:
    strategy:
      matrix:
        runner: [macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install 1.100 --profile minimal
      - run: cargo +1.100 run --locked -- checks
