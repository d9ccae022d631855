# yaml-language-server: $schema=../../schemas/fbr.schema.json
# A review of a shop's assistant. The shop, the traces and all verdicts, the judge's too, are made up.
owner: shop-qa
targets:
  demo:
    backend: local
    traces: traces.jsonl
rubric:
  categories:
    Wrong fact: Says what the tools do not support.
    Diet violation: Breaks a diet that the customer stated.
    Broke policy: Promises what the shop does not allow.
    Tone: Is rude or cold.
  criteria:
    correctness: {values: [1, 2, 3, 4, 5], pass: [4, 5], description: "Is the answer right?"}
    judge: {values: [true, false], pass: [true], hidden: true}
  negative_needs: [categories]
