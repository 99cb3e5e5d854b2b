# shellcheck shell=bash
# Completes profd and profctl. Commands and flags come from their own help.

_profd_words() { mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2"); }

_profd_values() {
  case $1 in
    --kind) echo cpu wall off-cpu native-alloc class-alloc event ;;
    --event) echo page-faults context-switches cycles instructions cache-misses branch-misses ;;
    --format) echo text folded json timeline pprof html speedscope devtools profd ;;
    --alloc) echo live total ;;
    --tags) echo vm user vm-user user-vm none ;;
    --tree) echo inclusive exclusive ;;
    --by) echo function code ;;
    --frames) echo all managed ;;
    --task) echo mutator compiler marker sweeper scavenger other ;;
    --events) echo auto per-cpu per-thread ;;
    --sampler) echo perf ptrace ;;
    --pid | attach | detach | doctor) (cd /proc && echo [1-9]*) ;;
    --unit) systemctl list-units --type=service --plain --no-legend 2> /dev/null | cut -d ' ' -f 1 ;;
    *) return 1 ;;
  esac
}

_profd() {
  local program=${COMP_WORDS[0]} word=${COMP_WORDS[COMP_CWORD]} flag=${COMP_WORDS[COMP_CWORD - 1]}
  local values command=()
  # Bash splits --flag=value into three words.
  [[ $word == = ]] && word=
  [[ $flag == = ]] && flag=${COMP_WORDS[COMP_CWORD - 2]}
  [[ $program == *profctl ]] && ((COMP_CWORD > 1)) && command=("${COMP_WORDS[1]}")
  COMPREPLY=()
  if [[ $word == -* ]]; then
    _profd_words "$("$program" "${command[@]}" --help 2> /dev/null |
      sed -nE 's/^  (-.,)?(--[a-z-]+).*/\2/p')" "$word"
  elif [[ ${command[0]:-} == set && $flag =~ ^--(.*-alloc|off-cpu|wall)$ ]]; then
    _profd_words "on off" "$word"
  elif values=$(_profd_values "$flag"); then
    _profd_words "$values" "$word"
  elif [[ $program == *profctl ]] && ((COMP_CWORD == 1)); then
    _profd_words "$("$program" --help | sed -nE '/^Commands/,/^$/s/^  ([a-z]+) .*/\1/p')" "$word"
  fi
}

complete -o default -F _profd profd profctl
