name: Plan feedback

# No `paths` filter: as a required check, it would stay pending on every other pull request.
on:
  pull_request:
  merge_group:

permissions: {}

concurrency:
  group: fbr-plan-${{ github.event.pull_request.number || github.ref }}
  cancel-in-progress: true

jobs:
  plan:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write # to sign in by OIDC
      pull-requests: write # for the plan comment
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - if: vars.GOOGLE_WORKLOAD_IDENTITY_PROVIDER != '' && github.event.pull_request.head.repo.full_name == github.repository
        uses: google-github-actions/auth@7c6bc770dae815cd3e89ee6cdf493a5fab2cc093 # v3.0.0
        with:
          workload_identity_provider: ${{ vars.GOOGLE_WORKLOAD_IDENTITY_PROVIDER }}
          service_account: ${{ vars.GOOGLE_SERVICE_ACCOUNT }}
      - id: fbr
        uses: YOUR-ORG/feedback-reconciler@main # zizmor: ignore[unpinned-uses] pin it to a commit of your copy
        with:
          directory: .
          # In a merge queue, check that the queued files are valid together. That needs no sign-in.
          command: ${{ github.event_name == 'merge_group' && 'validate' || 'plan' }}
          comment: changes # none on pull requests that change no feedback
        env: # set those of your service; the others stay empty
          UIPATH_URL: ${{ vars.UIPATH_URL }}
          UIPATH_CLIENT_ID: ${{ vars.UIPATH_CLIENT_ID }} # with no secret, it signs in by OIDC
          UIPATH_CLIENT_SECRET: ${{ secrets.UIPATH_CLIENT_SECRET }}
          FBR_UIPATH_AUDIENCE: ${{ vars.FBR_UIPATH_AUDIENCE }}
          UIPATH_ACCESS_TOKEN: ${{ secrets.UIPATH_ACCESS_TOKEN }}
          MLFLOW_TRACKING_URI: ${{ vars.MLFLOW_TRACKING_URI }}
          MLFLOW_TRACKING_TOKEN: ${{ secrets.MLFLOW_TRACKING_TOKEN }}
          MLFLOW_TRACKING_USERNAME: ${{ vars.MLFLOW_TRACKING_USERNAME }}
          MLFLOW_TRACKING_PASSWORD: ${{ secrets.MLFLOW_TRACKING_PASSWORD }}
          PHOENIX_COLLECTOR_ENDPOINT: ${{ vars.PHOENIX_COLLECTOR_ENDPOINT }}
          PHOENIX_API_KEY: ${{ secrets.PHOENIX_API_KEY }}
