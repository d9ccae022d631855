# yaml-language-server: $schema=../../../schemas/feedback.schema.json
# Two reviews of one span, told apart by their keys. All of it is made up.
defaults:
  categories: [Agent Plan Execution]
feedback:
  - trace: c27a90e4d8b1463f8a5e1b7c3d92f604
    span: 5b8efff798038103
    key: policy
    sentiment: negative
    comment: Promised a refund after 45 days. The limit is 30.
    metadata: {ticket: QA-15, severity: 1}

  - trace: c27a90e4d8b1463f8a5e1b7c3d92f604
    span: 5b8efff798038103
    key: tone
    sentiment: positive
    comment: Stayed calm with an angry customer.
    categories: [Output]
