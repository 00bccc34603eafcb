#!/bin/sh
# Runs a command so that agents-cli needs no Google account and calls nothing outside:
#
#   ./offline.sh evalset-lsp run
#   ./offline.sh agents-cli eval run
set -eu
HOME=$(mktemp -d)
trap 'rm -r "$HOME"' EXIT

# It looks for a newer release unless it has just done so.
mkdir "$HOME/.agents"
date +%s >"$HOME/.agents/.acli_update_check"

# It grades nothing without credentials, although code metrics never use them.
export GOOGLE_CLOUD_PROJECT=none GOOGLE_APPLICATION_CREDENTIALS="$HOME/placeholder.json"
cat >"$GOOGLE_APPLICATION_CREDENTIALS" <<END
{"type": "authorized_user", "client_id": "none", "client_secret": "none", "refresh_token": "none"}
END

export DO_NOT_TRACK=1 CI=1 NO_GCE_CHECK=true LITELLM_LOCAL_MODEL_COST_MAP=True
export UV_OFFLINE=1 UV_NO_SYNC=1
"$@"
