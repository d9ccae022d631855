# yaml-language-server: $schema=../../schemas/fbr.schema.json
owner: support-qa
targets:
  prod:
    backend: uipath
    folder: Shared/Support
    # url: https://cloud.uipath.com/ORGANIZATION/TENANT   # stops the run if the credentials are for another
