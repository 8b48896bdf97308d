#!/usr/bin/env bash
# Checks a GPU host within 8 minutes, from a bare checkout, without a network or TensorFlow.
#
#   launch/gpu_check.sh OUTDIR
#
# Writes lstm.json, bench.json and train.json, a log for each, and summary.json. Each stage has a
# process and a time limit of its own, so one failure doesn't stop the others.
#
#   PYTHON    the interpreter (default: the checkout's .venv, or else python3)
#   PLATFORM  what JAX must find (default: gpu). cpu rehearses the check at small sizes.
set -euo pipefail

if [[ $# -ne 1 || $1 == -* ]]; then
  echo "usage: $0 OUTDIR" >&2
  exit 2
fi
out=$1
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
python=${PYTHON:-$(command -v "$root/.venv/bin/python" || echo python3)}
platform=${PLATFORM:-gpu}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$out"
export PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH} REVSUM_CACHE=$scratch/cache

settings=(--config.runtime.platform="$platform" --json)
if [[ $platform == cpu ]]; then
  echo "Rehearsing on the CPU at small sizes." >&2
  settings+=(--config.model.embedding_size=16 --config.model.hidden_size=16
    --config.train.batch_size=32 --config.data.max_review_words=32 --config.data.buckets=)
else
  settings+=(--config.model.embedding_size=300 --config.model.hidden_size=256
    --config.train.batch_size=128)
fi

stages=()
passed=true
stage() {
  local name=$1 limit=$2 start=$SECONDS status=0
  shift 2
  timeout --kill-after=5 "$limit" "$python" -m "$@" >"$out/$name.json" 2>"$out/$name.log" ||
    status=$?
  [[ -s $out/$name.json ]] || rm "$out/$name.json"
  if ((status)); then
    passed=false
    echo "$name failed with status $status; see $out/$name.log" >&2
  fi
  stages+=("\"$name\": {\"status\": $status, \"seconds\": $((SECONDS - start))}")
}

stage lstm 80 revsum_jax.bench.lstm_check "$platform"
stage bench 240 revsum_jax bench --config movies "${settings[@]}"
stage train 140 revsum_jax train --config demo --workdir "$scratch/run" "${settings[@]}" \
  --config.data.pipeline=device --config.train.max_steps=300

$passed || [[ $platform == cpu ]] || echo "Without a GPU, PLATFORM=cpu rehearses this check." >&2
IFS=,
echo "{\"platform\": \"$platform\", \"passed\": $passed, \"stages\": {${stages[*]}}}" |
  tee "$out/summary.json"
$passed
