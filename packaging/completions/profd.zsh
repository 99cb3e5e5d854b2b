#compdef profd profctl
# Commands and flags come from the programs' own help.

local -a choices command
[[ $service == profctl ]] && ((CURRENT > 2)) && command=($words[2])
if [[ $PREFIX == -* ]]; then
  choices=($($words[1] $command --help 2> /dev/null | sed -nE 's/^  (-.,)?(--[a-z-]+).*/\2/p'))
  compadd -a choices
elif [[ $service == profctl ]] && ((CURRENT == 2)); then
  choices=(${(f)"$($words[1] --help | sed -nE '/^Commands/,/^$/s/^  ([a-z]+) +/\1:/p')"})
  _describe command choices
elif [[ $words[CURRENT-1] == (--pid|attach|detach|doctor) ]]; then
  _pids
elif [[ $words[CURRENT-1] == --event ]]; then
  compadd page-faults context-switches cycles instructions cache-misses branch-misses
else
  _files
fi
