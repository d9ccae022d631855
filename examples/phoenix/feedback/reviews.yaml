# yaml-language-server: $schema=../../../schemas/feedback.schema.json
# A made-up id: put in your own, from Phoenix's list of traces.
feedback:
  - trace: 4bf92f3577b34da6a3ce929d0e0e4736
    sentiment: negative
    comment: The total leaves out shipping.
    categories: [Output]
    metadata: {ticket: QA-12, severity: 2}
  - trace: 4bf92f3577b34da6a3ce929d0e0e4736
    name: correctness
    value: 2
    reviewer: qa-1
  - trace: 4bf92f3577b34da6a3ce929d0e0e4736
    expected: It is 45 euros with shipping.
