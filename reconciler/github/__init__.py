"""The GitHub Action: the pull-request comment, the job summary and the outputs."""
