# shellcheck shell=bash
_kubectl_intellect() {
  local line=${COMP_LINE:0:COMP_POINT} words word candidate kept
  # Split the line again, since bash also breaks words at = and :.
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=("")
  word=${words[${#words[@]} - 1]}
  kept=${word%"${word##*[=:]}"}
  COMPREPLY=()
  while IFS= read -r candidate; do
    case $candidate in
      :0) compopt -o default 2>/dev/null ;;
      :[0-9]) ;;
      *)
        candidate=${candidate%%$'\t'*}
        [[ $word == -*=* ]] && candidate=${word%%=*}=$candidate
        COMPREPLY+=("${candidate#"$kept"}")
        ;;
    esac
  done < <(kubectl-intellect __complete "${words[@]:1}" 2>/dev/null)
  return 0
}
complete -F _kubectl_intellect kubectl-intellect
