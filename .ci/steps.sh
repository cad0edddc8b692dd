# shellcheck shell=bash
# The steps that .ci/run and .ci/full share. Source it at the top of the checkout.

python_tools=target/python-tools
js_tools=target/js-tools
conda_tools=$PWD/target/conda-tools

# Runs a command, and prints how long it took, so that a slow step is easy to find.
timed() {
  local started=$SECONDS
  echo "== $*" >&2
  "$@"
  echo "== $((SECONDS - started)) s: $*" >&2
}

install_system_packages() {
  local need missing=() as_root=()
  for need in tmux:tmux pgrep:procps jq:jq zsh:zsh ip:iproute2 rg:ripgrep npm:npm shellcheck:shellcheck faketime:faketime git-lfs:git-lfs /usr/bin/python3:python3; do
    command -v "${need%:*}" >/dev/null || missing+=("${need#*:}")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}"
}

install_linters() {
  if [[ ! -x $python_tools/bin/mypy ]]; then
    python3 -m venv "$python_tools"
    "$python_tools/bin/pip" install --quiet mypy==2.5.0 ruff==0.17.8
  fi
  if [[ ! -x $js_tools/node_modules/.bin/tsc ]]; then
    npm install --prefix "$js_tools" --no-audit --no-fund eslint@10.17.0 @eslint/js@10.0.1 typescript@7.1.2 @types/node@20
  fi
  cp .ci/eslint.config.mjs "$js_tools"
  if [[ ! -x $conda_tools/bin/actionlint ]]; then
    micromamba create --quiet --yes --prefix "$conda_tools" --override-channels --channel conda-forge \
      actionlint=1.7.12 cargo-deny=0.19.0
  fi
}

lint_other_languages() {
  "$python_tools/bin/ruff" check --no-cache .
  "$python_tools/bin/ruff" format --no-cache --check .
  "$python_tools/bin/mypy" --strict --cache-dir target/mypy benches docs/images packaging tests/agents/model
  "$js_tools/node_modules/.bin/eslint" --config "$js_tools/eslint.config.mjs" src packaging tests/agents
  "$js_tools/node_modules/.bin/tsc" --noEmit --strict --checkJs --target es2022 --module esnext --moduleResolution bundler \
    --typeRoots "$js_tools/node_modules/@types" --types node src/agents/{claude/module,opencode/plugin}.js \
    packaging/launcher.mjs tests/agents/sdk_client.mjs
  shellcheck -x .ci/{bundle,full,quick,run,steps.sh} benches/run packaging/{build,tools.sh} tests/install tests/fixtures/releases/make \
    tests/cluster/{machine,run,sealed,stage.sh} \
    tests/agents/{install,install-editors,install-hooked,install-profiled,run,sealed,stage.sh,model/launch/*} tests/supervise/support/{agent,ssh}.sh
  "$conda_tools/bin/actionlint" .github/workflows/*.yml examples/ci/github-actions.yml
  "$conda_tools/bin/cargo-deny" --locked check licenses bans sources
}
