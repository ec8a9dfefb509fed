#!/bin/bash -p
# Written by `toolgrade setup`. Agent clients reach toolgrade through this script, so that
# everything runs as before if the program is gone. Before you delete it, run
# `toolgrade setup --undo` in each project: Claude Code starts every command through it.
toolgrade_program=@PROGRAM@
toolgrade_state=@STATE@
toolgrade_hook=@HOOK@

# Only bash hands on a variable with a name such as a.b, and -p keeps it from reading BASH_ENV.
[ -z "$BASH_VERSION" ] || set +p
toolgrade_state=${TOOLGRADE_HOME:-$toolgrade_state}
toolgrade_pid=${CLAUDE_PID:-$PPID}

toolgrade_is_there() { [ -f "$toolgrade_program" ] && [ -x "$toolgrade_program" ]; }

# Whether a line is only words in which a shell would expand nothing.
toolgrade_are_words() {
	toolgrade_words="^([[:alnum:]_./:=@,+ -]|'[^']*'|\"'\")+\$"
	if [ -n "$BASH_VERSION" ]; then
		[[ $1 =~ $toolgrade_words ]]
	else
		printf %s "$1" | tr '\n' '?' | grep -Eq "$toolgrade_words"
	fi
}

# Runs a line of the Bash tool in a shell, if that shell is there.
toolgrade_run_in() {
	toolgrade_found=$(command -v "$1") && [ -x "$toolgrade_found" ] || return
	# The hook learns from this how the session starts a command.
	if [ -f "$toolgrade_state/bash/$toolgrade_pid.json" ]; then
		printf '%s\n%s' "$toolgrade_found" "$2" 2>/dev/null >"$toolgrade_state/bash/$toolgrade_pid.line"
	fi
	toolgrade_hold "$toolgrade_found" "$2"
	exec "$toolgrade_found" -c "$2"
}

# Returns only if no command that the hook has allowed is on its way. Each has a mark beside
# this script, which outlasts the program and the state folder. One there outlasts these.
toolgrade_hold() {
	toolgrade_awaits=$toolgrade_state/bash/$toolgrade_pid.awaits
	for toolgrade_mark in "${0%/*}/allowed/$toolgrade_pid".* "$toolgrade_awaits"; do
		[ -e "$toolgrade_mark" ] || continue
		toolgrade_is_there &&
			exec "$toolgrade_program" bash-line --state "$toolgrade_state" --stub "$0" --pid "$toolgrade_pid" -- "$@"
		rm -f "$toolgrade_mark" "$toolgrade_awaits"
		echo "toolgrade is gone from $toolgrade_program, so this command was not run. Run it again." >&2
		exit 2
	done
}

toolgrade_run_hook() {
	toolgrade_is_there && exec "$toolgrade_program" hook --state "$toolgrade_state" "$@"
	if grep -E '"hook_event_name": ?"SessionStart"' >/dev/null; then
		printf '%s\n' @GONE@
	fi
	exit 0
}

case $1 in
--hook) toolgrade_run_hook ;;
"$toolgrade_hook") toolgrade_run_hook --prefixed ;;
--client) # --client CLIENT [--entry NAME] [-C DIR] -- WORDS...
	toolgrade_is_there && exec "$toolgrade_program" start --state "$toolgrade_state" "$@"
	while [ $# -gt 1 ] && [ "$1" != -- ]; do shift 2; done
	[ $# -gt 1 ] || { echo "toolgrade is gone from $toolgrade_program" >&2; exit 127; }
	shift
	exec "$@"
	;;
esac

# What is left is Claude Code's prefix, which gets one line for a shell.

# A command of the Bash tool ends by noting its folder. It runs in the shell that the client
# chooses: one that the user names, else the first of zsh and bash, or bash if that is the user's.
case $1 in *' && pwd -P >| '*)
	for toolgrade_shell in "$CLAUDE_CODE_SHELL" "$SHELL"; do
		case $toolgrade_shell in *bash* | *zsh*) toolgrade_run_in "$toolgrade_shell" "$1" ;; esac
	done
	case $SHELL in *bash*) toolgrade_first=bash ;; *) toolgrade_first=zsh ;; esac
	for toolgrade_shell in $toolgrade_first bash zsh; do
		for toolgrade_folder in '' /bin/ /usr/bin/ /usr/local/bin/ /opt/homebrew/bin/; do
			toolgrade_run_in "$toolgrade_folder$toolgrade_shell" "$1"
		done
	done
esac

# A command in a form that is not known here must not pass for a hook, which alone has this variable.
if [ -n "$CLAUDE_CODE_CHILD_SESSION" ] && [ -z "$CLAUDE_PROJECT_DIR" ]; then
	toolgrade_hold /bin/sh "$1"
fi

# A server's line is its words, quoted. Only a server lacks this variable.
if [ -z "$CLAUDE_CODE_CHILD_SESSION" ] && toolgrade_are_words "$1"; then
	eval "set -- $1"
	toolgrade_is_there && exec "$toolgrade_program" start --state "$toolgrade_state" --client claude -- "$@"
	exec "$@"
fi

# Another hook, or a status line.
exec /bin/sh -c "$1"
