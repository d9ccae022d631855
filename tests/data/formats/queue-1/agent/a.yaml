feedback:
  - {job: b0000000-0000-0000-0000-000000000004, reviewer: qa-1, sentiment: negative}
