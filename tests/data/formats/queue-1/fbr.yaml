owner: qa
targets:
  main: {backend: local}
  agent: {backend: uipath, folder: Shared, path: agent}
