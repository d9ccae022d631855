#!/bin/sh
# A review of version 1.2 of a made-up agent. It writes into the working directory, so run it in a copy of this one.
set -eu

step() {
  printf '\n# %s\n' "$1"
  shift
  printf '$ fbr %s\n' "$*"
  fbr "$@"
}

step "Version 1.2 is live. Which runs need review?" traces --unreviewed --limit 2
step "Split a random sample between two reviewers, with some overlap." \
  queue create week-12 --agent-version 1.2 --sample 60 --assign qa-1 --assign qa-2 --overlap 0.3
step "They could use fbr review. These two have filled in spreadsheets." add --from labels/qa-1.csv --reviewer qa-1
step "Read the second spreadsheet." add --from labels/qa-2.csv --reviewer qa-2
step "Is the queue finished?" queue status week-12
step "Where do they disagree?" agreement --queue week-12
step "Settle it with a final verdict. fbr review --disputed does the same on screen." \
  add --trace-id 26ce9f2556b6adee9654df76c27b5b4c --final --negative --category Tone --reviewer qa-1
step "A pull request would show the plan. This is its summary." plan | sed -n '1,3p;$p'
step "The merge applies it." apply | sed -n '1,3p;$p'
step "Now the back end matches the files." plan --exit-code
step "Is 1.2 worse than 1.1?" stats --by agent_version --baseline 1.1 --after 2026-03-09
step "What fails most in 1.2?" stats --by category --agent-version 1.2
step "Keep the failures as an evaluation set." export --negative --agent-version 1.2 -o regressions.jsonl

if [ -t 0 ] && [ -t 1 ]; then
  printf '\nPress Enter to review three runs yourself. On that screen, ? lists the keys and q quits. '
  read -r _
  step "Review them." review --unreviewed --limit 3 --reviewer you
fi
