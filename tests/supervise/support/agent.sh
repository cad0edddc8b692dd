# shellcheck shell=sh
# An agent in shell functions. What supervise tells it is kept in $HOME/told.

quoted() {
  printf '"'
  printf %s "$1" | sed 's/[\\"]/\\&/g; s/\t/ /g' | awk 'NR > 1 { printf "\\n" } { printf "%s", $0 }'
  printf '"'
}

hook() {
  printf '{"hook_event_name":"%s","cwd":"%s"%s}' "$1" "$PWD" "${2:+,$2}" | sh -c "$SUPERVISE_GATE" | tee -a "$HOME/told"
}

calls=0
call() {
  calls=$((calls + 1))
  id="\"tool_use_id\":\"$$-$calls\""
  case $(hook PreToolUse "$id,\"command\":$(quoted "$1"),\"said\":$(quoted "${2:-}")") in
    *'"deny"'*) ;;
    *)
      output=$(sh -c "$1" 2>&1)
      hook PostToolUse "$id,\"exit_code\":$?,\"output\":$(quoted "$output")"
      ;;
  esac
  hook PreModelRequest >/dev/null
}

# Ends the turn, and fails if the agent is told to go on.
finish() {
  [ -z "$(hook Stop "\"last_assistant_message\":$(quoted "$1")")" ]
}

hook SessionStart '"session_id":"test"'
hook UserPromptSubmit '"prompt":"Do the task"'
