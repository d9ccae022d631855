# For changes that a merge held back. Run it with no digest to see the full plan, then again with its digest.
name: Apply feedback by digest

on:
  workflow_dispatch:
    inputs:
      digest:
        description: The digest of the plan to apply. Leave it empty to see the plan.
        type: string
      max-deletes:
        description: Allow up to this many deletes in a target.
        type: string

permissions: {}

# An apply queues with the merges' applies, and is never cancelled once it runs. A plan does not queue.
concurrency:
  group: ${{ inputs.digest && 'fbr-apply' || github.run_id }}
  cancel-in-progress: false
  queue: max # or else a new run would evict the one that waits

jobs:
  manual:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write # to sign in by OIDC
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - if: vars.GOOGLE_WORKLOAD_IDENTITY_PROVIDER != ''
        uses: google-github-actions/auth@7c6bc770dae815cd3e89ee6cdf493a5fab2cc093 # v3.0.0
        with:
          workload_identity_provider: ${{ vars.GOOGLE_WORKLOAD_IDENTITY_PROVIDER }}
          service_account: ${{ vars.GOOGLE_SERVICE_ACCOUNT }}
      - id: fbr
        uses: YOUR-ORG/feedback-reconciler@main # zizmor: ignore[unpinned-uses] pin it to a commit of your copy
        with:
          directory: .
          command: ${{ inputs.digest && 'apply' || 'plan' }}
          digest: ${{ inputs.digest }}
          max-deletes: ${{ inputs.max-deletes }}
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
      # The artifact expires, and anyone who can read the repository can download it.
      - if: always() && steps.fbr.outputs.backups != ''
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: feedback-backups-${{ github.run_attempt }}
          path: ${{ steps.fbr.outputs.backups }}
          include-hidden-files: true
          if-no-files-found: ignore
