#!/bin/bash
# The main step of action.yml. It exits as podproof did, after writing the job summary.
set -euo pipefail

podproof=$GITHUB_ACTION_PATH/bin/podproof
scratch=$(mktemp -d "$RUNNER_TEMP/podproof.XXXXXX")
results=$scratch/results
code=0

# xargs splits words and honours quotes as a shell does, and runs nothing that they hold.
xargs -r printf '%s\0' <<<"$ARGS" >"$scratch/args"
mapfile -d '' flags <"$scratch/args"

run() {
	echo "results=$results" >>"$GITHUB_OUTPUT"
	threshold=(${TIMING_THRESHOLD:+--timing-threshold "$TIMING_THRESHOLD"})
	# A runner that cannot reach a registry should fail, and not spend its time building the lab.
	export PODPROOF_IMAGES=${PODPROOF_IMAGES:-registry}
	"$podproof" run ${K8S:+--k8s "$K8S"} ${BASELINE:+--baseline "$BASELINE"} "${threshold[@]}" "${flags[@]}" --out "$results" || code=$?

	# Bad input leaves no results, and the run has said why.
	if [ -d "$results" ]; then
		if [ -f "$results/baseline.md" ]; then
			cat "$results/baseline.md"
			echo
		fi
		"$podproof" report "$results" --format markdown || true
	fi >>"$GITHUB_STEP_SUMMARY"
}

explain() {
	while read -r file; do
		flags+=(${file:+-f "$file"})
	done <<<"$FILES"
	"$podproof" explain "${flags[@]}" ${FAIL_ON:+--fail-on "$FAIL_ON"} | tee "$scratch/text" || code=$?
	# Indented, it is a block of code that no text in it can end.
	sed 's/^/    /' "$scratch/text" >>"$GITHUB_STEP_SUMMARY"

	# An upload of no findings would close every alert, so bad input gives no SARIF.
	if [ "$code" -le 1 ]; then
		mkdir "$results"
		"$podproof" explain "${flags[@]}" -o sarif >"$results/podproof.sarif"
		printf 'results=%s\nsarif=%s\n' "$results" "$results/podproof.sarif" >>"$GITHUB_OUTPUT"
	fi
}

case $MODE in
run) run ;;
explain) explain ;;
*)
	echo "The input mode must be run or explain." >&2
	code=2
	;;
esac
exit "$code"
