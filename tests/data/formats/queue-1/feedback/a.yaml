feedback:
  - {trace: t5, reviewer: qa-1, sentiment: positive}
  - {trace: t5, reviewer: qa-2, sentiment: positive}
  - {session: s3, event: question, reviewer: qa-2, sentiment: positive}
