# yaml-language-server: $schema=../../../schemas/feedback.schema.json
# Made-up ids: put in your own, from `fbr spans`.
feedback:
  - job: a1b2c3d4-0000-0000-0000-000000000001
    span: agent
    sentiment: negative
    comment: The total leaves out shipping.
    categories: [Output]
    metadata: {ticket: QA-12}

  - trace: 4bf92f3577b34da6a3ce929d0e0e4736
    span: agent
    sentiment: positive
    categories: [Agent Plan Execution]
