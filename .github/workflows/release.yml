name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  packages:
    runs-on: ubuntu-latest
    permissions:
      contents: write # to draft the release
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - uses: actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0
        with:
          python-version-file: .python-version
      - run: make test test-slow
      - run: make packages TAG="$GITHUB_REF_NAME"
      - name: Draft a release with the packages
        run: gh release create "$GITHUB_REF_NAME" dist/*.whl dist/*.tar.gz --draft --verify-tag --notes-file dist/notes.md
        env:
          GH_TOKEN: ${{ github.token }}
