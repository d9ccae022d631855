# yaml-language-server: $schema=../../schemas/fbr.schema.json
owner: support-qa
targets:
  prod:
    backend: phoenix
    project: support-agent
