owner: sample
targets:
  main:
    backend: local
    database: store.db
keep_tags: [channel]
renamed:
  criteria: {score: quality}
  reviewers: {qa1: qa-1}
rubric:
  categories:
    Diet violation:
    Tone: {hidden: true}
  criteria:
    quality: {values: [1, 2, 3], pass: [3], level: ordinal, not_applicable: [N/A], required: true}
    judge_quality: {min: 0, max: 1, pass_from: 0.5, hidden: true}
