# yaml-language-server: $schema=../../schemas/fbr.schema.json
owner: support-qa
targets:
  demo:
    backend: local
