#compdef kubectl-intellect
_kubectl-intellect() {
  local -a lines
  lines=("${(@f)$(kubectl-intellect __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)}")
  compset -P 1 '-*='
  if [[ $lines[-1] == :0 ]]; then
    _files
  else
    lines=("${(@)${(@)lines[1,-2]//:/\\:}/$'\t'/:}")
    _describe 'values' lines
  fi
}
if [[ $funcstack[1] == _kubectl-intellect ]]; then
  _kubectl-intellect
else
  compdef _kubectl-intellect kubectl-intellect
fi
