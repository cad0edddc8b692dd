# shellcheck shell=bash
# Sourced at the top of the checkout, in place of tests/agents/stage.sh. It adds `run_in_cluster`.

# shellcheck source=tests/agents/stage.sh
. tests/agents/stage.sh
cp -r tests/cluster "$stage/"

run_in_cluster() {
  ((EUID == 0)) || { echo "error: the cluster needs root" >&2 && exit 2; }
  if [[ ! -x /usr/sbin/sshd || ! -x /usr/sbin/slurmctld || ! -x /usr/sbin/slurmd ]]; then
    # The policy keeps the packages from starting their servers on this machine.
    local policy=/usr/sbin/policy-rc.d added=
    [[ -e $policy ]] || { printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$policy" && added=$policy; }
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
      openssh-server slurmctld slurmd slurm-client munge >/dev/null
    rm -f "$added"
  fi
  chmod -R a+rX "$stage"
  SUPERVISE_TEST_STAGE=$stage "$stage/cluster/sealed" "$@"
}
