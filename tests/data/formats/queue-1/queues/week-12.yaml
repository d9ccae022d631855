# Written by `fbr queue create`. Progress is derived from the entries: see `fbr queue status`.
queue_format: 1
targets: [main, agent]
selection:
  since: 7d
  tags:
    region: '1'
  errored: true
  sample: 5
  seed: 0
population:
  size: 40
  after: '2026-02-03T12:01:00.000Z'
  before: '2026-02-03T12:40:00.001Z'
runs:
  - {target: main, trace: t5, time: '2026-02-03T12:35:00.000Z', reviewers: [qa-1, qa-2]}
  - {target: agent, trace: a0000000000000000000000000000004, time: '2026-02-03T12:24:00.000Z', reviewers: [qa-1], jobs: [b0000000-0000-0000-0000-000000000004]}
  - {target: main, session: s3, event: answer, time: '2026-02-03T12:13:00.000Z', reviewers: [qa-2], events: [question]}
  - {target: main, session: s2, time: '2026-02-03T12:12:00.000Z', reviewers: [qa-1]}
  - {target: main, trace: t1, time: '2026-02-03T12:01:00.000Z', reviewers: [qa-2]}
