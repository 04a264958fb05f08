#compdef unspool
# Completion for unspool. The commands, options and formats come from --help, as it is typed.

local program=$words[1] command=$words[2]
local -a entries

if (( CURRENT == 2 )); then
	entries=(${(f)"$($program --help | sed -nE '/^Commands:/,/^$/s/^  ([a-z-]+) +/\1:/p')"})
	_describe command entries
elif [[ $words[CURRENT-1] == --format ]] || compset -P '--format='; then
	entries=(${(f)"$($program $command --help 2>/dev/null |
		sed -nE '/^Formats:/,/^$/s/^  ([a-z]+): /\1:/p')"})
	_describe format entries
elif compset -P '--*=' || [[ $PREFIX != -* ]]; then
	_files
else
	entries=(${(f)"$($program $command --help 2>/dev/null |
		sed -nE 's/^  (-., |    )(--[a-z0-9-]+)( ?[^ ]+)? */\2:/p')"})
	_describe option entries
fi
