# The Python pins must agree across several files, so workflows/pins.yml updates those.
version: 2
updates:
  - package-ecosystem: github-actions
    directories: [/, /examples/github]
    schedule: {interval: weekly}
    cooldown: {default-days: 7}
    groups:
      actions: {patterns: ["*"]}
  - package-ecosystem: npm
    directory: /tests/contract
    schedule: {interval: weekly}
    cooldown: {default-days: 7}
