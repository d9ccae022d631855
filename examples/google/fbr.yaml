# yaml-language-server: $schema=../../schemas/fbr.schema.json
owner: support-qa
targets:
  prod:
    backend: google
    project: demo
    location: us-central1
    engine: 4242
