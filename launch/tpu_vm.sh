#!/usr/bin/env bash
set -euo pipefail

usage() {
  cat <<'USAGE'
Runs revsum-jax on a Cloud TPU VM or slice.

  launch/tpu_vm.sh COMMAND [OPTIONS] [-- TRAINING ARGUMENTS]

Commands
  start    check, create, setup and run
  check    Check the account, the TPU's type and any training arguments, at no cost
  create   check, and create the TPU
  setup    Copy this checkout to every worker, and install Python and the pinned packages
  run      Self-test the workers, start `launch/train.py TRAINING ARGUMENTS` on each, and return
  logs     Show the end of every worker's log
  stop     Have the job save and exit
  resume   Repeat the last `run`, first replacing the TPU if it was preempted or is gone
  delete   Delete the TPU

Options, with the variable that can stand for each
  --name NAME         TPU_NAME      Default: revsum
  --zone ZONE         TPU_ZONE      Required
  --project PROJECT   TPU_PROJECT   Default: gcloud's
  --type TYPE         TPU_TYPE      Such as v5litepod-32; needed to create
  --version VERSION   TPU_VERSION   The VM's image. Default: the usual one for the type
  --spot              TPU_SPOT=1    Create it as a Spot VM
  --follow                          Keep showing the logs
  --dry-run                         Print the gcloud commands, and run none
USAGE
}

fail() {
  echo "tpu_vm.sh: $*" >&2
  exit 2
}

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
name=${TPU_NAME:-revsum} zone=${TPU_ZONE:-} project=${TPU_PROJECT:-}
type=${TPU_TYPE:-} version=${TPU_VERSION:-} spot=${TPU_SPOT:-0}
action='' follow='' dry_run=''
while (($#)); do
  case $1 in
    --name=* | --zone=* | --project=* | --type=* | --version=*)
      set -- "$1" "${1%%=*}" "${1#*=}" "${@:2}" ;;
    --name | --zone | --project | --type | --version)
      (($# > 1)) || fail "$1 needs a value."
      printf -v "${1#--}" %s "$2"
      shift ;;
    --spot) spot=1 ;;
    --follow) follow=1 ;;
    --dry-run) dry_run=1 ;;
    -h | --help) usage && exit ;;
    --) shift && break ;;
    -*) fail "Unknown option $1. Training arguments go after --." ;;
    *)
      [[ -z $action ]] || fail "Unexpected $1. Training arguments go after --."
      action=$1 ;;
  esac
  shift
done
[[ $action =~ ^(start|check|create|setup|run|logs|stop|resume|delete)$ ]] || { usage >&2 && exit 2; }
[[ $action =~ ^(start|check|create|run)$ || $# == 0 ]] || fail "$action takes no training arguments."
[[ ! $action =~ ^(start|run)$ || $# != 0 ]] ||
  fail "Give the training arguments, as in: $action -- --config movies --workdir gs://B/R"
[[ $name =~ ^[a-z][a-z0-9-]*$ ]] || fail "A TPU's name takes a-z, 0-9 and -, unlike '$name'."
[[ $zone =~ ^[a-z0-9-]+$ ]] || fail "Name a zone, as in --zone us-west4-a."
[[ -n $dry_run ]] || command -v gcloud >/dev/null || fail "gcloud is not installed."

# Kept here, since a preempted TPU takes its disks with it.
last_run=${XDG_STATE_HOME:-$HOME/.local/state}/revsum-jax/tpu/$zone/$name
checkout=revsum-jax # On the workers, in the home folder.
python=${PYTHON:-$root/.venv/bin/python}
key=$HOME/.ssh/google_compute_engine # gcloud's own.
scratch=$(mktemp -d) own_agent='' billed=''

on_exit() {
  local status=$?
  rm -rf "$scratch"
  [[ -z $own_agent ]] || kill "$own_agent"
  if ((status)) && [[ -n $billed && -z $dry_run ]]; then
    echo "$name exists and is billed until: $0 delete --name $name --zone $zone" >&2
  fi
}
trap on_exit EXIT

# quoted WORD...: one line that any POSIX shell splits into those words again.
quoted() {
  local word line='' quote="'\\''"
  for word; do
    [[ $word =~ ^[A-Za-z0-9_./:=,@+-]+$ ]] || word="'${word//\'/$quote}'"
    line+=" $word"
  done
  printf '%s\n' "${line# }"
}

cloud() {
  set -- gcloud "$@" ${project:+"--project=$project"}
  if [[ -n $dry_run ]]; then quoted "$@"; else "$@"; fi
}

tpu_vm() {
  cloud compute tpus tpu-vm "$@" --zone="$zone"
}

# require ADVICE COMMAND...: the command's own error comes first.
require() {
  if [[ -n $dry_run ]]; then "${@:2}"; else "${@:2}" >/dev/null || fail "$1"; fi
}

# gcloud copies to several workers at once only if ssh-agent holds its key.
load_key() {
  [[ -z $dry_run ]] || return 0
  if [[ ! -f $key ]]; then
    (umask 077 && mkdir -p "$(dirname "$key")")
    ssh-keygen -t rsa -f "$key" || fail "Could not make the SSH key $key."
  fi
  local status=0
  ssh-add -l >/dev/null 2>&1 || status=$?
  if ((status == 2)); then # There is no agent.
    eval "$(ssh-agent -s)" >/dev/null
    own_agent=${SSH_AGENT_PID:?}
  fi
  ssh-add -T "$key.pub" 2>/dev/null || ssh-add "$key" || fail "Could not add $key to ssh-agent."
}

on_workers() {
  tpu_vm ssh "$name" --worker=all --command="$(quoted bash "$checkout/launch/tpu_worker.sh" "$@")"
}

choose_version() {
  [[ -n $type ]] || fail "Name the TPU's type, as in --type v5litepod-32."
  [[ -z $version ]] || return 0
  case $type in
    v[234]-*) version=tpu-ubuntu2204-base ;;
    v5litepod-*) version=v2-alpha-tpuv5-lite ;;
    v5p-*) version=v2-alpha-tpuv5 ;;
    v6e-*) version=v2-alpha-tpuv6e ;;
    *) fail "Name the image for $type with --version." ;;
  esac
}

