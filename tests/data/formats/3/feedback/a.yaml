feedback:
  - trace: 4bf92f3577b34da6a3ce929d0e0e4736
    reviewer: qa-1
    name: quality
    value: 3
    trace_time: 2026-01-31T12:01:00Z
    trace_tags: {channel: web}
  - {trace: 4bf92f3577b34da6a3ce929d0e0e4736, reviewer: qa-2, name: quality, value: 1}
  - {trace: 4bf92f3577b34da6a3ce929d0e0e4736, reviewer: qa-1, name: quality, value: 2, final: true}
  - {trace: 4bf92f3577b34da6a3ce929d0e0e4736, reviewer: qa-3, draft: true, comment: "Ignores the allergy?"}
  - {session: shop/größe 1, reviewer: qa-1, sentiment: negative, categories: [Tone], comment: It loops.}
  - {session: shop/größe 1, reviewer: qa-1, name: quality, value: N/A}
