#!/usr/bin/env bash
# The half of tpu_vm.sh that runs on each worker: install, self-test, start, logs or stop.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# A running job holds this lock, by inheriting the descriptor.
exec 9>job.lock

train=(.venv/bin/python launch/train.py --config.cluster.kind=tpu_vm --config.runtime.platform=tpu)

refuse_if_running() {
  flock --nonblock 9 || { echo "A job is running on $(hostname). Stop it first." >&2 && exit 1; }
}

case ${1:-} in
  install)
    refuse_if_running
    # The TPU images' own Python is too old, so uv fetches one.
    [[ -x .tools/bin/uv ]] || python3 -m pip install --quiet --target .tools uv
    [[ -x .venv/bin/python ]] || .tools/bin/uv venv --quiet --python 3.12 .venv
    .tools/bin/uv pip install --quiet --python .venv --constraint requirements.txt --editable '.[tpu]'
    ;;
  self-test)
    refuse_if_running
    timeout --kill-after=10 600 "${train[@]}" "${@:2}" --self-test </dev/null
    ;;
  start)
    refuse_if_running
    # In a session of its own, with no stream left open, it outlives the SSH connection.
    # shellcheck disable=SC2016
    setsid nohup bash -c '"$@" & echo $! >job.pid; wait $!; echo "The job exited with status $?."' \
      job "${train[@]}" "${@:2}" </dev/null >>job.log 2>&1 &
    echo "Started on $(hostname)."
    ;;
  logs)
    tail --lines=40 "${@:2}" job.log
    ;;
  stop)
    if ! flock --nonblock 9; then
      kill -TERM "$(<job.pid)" 2>/dev/null || true # Another worker's signal may have ended it.
      flock --timeout 300 9 || { echo "The job is still running on $(hostname)." >&2 && exit 1; }
    fi
    echo "No job is running on $(hostname)."
    ;;
  *)
    echo "Use launch/tpu_vm.sh, which calls this." >&2
    exit 2
    ;;
esac
