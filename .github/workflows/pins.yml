name: Pins

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions: {}

jobs:
  update:
    runs-on: ubuntu-latest
    permissions:
      actions: write # to start the checks
      contents: write # to push the branch
      pull-requests: write
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - uses: actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0
        with:
          python-version-file: .python-version
      - run: python -m pip install uv && make pins
      - name: Open a pull request
        run: |
          git diff --quiet && exit
          git switch --create pins
          git -c user.name=github-actions -c user.email=github-actions@users.noreply.github.com \
            commit --all --message "Pin the newest versions"
          gh auth setup-git
          git push --force origin pins
          [ -n "$(gh pr list --head pins)" ] || gh pr create --head pins --fill
          gh workflow run checks.yml --ref pins
        env:
          GH_TOKEN: ${{ github.token }}
