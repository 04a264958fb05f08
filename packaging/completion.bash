# shellcheck shell=bash
# Completion for unspool. The commands, options and formats come from --help, as it is typed.

_unspool() {
	local current=$2 previous=$3 command=${COMP_WORDS[1]} words
	[ "$previous" != = ] || previous=${COMP_WORDS[COMP_CWORD - 2]}
	[ "$current" != = ] || current=
	if [ "$COMP_CWORD" = 1 ]; then
		words="--help --version $("$1" --help | sed -nE '/^Commands:/,/^$/s/^  ([a-z-]+).*/\1/p')"
	elif [ "$previous" = --format ]; then
		words=$("$1" "$command" --help 2>/dev/null | sed -nE '/^Formats:/,/^$/s/^  ([a-z]+):.*/\1/p')
	elif [[ $current == -* ]]; then
		words=$("$1" "$command" --help 2>/dev/null | sed -nE 's/^  (-., |    )(--[a-z0-9-]+).*/\2/p')
	fi
	mapfile -t COMPREPLY < <(compgen -W "${words-}" -- "$current")
}

complete -o default -F _unspool unspool
