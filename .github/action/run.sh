#!/bin/bash
# The main step of action.yml. It exits as `podproof run` did, after writing the job summary.
set -euo pipefail

podproof=$GITHUB_ACTION_PATH/bin/podproof
scratch=$(mktemp -d "$RUNNER_TEMP/podproof.XXXXXX")
results=$scratch/results
echo "results=$results" >>"$GITHUB_OUTPUT"

# xargs splits words and honours quotes as a shell does, and runs nothing that they hold.
xargs -r printf '%s\0' <<<"$ARGS" >"$scratch/args"
mapfile -d '' flags <"$scratch/args"
threshold=(${TIMING_THRESHOLD:+--timing-threshold "$TIMING_THRESHOLD"})

# A runner that cannot reach a registry should fail, and not spend its time building the lab.
export PODPROOF_IMAGES=${PODPROOF_IMAGES:-registry}
code=0
"$podproof" run ${K8S:+--k8s "$K8S"} ${BASELINE:+--baseline "$BASELINE"} "${threshold[@]}" "${flags[@]}" --out "$results" || code=$?

# Bad input leaves no results, and the run has said why.
if [ -d "$results" ]; then
	if [ -f "$results/baseline.md" ]; then
		cat "$results/baseline.md"
		echo
	fi
	"$podproof" report "$results" --format markdown || true
fi >>"$GITHUB_STEP_SUMMARY"
exit "$code"
