# yaml-language-server: $schema=../../../schemas/feedback.schema.json
# Made-up ids: put in your own, from `fbr spans SESSION`.
feedback:
  - session: 8812734650917
    event: 7c9e6679-7425-40de-944b-e07fc1f90ae7
    sentiment: negative
    comment: The total leaves out shipping.
    categories: [inaccurate, incomplete]
    metadata: {ticket: QA-12, severity: 2}
