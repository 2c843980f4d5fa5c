# Completion for ruflo. In ~/.bashrc: eval "$(ruflo completion bash)"
_ruflo() {
  local line=${COMP_LINE:0:COMP_POINT} words candidate
  # read splits the line and undoes backslashes, and never runs any of it.
  IFS=$' \t' read -a words <<<"${line}."
  local last=$((${#words[@]} - 1))
  words[last]=${words[last]%.}
  COMPREPLY=()
  # A path that needs expanding is left to the shell.
  if [[ ${words[last]} == [~\$]* ]]; then
    compopt +o nospace -o bashdefault -o default
    return
  fi
  # bash replaces only what follows the last = or : of a word.
  local kept=${words[last]%"${words[last]##*[=:]}"}
  while IFS= read -r candidate; do
    printf -v candidate %q "${candidate#"$kept"}"
    [[ $candidate == *[/=] ]] || candidate+=' '
    COMPREPLY+=("$candidate")
  done < <(ruflo __complete "${words[@]:1}" 2>/dev/null)
}
complete -o nospace -F _ruflo ruflo