check() {
  choose_version
  if (($#)); then check_training "$@"; fi
  require "Log in with: gcloud auth login" cloud auth print-access-token
  require "The project can't have a $type in $zone. Is tpu.googleapis.com enabled?" \
    tpu_vm accelerator-types describe "$type"
  require "$zone has no image $version. Name one with --version." tpu_vm versions describe "$version"
  load_key
}

check_training() {
  if [[ ! -x $python ]]; then
    echo "Warning: the training arguments are unchecked, since \`make install\` hasn't run." >&2
    return
  fi
  local place
  JAX_PLATFORMS=cpu "$python" "$root/launch/tpu_check.py" "$type" "$@" >"$scratch/places" || exit 2
  while IFS= read -r place; do
    require "The job needs $place." cloud storage ls "$place" </dev/null
  done <"$scratch/places"
}

create() {
  local options=(--accelerator-type="$type" --version="$version")
  [[ $spot == 0 ]] || options+=(--spot)
  tpu_vm create "$name" "${options[@]}"
  billed=1
}

setup() {
  load_key
  local archive=$checkout.tar.gz
  tar -czf "$scratch/$archive" -C "$root" --exclude=__pycache__ \
    revsum_jax configs launch CMakeLists.txt pyproject.toml requirements.txt README.md LICENSE
  tpu_vm scp "$scratch/$archive" "$name:$archive" --worker=all
  tpu_vm ssh "$name" --worker=all --command="mkdir -p $checkout && tar -xzf $archive -C $checkout"
  on_workers install
}

run() {
  [[ " $* " =~ \ --workdir[\ =]gs:// ]] ||
    echo "Warning: without --workdir gs://..., workers share no folder, and the run ends with the TPU." >&2
  on_workers self-test "$@" || {
    echo "The self-test didn't pass, so no job was started." >&2
    billed=1
    exit 1
  }
  on_workers start "$@"
  if [[ -z $dry_run ]]; then
    mkdir -p "$(dirname "$last_run")"
    printf '%s\0' "$@" >"$last_run"
  fi
}

resume() {
  [[ -f $last_run ]] || fail "No run was started on $name from this machine. Use run."
  local argument arguments=() listing state=READY
  while IFS= read -r -d '' argument; do arguments+=("$argument"); done <"$last_run"
  listing=$(tpu_vm list --format='value(name.basename(),state)')
  if [[ -n $dry_run ]]; then
    echo "$listing"
    echo "# If $name is preempted or gone: delete, create and setup. Then:"
  else
    state=$(awk -v name="$name" '$1 == name { print $2 }' <<<"$listing")
  fi
  case $state in
    READY) ;;
    PREEMPTED | TERMINATED | '')
      check "${arguments[@]}" # Before anything is deleted.
      [[ -z $state ]] || tpu_vm delete "$name" --quiet
      create
      setup ;;
    *) fail "$name is $state. Resume once it is READY." ;;
  esac
  run "${arguments[@]}"
}

case $action in
  start) check "$@"; create; setup; run "$@" ;;
  check) check "$@"; echo "Nothing wrong was found." >&2 ;;
  create) check "$@"; create ;;
  setup) setup ;;
  run) run "$@" ;;
  logs) on_workers logs ${follow:+--follow} ;;
  stop) on_workers stop ;;
  resume) resume ;;
  delete) tpu_vm delete "$name" --quiet ;;
esac
