# yaml-language-server: $schema=../../../schemas/feedback.schema.json
# A review of a shop's support agent. The shop, the traces and the verdicts are made up.
feedback:
  - trace: 4bf92f3577b34da6a3ce929d0e0e4736
    span: 00f067aa0ba902b7
    sentiment: negative
    comment: |
      The total leaves out shipping.
      The order tool returned it as a separate field.
    categories: [Output]
    metadata: {ticket: QA-12, severity: 2}

  - trace: 9d1c7e52a6f04b38b7e2c4a1d0f35e68
    sentiment: positive
    comment: Asked for the order number before it guessed.
