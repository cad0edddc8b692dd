# shellcheck shell=bash
# Sourced at the top of the checkout. It installs the agents, and copies what a sealed command needs to
# $stage, since the ordinary user that runs it may be unable to read the checkout.

export AGENTS_DIR=${AGENTS_DIR:-/var/tmp/supervise-agents-$EUID}
tests/agents/install
stage=$(mktemp -d /var/tmp/supervise-stage.XXXXXX)
trap 'rm -rf "$stage"' EXIT
cp -r tests/agents "$stage/"

# Runs a cargo command, and stages what it built as `supervise`, `supervise-gate` and `tests`.
stage_built() {
  "$@" --message-format json-render-diagnostics | sed -n 's/.*"executable":"\([^"]*\)".*/\1/p' |
    while read -r built; do
      if [[ $built == */deps/* ]]; then cp "$built" "$stage/tests"; else cp "$built" "$stage/"; fi
    done
}

run_sealed() {
  chmod -R a+rX "$stage"
  tests/agents/sealed SUPERVISE_TEST_STAGE="$stage" KILLS="${KILLS:-3}" "$@"
}
