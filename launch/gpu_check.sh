#!/usr/bin/env bash
# Checks a GPU host within 8 minutes, from a bare checkout, without a network or TensorFlow.
# For a host that lacks pydantic or jaxtyping, run `make wheels` first and bring wheels/ along.
#
#   launch/gpu_check.sh OUTDIR
#
# Writes a JSON file and a log for each stage, and summary.json. Each stage has a process and a
# time limit of its own, as each peer has a process, so one failure doesn't stop the others.
#
#   PYTHON    the interpreter (default: the checkout's .venv, or else python3)
#   PLATFORM  what JAX must find (default: gpu). cpu rehearses at small sizes.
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
export XLA_PYTHON_CLIENT_PREALLOCATE=false

if ! "$python" -c 'import jaxtyping, pydantic' 2>/dev/null; then
  for wheel in "$root"/wheels/*.whl; do
    [[ ! -f $wheel ]] || "$python" -m zipfile --extract "$wheel" "$scratch/packages"
  done
  PYTHONPATH+=:$scratch/packages
  if ! "$python" -c 'import jaxtyping, pydantic'; then
    echo "Where there is a network, run \`make wheels\`, and copy wheels/ into $root." >&2
    exit 2
  fi
fi

# Few buckets, since compiling takes most of the time.
settings=(--config.runtime.platform="$platform" --config.runtime.devices=1 --json)
backends=(scan cudnn fused_gpu)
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
# stage NAME PERCENT MODULE ARGUMENTS...: starts it, with that share of the time allowed if it is left.
stage() {
  stages+=("$1")
  run_stage "$@" &
}

run_stage() {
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
  echo "$status $((SECONDS - start))" >"$scratch/$name"
}

# The checks time nothing, so they share the GPU, and XLA needn't spend minutes tuning their kernels.
untuned="${XLA_FLAGS:-} --xla_gpu_autotune_level=0"
for backend in "${backends[@]}"; do
  XLA_FLAGS=$untuned stage "lstm_$backend" 20 revsum_jax.bench.lstm_check "$platform" "$backend"
done
XLA_FLAGS=$untuned stage train 25 revsum_jax train --config demo --workdir "$scratch/run" \
  "${settings[@]}" --config.runtime.lstm=scan --config.data.max_review_words=32 \
  --config.train.max_steps=300
wait

# The trial leaves the fused kernel out, so it runs as a peer if it has passed its check.
peers=(torch_tuned)
if grep -qs '^0 ' "$scratch/lstm_fused_gpu"; then peers+=(revsum_fused_gpu); fi

# The first holds the trial, so its log has the back ends' times. The second uses the findings.
bench=(revsum_jax bench --config movies "${settings[@]}")
stage bench_training 75 "${bench[@]}" --peers flax_stock torch_padded torch_unmasked "${peers[@]}"
wait
stage bench_inference 25 "${bench[@]}" --inference --peers "${peers[@]}"
wait

passed=true
outcomes=()
for name in "${stages[@]}"; do
  read -r status seconds <"$scratch/$name"
  outcomes+=("\"$name\": {\"status\": $status, \"seconds\": $seconds}")
  if [[ $name == lstm_fused_gpu && $status == 3 ]]; then
    echo "Left out: $(tail -n 1 "$out/$name.log")" >&2
  elif ((status)); then
    passed=false
    echo "$name failed with status $status; see $out/$name.log" >&2
  fi
done
if [[ $platform != cpu && ! -f $out/lstm_scan.json ]]; then
  echo "Without a GPU, PLATFORM=cpu rehearses this check." >&2
fi
IFS=,
echo "{\"platform\": \"$platform\", \"passed\": $passed, \"stages\": {${outcomes[*]}}}" |
  tee "$out/summary.json"
$passed
