- id: fbr-validate
  name: fbr validate
  description: Check fbr.yaml, the feedback files, the archives and the queues, offline.
  entry: fbr validate
  language: python
  language_version: python3.15 # the default is the Python that runs pre-commit
  files: (?i)\.ya?ml$
  pass_filenames: false
