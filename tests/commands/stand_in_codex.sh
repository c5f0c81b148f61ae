#!/usr/bin/env bash
# Plays an app-server up to the start of a turn, then evaluates $FAULT, then ends the turn.
if [[ $1 == --version ]]; then
    echo 'codex-cli 0.177.3'
    exit
fi
request='^\{"id":([0-9]+),"method":"([^"]+)"'
while read -r line; do
    [[ $line =~ $request ]] || continue
    echo '{"id":'"${BASH_REMATCH[1]}"',"result":{"thread":{"id":"t"},"turn":{"id":"u"}}}'
    if [[ ${BASH_REMATCH[2]} == turn/start ]]; then
        eval "$FAULT"
        echo '{"method":"turn/completed","params":{"threadId":"t","turn":{"id":"u","status":"completed"}}}'
    fi
done
