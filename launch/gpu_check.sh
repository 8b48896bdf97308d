#!/usr/bin/env bash
# Checks a GPU host within 8 minutes, from a bare checkout, without a network or TensorFlow.
#
#   launch/gpu_check.sh OUTDIR
#
# Writes a JSON file and a log for each stage, and summary.json. Each stage has a process and a
# time limit of its own, as each peer has a process, so one failure doesn't stop the others.
#
#   PYTHON    the interpreter (default: the checkout's .venv, or else python3)
#   PLATFORM  what JAX must find (default: gpu). cpu rehearses at small sizes, without cuDNN.
#   MINUTES   the time allowed (default: 8). A stage that no longer fits fails with status 124.
set -euo pipefail

if [[ $# -ne 1 || $1 == -* ]]; then
  echo "usage: $0 OUTDIR" >&2
  exit 2
fi
out=$1
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
python=${PYTHON:-$(command -v "$root/.venv/bin/python" || echo python3)}
platform=${PLATFORM:-gpu}
allowed=$((60 * ${MINUTES:-8} - 10))

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$out"
export PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH} REVSUM_CACHE=$scratch/cache

# Few buckets, since compiling takes most of the time.
settings=(--config.runtime.platform="$platform" --config.runtime.devices=1 --json)
backends=(scan cudnn)
if [[ $platform == cpu ]]; then
  echo "Rehearsing on the CPU at small sizes." >&2
  backends=(scan)
  settings+=(--config.model.embedding_size=16 --config.model.hidden_size=16 --config.model.layers=1
    --config.train.batch_size=32 --config.data.max_review_words=32 --config.data.buckets=)
else
  settings+=(--config.model.embedding_size=300 --config.model.hidden_size=256
    --config.train.batch_size=128 "--config.data.buckets=64,128")
fi

stages=()
passed=true
# stage NAME PERCENT MODULE ARGUMENTS...: it may take that share of the time allowed, if it is left.
stage() {
  local name=$1 limit=$((allowed * $2 / 100)) start=$SECONDS status=0
  shift 2
  ((limit <= allowed - start)) || limit=$((allowed - start))
  if ((limit > 0)); then
    timeout --kill-after=5 "$limit" "$python" -m "$@" >"$out/$name.json" 2>"$out/$name.log" ||
      status=$?
  else
    status=124
    : >"$out/$name.json"
    echo "No time was left. Raise MINUTES." >"$out/$name.log"
  fi
  # The benchmark outlives a peer that fails, and lists it.
  if ((status == 0)) && grep -q '"failures": {"' "$out/$name.json"; then status=1; fi
  [[ -s $out/$name.json ]] || rm "$out/$name.json"
  if ((status)); then
    passed=false
    echo "$name failed with status $status; see $out/$name.log" >&2
  fi
  stages+=("\"$name\": {\"status\": $status, \"seconds\": $((SECONDS - start))}")
}

bench=(revsum_jax bench --config movies "${settings[@]}")
for backend in "${backends[@]}"; do
  stage "lstm_$backend" 15 revsum_jax.bench.lstm_check "$platform" "$backend"
done
stage train 25 revsum_jax train --config demo --workdir "$scratch/run" "${settings[@]}" \
  --config.data.pipeline=device --config.data.max_review_words=32 --config.train.max_steps=300
stage bench_scan 50 "${bench[@]}" --config.runtime.lstm=scan --peers
for backend in "${backends[@]:1}"; do
  stage "bench_$backend" 20 "${bench[@]}" --config.runtime.lstm="$backend" --peers none
done
stage bench_inference 25 "${bench[@]}" --inference --peers torch_tuned

$passed || [[ $platform == cpu ]] || echo "Without a GPU, PLATFORM=cpu rehearses this check." >&2
IFS=,
echo "{\"platform\": \"$platform\", \"passed\": $passed, \"stages\": {${stages[*]}}}" |
  tee "$out/summary.json"
$passed
