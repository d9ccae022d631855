name: fbr
description: Plan the feedback on LLM traces in a pull request, and apply it on merge.
branding:
  icon: thumbs-up
  color: blue

inputs:
  command:
    description: validate, plan, apply or drift.
    default: plan
  directory:
    description: The directory with fbr.yaml, relative to the workspace.
    default: .
  target:
    description: Only these targets, separated by commas or lines. All of them by default.
    default: ""
  confirm:
    description: >-
      Which destructive changes `apply` makes. never: none. reviewed: those that a merged pull request's
      plan comment showed. always: all.
    default: never
  digest:
    description: Apply only if the plan has this digest, and then apply all of it.
    default: ""
  max-deletes:
    description: Allow up to this many deletes in a target, and no more.
    default: ""
  comment:
    description: >-
      Whether to keep the plan and the outcome in a comment on the pull request: true, false, or changes,
      which starts no comment for an empty plan.
    default: "true"
  context:
    description: Whether to show the prompt and output under review. They may contain customers' data.
    default: "false"
  stats:
    description: >-
      Add statistics to the job summary, by each of these, separated by commas or lines: category, name,
      reviewer, agent_version, week or tag:KEY.
    default: ""
  queues:
    description: >-
      Add the progress of these queues to the job summary, separated by commas or lines. * is every queue.
    default: ""
  github-token:
    description: Reads pull requests and the branch's tip, and writes the comment.
    default: ${{ github.token }}

outputs:
  create:
    description: Records to create.
    value: ${{ steps.fbr.outputs.create }}
  update:
    description: Records to update.
    value: ${{ steps.fbr.outputs.update }}
  replace:
    description: Records to replace.
    value: ${{ steps.fbr.outputs.replace }}
  delete:
    description: Records to delete.
    value: ${{ steps.fbr.outputs.delete }}
  unchanged:
    description: Records that agree with their entries.
    value: ${{ steps.fbr.outputs.unchanged }}
  blocked:
    description: Entries that cannot be applied.
    value: ${{ steps.fbr.outputs.blocked }}
  expired:
    description: Entries that are not new, and have neither a record nor a trace.
    value: ${{ steps.fbr.outputs.expired }}
  drafts:
    description: Drafts, which get no record.
    value: ${{ steps.fbr.outputs.drafts }}
  changes:
    description: Whether the plan changes anything, as true or false.
    value: ${{ steps.fbr.outputs.changes }}
  digest:
    description: The plan's digest.
    value: ${{ steps.fbr.outputs.digest }}
  plan:
    description: The path of the JSON plan.
    value: ${{ steps.fbr.outputs.plan }}
  backups:
    description: The path of the directory that holds the backups, if any were needed.
    value: ${{ steps.fbr.outputs.backups }}
  applied:
    description: After apply, false if the branch had newer project files, or else true.
    value: ${{ steps.fbr.outputs.applied }}
  done:
    description: After apply, the changes that were made.
    value: ${{ steps.fbr.outputs.done }}
  held:
    description: After apply, the changes that were held back.
    value: ${{ steps.fbr.outputs.held }}
  failed:
    description: After apply, the changes that failed.
    value: ${{ steps.fbr.outputs.failed }}
  unknown:
    description: After apply, the changes whose outcome is unknown.
    value: ${{ steps.fbr.outputs.unknown }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0
      with:
        python-version: "3.15"
        update-environment: false # the job's later steps keep their own Python
    - id: fbr
      shell: bash
      env:
        SETUP_PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_DIRECTORY: ${{ inputs.directory }}
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_CONFIRM: ${{ inputs.confirm }}
        INPUT_DIGEST: ${{ inputs.digest }}
        INPUT_MAX_DELETES: ${{ inputs.max-deletes }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_CONTEXT: ${{ inputs.context }}
        INPUT_STATS: ${{ inputs.stats }}
        INPUT_QUEUES: ${{ inputs.queues }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
      # -I keeps the workspace's files and the job's Python packages out of the import path.
      run: |
        # Outside GitHub's hosted images, Python finds libpython only through this variable.
        export LD_LIBRARY_PATH="${SETUP_PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        python="$RUNNER_TEMP/fbr-venv/bin/python" pins="$GITHUB_ACTION_PATH/requirements"
        add() { "$python" -I -m pip install -q --disable-pip-version-check --no-deps --no-compile "$@"; }
        if [ ! -x "$RUNNER_TEMP/fbr-venv/bin/fbr" ]; then
          "$SETUP_PYTHON" -I -m venv "$RUNNER_TEMP/fbr-venv"
          add -r "$pins/runtime.txt" -r "$pins/build.txt"
          add --no-build-isolation "$GITHUB_ACTION_PATH"
        fi
        for extra in $("$python" -I -m reconciler action --extras); do add -r "$pins/$extra.txt"; done
        exec "$python" -I -m reconciler action
