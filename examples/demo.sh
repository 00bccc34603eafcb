#!/usr/bin/env bash
# What `make demo` shows. Its argument is a Python that has google-adk[eval].
set -euo pipefail
python=$1
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -r "$(dirname "$0")"/adk-{mistakes,travel} "$copy"
export LITELLM_LOCAL_MODEL_COST_MAP=True

step() { printf '\n== %s\n\n' "$1"; }
exits_with_1() { "$@" && return 1 || test $? = 1; }

step "1. Mistakes are found before anything runs."
cd "$copy/adk-mistakes"
exits_with_1 evalset-lsp check

step "2. A correct set runs through the real ADK, with a scripted model."
cd "$copy/adk-travel"
evalset-lsp run --python "$python"

step "3. One case is edited to expect three seats instead of two, and scored again for nothing."
sed -i.before 's/"seats": 2/"seats": 3/' tests/eval/evalsets/booking.evalset.json
exits_with_1 evalset-lsp rescore --python "$python"
